// Every scanned face that has no name, including those that are in no group.

import { h } from "./dom.js";
import { faceGrid, faceTile } from "./faces.js";
import { inspect } from "./inspect.js";
import { empty, heading, loader, working } from "./parts.js";
import { count } from "./words.js";

export function unknownPage() {
  const body = h("section.card.stack", working("Loading…")), opened = {};
  const refresh = loader(body, async () => {
    const { total, element } = await faceGrid({ status: "unknown" }, (face) => faceTile(face, { onclick: () => inspect(face) }), opened);
    return total ? [h("h2", count(total, "unknown face")), element] : empty("done", "No unknown faces", "Every scanned face has a name.");
  });
  return { element: h("div.stack", heading("People", "Pick a face to see its photo and name it.", "groups"), body), refresh };
}
