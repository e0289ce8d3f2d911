// The lab's controls. They edit `experiment`, which is what the server is sent, and then call `onchange`.

import { fill, h, press } from "./dom.js";
import { painter } from "./painter.js";
import { field } from "./parts.js";

// The JOBS paper's cases, with its patches.
export const CASES = {
  a: { case: "a", scarf: true, strokes: [], turn: 0, patch: 12, views: 200 },
  b: { case: "b", scarf: false, strokes: [], turn: 5, patch: 3, views: 1200 },
};
const STORIES = {
  a: "Someone else in the dictionary wears the probe’s cover. Which methods fall for it?",
  b: "The right person’s photos are turned, and only the adversary is upright like the probe.",
};
const range = (from, to, step = 1) => Array.from({ length: Math.round((to - from) / step) + 1 }, (_, k) => from + k * step);
const STOPS = {
  radius: range(2, 24).map((share) => share / 100),
  turn: range(0, 10, 0.5),
  lam: [0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 0.9],
  patch: range(2, 32),
  views: [1, 2, 5, 10, 20, 50, 100, 200, 400, 800, 1200, 2000],
};

export function controls(experiment, onchange) {
  const { setup } = experiment, brush = { radius: 0.1, both: true };
  const displays = []; // each brings a control in line with the setup
  let cast;

  function set(target, values) {
    Object.assign(target, values);
    for (const display of displays) display();
    if (target !== brush) onchange();
  }

  function slider(label, target, key, words = String) {
    const stops = STOPS[key], output = h("output.number", { "aria-hidden": true });
    const input = h("input", { type: "range", max: stops.length - 1, "aria-label": label, oninput: () => set(target, { [key]: stops[input.value] }) });
    displays.push(() => {
      input.value = stops.indexOf(target[key]);
      input.ariaValueText = output.value = words(target[key]);
    });
    return field(label, input, output);
  }

  function checkbox(label, target, key) {
    const input = h("input", { type: "checkbox", onchange: () => set(target, { [key]: input.checked }) });
    displays.push(() => (input.checked = target[key]));
    return h("label.check", input, label);
  }

  function choice(label, options, current, choose) {
    const buttons = Object.entries(options).map(([value, text]) => h("button", { onclick: () => choose(value) }, text));
    displays.push(() => press(buttons, Object.keys(options).indexOf(current())));
    return h("div.tabs", { role: "group", "aria-label": label }, buttons);
  }

  const names = () => (experiment.rendered ? cast.rendered : cast.gallery);
  const selects = ["Right person", "Adversary"].map((label, k) => {
    const select = h("select", { "aria-label": label });
    select.addEventListener("change", () => {
      const { people } = setup;
      set(setup, { people: people.includes(select.value) ? people.toReversed() : people.with(k, select.value) });
    });
    displays.push(() => (select.value = setup.people[k]));
    return select;
  });

  function offer(rendered) {
    experiment.rendered = rendered;
    for (const select of selects) fill(select, names().map((name) => h("option", { value: name }, name)));
    set(setup, { people: setup.people.every((name) => names().includes(name)) ? setup.people : names().slice(0, 2) });
  }

  const [probe, adversary] = ["Probe", "Adversary"].map((label) =>
    painter(label, () => brush.radius, (points) =>
      set(setup, { strokes: [...setup.strokes, { on: brush.both ? "both" : label.toLowerCase(), radius: brush.radius, points }] })));
  const source = choice("Faces", { gallery: "Your gallery", rendered: "Rendered" }, () => (experiment.rendered ? "rendered" : "gallery"), (value) => offer(value === "rendered"));
  const hint = h("p.muted.small", "These faces are rendered. Enrol two people with two photos each to use your own.");
  const story = h("p.muted.small");
  displays.push(() => fill(story, STORIES[setup.case]));

  const element = h("div.card.stack",
    choice("Case", { a: "Case A", b: "Case B" }, () => setup.case, (key) => set(setup, CASES[key])),
    story, source, hint,
    h("div.two", selects.map((select) => field(select.ariaLabel, select))),
    h("div.two", probe.element, adversary.element),
    h("div.row.apart",
      checkbox("Scarf", setup, "scarf"), checkbox("Paint both", brush, "both"),
      h("button.chip", { onclick: () => set(setup, { strokes: setup.strokes.slice(0, -1) }) }, "Undo")),
    choice("Paint", { pattern: "Pattern", black: "Black", white: "White" }, () => setup.paint, (paint) => set(setup, { paint })),
    slider("Brush", brush, "radius", (radius) => `${Math.round(200 * radius)}% of the face`));
  const settings = h("div.card.settings",
    slider("Turn", setup, "turn", (degrees) => `${degrees}° a photo`),
    slider("Lambda", setup, "lam", (fraction) => `${fraction} of max`),
    slider("Patch size", setup, "patch", (side) => `${side} × ${side}`),
    slider("Views", setup, "views"),
    checkbox("Normalise", setup, "normalize"));

  /** Offer the people who can take part now. */
  function recast(people) {
    const hadChoice = cast?.gallery.length >= 2;
    cast = people;
    source.hidden = cast.gallery.length < 2;
    hint.hidden = !source.hidden;
    offer(source.hidden || (hadChoice && experiment.rendered));
  }

  return { element, settings, recast, probe, adversary };
}
