// The Lab page: set up Case A or B by hand, and watch six methods solve it.

import { call, get, request } from "./api.js";
import { show, toast } from "./dialogs.js";
import { fill, h, icon } from "./dom.js";
import { CASES, controls } from "./lab-controls.js";
import { failure, heading } from "./parts.js";
import { METHODS, dictionary, solution } from "./solutions.js";

const PAPERS = Object.keys(METHODS).filter((method) => method !== "robust");
const FORMATS = ["png", "pdf", "svg"];
let page;

export const labPage = () => (page ??= build());

function build() {
  const experiment = { rendered: true, setup: { people: [undefined, undefined], paint: "pattern", lam: 0.05, normalize: false, ...CASES.a } };
  const cards = Object.fromEntries(Object.entries(METHODS).map(([method, title]) =>
    [method, h("article.method.card.stack", { "aria-label": title, "aria-busy": true }, h("h2", title))]));
  const atoms = h("section.card.stack", { hidden: true }), problem = h("div.stack");
  const panel = controls(experiment, () => solvers.forEach((solve) => solve()));
  let code = "", casting = 0;

  /** Keeps some methods' cards up to date, with one request at a time. `inputs` gives what they depend on. */
  function solver(methods, inputs, onsolved = () => {}) {
    const busy = (value) => methods.forEach((method) => (cards[method].ariaBusy = value));
    let solved, running = false;
    return async () => {
      if (running) return;
      running = true;
      while (solved !== JSON.stringify([casting, inputs()])) {
        solved = JSON.stringify([casting, inputs()]);
        busy(true);
        try {
          const scene = await call("POST", "lab", { query: { method: methods }, json: experiment });
          for (const found of scene.solutions) fill(cards[found.method], solution(found, scene, METHODS[found.method]));
          onsolved(scene);
        } catch (error) {
          for (const method of methods) fill(cards[method], h("h2", METHODS[method]), failure(error));
        }
      }
      busy(false);
      running = false;
    };
  }

  // The default is the slowest and ignores the solvers' settings, so it is asked for apart, and less often.
  const withoutSettings = () => ({ ...experiment, setup: { ...experiment.setup, lam: 0, patch: 0, views: 0, normalize: 0 } });
  const solvers = [solver(PAPERS, () => experiment, showScene), solver(["robust"], withoutSettings)];

  function showScene(scene) {
    panel.probe.show(scene.probe);
    panel.adversary.show(scene.dictionary.at(-1));
    fill(atoms, dictionary(scene)).hidden = false;
    code = scene.code;
  }

  async function refresh() {
    casting += 1; // the same people may have other photos now
    fill(problem);
    await get("lab/people").then(panel.recast, (error) => fill(problem, failure(error)));
  }

  const element = h("div.stack",
    h("div.row.apart",
      heading("Lab", "Try to fool the papers’ methods. Paint on a face, or move a slider.", "lab"),
      h("div.row",
        h("button", { onclick: () => showCode(code) }, icon("code"), "Code"),
        h("button.primary", { onclick: () => offerFigure(experiment) }, icon("download"), "Figure"))),
    problem,
    h("div.lab", panel.element, h("div.stack", panel.settings, h("div.methods", Object.values(cards)), atoms)));
  return { element, refresh };
}

function showCode(code) {
  const copy = () => navigator.clipboard.writeText(code).then(() => fill(button, "Copied"));
  const button = h("button.primary", { autofocus: true, onclick: copy }, "Copy");
  show("The code that draws this figure", [h("pre", { tabindex: 0 }, code), h("div.row.end", button)], { wide: true });
}

function offerFigure(experiment) {
  async function download(format) {
    dialog.close();
    toast("Drawing the figure…");
    const response = await request("POST", "lab/figure", { query: { format }, json: experiment });
    const link = h("a", { href: URL.createObjectURL(await response.blob()), download: `case-${experiment.setup.case}.${format}` });
    link.click();
    URL.revokeObjectURL(link.href);
    toast(`Downloaded ${link.download}.`);
  }

  const dialog = show("Download the figure", [
    h("p.muted", "The dictionary, the probe, and each method’s reconstruction and coefficients."),
    h("div.row", FORMATS.map((format) => h("button.grow", { onclick: () => download(format) }, format.toUpperCase()))),
  ]);
}
