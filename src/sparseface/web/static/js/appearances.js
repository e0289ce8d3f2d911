// The scanned photos that one person appears in.

import { get, smallPhoto } from "./api.js";
import { h } from "./dom.js";
import { fileName } from "./words.js";

const PAGE = 18; // fewer than of faces, since each is decoded from its file

/** `opened.photos` is how many to show. `redraw` is called when it has grown, and `onpick` with the face in a photo. */
export async function appearances(name, opened, redraw, onpick) {
  const photos = await get("photos", { name, limit: (opened.photos ??= PAGE) + 1 });
  const tile = ({ id, file }) =>
    h("button.face", { title: file, "data-key": `photo-${id}`, onclick: async () => onpick((await get("faces", { name, photo: id })).faces[0]) },
      h("img", { src: smallPhoto(id), alt: "", loading: "lazy", fetchpriority: "low" }), h("span.clip", fileName(file)));
  const more = h("button.more", { "data-key": "more-photos", onclick: () => redraw((opened.photos += PAGE)) }, "Show more photos");
  return photos.length > 0 && [h("div.tiles.photos", photos.slice(0, opened.photos).map(tile)), photos.length > opened.photos && more];
}
