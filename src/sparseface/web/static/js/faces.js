// Grids of faces that load a page at a time, and the photo behind a face.

import { get, picture, thumbnail } from "./api.js";
import { show } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { working } from "./parts.js";
import { photo, placed } from "./photo.js";
import { count, fileName } from "./words.js";

export const PAGE = 48;

export const faceTile = (face, attributes) =>
  h("button.face", { title: face.file, "data-key": `face-${face.id}`, ...attributes },
    h("img", { src: thumbnail(face.id), alt: "", loading: "lazy" }), h("span.clip", fileName(face.file)));

/** `opened.faces` is how many to show. It grows as more are asked for, so that a refresh keeps the place. */
export async function faceGrid(query, tile, opened) {
  const { total, faces } = await get("faces", { ...query, limit: (opened.faces ??= PAGE) });
  const grid = h("div.tiles", faces.map(tile));
  const more = h("button.more", { onclick: extend });
  const label = () => (fill(more, `Show more (${count(total - faces.length, "face")} left)`).hidden = faces.length >= total);

  async function extend() {
    const known = new Set(faces.map(({ id }) => id));
    const next = await get("faces", { ...query, offset: faces.length, limit: PAGE });
    if (known.size !== faces.length) return; // a second click was answered first
    const fresh = next.faces.filter(({ id }) => !known.has(id));
    const tiles = fresh.map(tile);
    opened.faces = Math.max(PAGE, faces.push(...fresh));
    grid.append(...tiles);
    tiles[0]?.focus();
    label();
  }

  label();
  return { total, faces, element: h("div.stack", grid, more) };
}

/** Show the photo that a face is in, with some `actions` below it. */
export function showFace(face, actions = []) {
  const stage = h("div", working("Opening the photo…"));
  const dialog = show(fileName(face.file), [stage, h("p.muted.small", face.file), h("div.row.end", actions)], { wide: true });
  const kept = () => h("div.stage", h("img", { src: thumbnail(face.id), alt: "The face as the gallery keeps it" }));
  if (face.photo === null) {
    fill(stage, h("div.stack.tight", kept(), h("p.muted", "The gallery keeps this face, and not its photo.")));
    return dialog;
  }
  picture("GET", `photos/${face.photo}`, { query: { frame: face.frame } }).then(
    (whole) => fill(stage, photo(whole, face.file, h("span.box.match", { style: placed(face.box, whole) }))),
    (error) => fill(stage, h("div.stack.tight", kept(), h("p.notice", error.message))));
  return dialog;
}
