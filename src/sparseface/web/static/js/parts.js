// Small pieces that several pages share.

import { fill, h, icon } from "./dom.js";

const SECTIONS = {
  identify: { identify: "Name faces", compare: "Compare two" },
  people: { people: "Named", groups: "Unknown", scan: "Scan a folder" },
};

export const working = (text) => h("p.working", { role: "status" }, text);
export const failure = (error) => h("p.notice.bad", { role: "alert" }, error.message);
export const field = (label, control, output) => h("label.field", h("span", label, output), control);
export const section = (title, ...content) => h("section.stack.tight", h("h3", title), content);
export const personLink = (name) => `#/person?${new URLSearchParams({ name })}`;

export const empty = (symbol, title, text, ...actions) =>
  h("div.empty", icon(symbol), h("h2", title), h("p", text), h("div.row", actions));

/** A page's title, with tabs to the other pages of its section. */
export function heading(title, subtitle, current) {
  const pages = Object.values(SECTIONS).find((each) => current in each);
  const tab = ([page, label]) => h("a", { href: `#/${page}`, "aria-current": page === current ? "page" : undefined }, label);
  return h("header.row.apart",
    h("div", h("h1", title), h("p.muted", subtitle)),
    pages && h("nav.tabs", { "aria-label": title }, Object.entries(pages).map(tab)));
}

/** A function that fills `element` with what `build` gives, or with its error. Only the latest call counts. */
export function loader(element, build) {
  let latest = 0;
  return async (...values) => {
    const turn = ++latest;
    const content = await build(...values).catch(failure);
    if (turn !== latest) return;
    const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
    fill(element, content);
    if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  };
}

/** Rows of `{label, value, match}` as bars on one scale, with a mark at the `threshold`. */
export function bars(rows, threshold) {
  const values = [0, threshold ?? 0, ...rows.map((row) => row.value)];
  const low = Math.min(...values), span = 1.08 * (Math.max(...values) - low) || 1;
  const place = (value) => `${(100 * (value - low)) / span}%`;
  return h("div.bars", rows.map(({ label, value, match }) => [
    h("span.clip", label),
    h("span.track",
      h("span", { class: match ? "fill match" : "fill", style: { width: place(value) } }),
      threshold !== undefined && h("span.threshold", { style: { left: place(threshold) } })),
    h("span.number", value.toFixed(2)),
  ]));
}
