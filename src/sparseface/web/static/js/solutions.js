// What each method made of the lab's probe.

import { h, svg } from "./dom.js";
import { percent } from "./words.js";

export const METHODS = { l1: "l1", bagging: "Bagging", bolasso: "Bolasso", jobs: "JOBS", structomp: "StructOMP", robust: "Default" };
const ROLES = { own: "Right person", other: "Other person", adversary: "Adversary" };
const BAR_GAP = 0.1; // on each side, of a bar's place

const roleOf = (k, { own, dictionary }) => (k < own ? "own" : k < dictionary.length - 1 ? "other" : "adversary");

export function solution({ lam, coef, picture, empty, share, adversary, psnr_truth }, scene, title) {
  return [
    h("div.row.apart", h("h2", title), lam !== null && h("span.muted.small.number", `λ ${lam < 1e-3 ? Number(lam.toPrecision(2)).toExponential() : Number(lam.toPrecision(2))}`)),
    h("div.two",
      h("img", { src: picture, alt: `The reconstruction by ${title}` }),
      empty ? h("p.muted", "Empty code. Lower lambda.") : h("div.stack.tight",
        h("p.muted.small", h("span.share.number.clip", percent(share)), "of the code on the right person"),
        h("p.muted.small.number", `${percent(adversary)} on the adversary`),
        h("p.muted.small.number", `${psnr_truth.toFixed(1)} dB to the true face`))),
    coefficients(coef, scene),
  ];
}

function coefficients(values, scene) {
  const top = Math.max(0, ...values) || 1, bottom = Math.min(0, ...values);
  const y = (value) => (top - value) / (top - bottom);
  const bar = (value, k) =>
    svg("rect", { class: roleOf(k, scene), x: k + BAR_GAP, width: 1 - 2 * BAR_GAP, y: y(Math.max(value, 0)), height: Math.abs(y(value) - y(0)) },
      svg("title", `Photo ${k + 1}, ${ROLES[roleOf(k, scene)].toLowerCase()}: ${value.toFixed(3)}`));
  const label = `Coefficients: ${values.map((value) => value.toFixed(2)).join(", ")}`;
  return svg("svg", { class: "coefficients", viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("line", { x2: values.length, y1: y(0), y2: y(0) }), values.map(bar));
}

export function dictionary(scene) {
  const roles = scene.dictionary.map((_, k) => roleOf(k, scene));
  return [
    h("div.row.apart", h("h2", "Dictionary"), h("div.row.muted.small", [...new Set(roles)].map((role) => h(`span.legend.${role}`, ROLES[role])))),
    h("div.atoms", scene.dictionary.map((src, k) => h(`img.${roles[k]}`, { src, alt: `Photo ${k + 1}: ${ROLES[roles[k]]}` }))),
  ];
}
