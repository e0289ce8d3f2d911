// Why one face got its answer.

import { h } from "./dom.js";
import { bars, personLink, section } from "./parts.js";
import { percent, sentence } from "./words.js";

export function verdict(face, action) {
  const scores = face.score === null
    ? "Nobody is enrolled yet. Name this face to begin."
    : `Score ${face.score.toFixed(2)}; a name needs ${face.threshold.toFixed(2)}.`;
  return h("div.row.apart",
    h("div", h(`h2.verdict.${face.status}`, face.name ?? "Unknown"), h("p.muted", scores, face.reason && ` ${sentence(face.reason)}`)),
    action);
}

export function explanation(why) {
  const figure = (src, alt, ...caption) => h("figure", h("img", { src, alt }), h("figcaption", caption));
  const used = ({ image, name, source, weight }) =>
    figure(image, source, h("b.number", percent(weight)), h("span.clip", { title: `${name}: ${source}` }, name));
  const candidate = ({ name, score }) =>
    ({ label: h("a", { href: personLink(name) }, name), value: score, match: name === why.name });
  const evidence = Object.entries(why.evidence).map(([label, value]) => ({ label, value }));
  return [
    h("div.pictures",
      figure(why.probe, "The face as found", "Face"),
      figure(why.aligned, "The face in the pose of the enrolled photos", "Aligned"),
      h("figure",
        h("div.masked", { style: { "--mask": `url(${why.mask})` } }, h("img", { src: why.probe, alt: "The face, tinted where it is covered" })),
        h("figcaption", `Mask: ${percent(why.covered)} covered`)),
      figure(why.reconstruction, "The face rebuilt from enrolled photos", "Reconstruction")),
    why.photos.length > 0 && section("Enrolled photos behind it", h("div.pictures.used", why.photos.map(used))),
    section("Closest people, and the score that a name needs", bars(why.candidates.map(candidate), why.threshold)),
    evidence.length > 1 && section("What the score rests on", bars(evidence)),
  ];
}
