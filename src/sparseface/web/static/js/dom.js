// Build elements. A string always becomes a text node, so no name or file name can be taken for markup.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  photo: "M4 4h16v16H4zM4 16l5-5 4 4 2-2 5 5M15.5 8.5h.01",
  people: "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7M2.5 20a6.5 6.5 0 0 1 13 0M16 4.5a3.5 3.5 0 0 1 0 6M18 14.5a6.5 6.5 0 0 1 3.5 5.5",
  folder: "M3 5h6l2 3h10v11H3z",
  done: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M8 12.5l3 3 5-6",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  code: "M9 7l-5 5 5 5M15 7l5 5-5 5",
  theme: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18V3M12 8h8M12 12h9M12 16h8",
};

/** `h("p.muted", {title: "…", onclick}, children)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (tag === "button") element.type = "button";
  return configure(element, rest);
}

export const svg = (tag, ...rest) => configure(document.createElementNS(SVG, tag), rest);

function configure(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (key.startsWith("aria-")) value === undefined || element.setAttribute(key, value);
    else if (isShown(value)) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, rest);
}

const isShown = (value) => value !== undefined && value !== null && value !== false;

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

/** Mark one of some buttons as the chosen one. */
export function press(buttons, chosen) {
  buttons.forEach((button, k) => button.setAttribute("aria-pressed", k === chosen));
}
