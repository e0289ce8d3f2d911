// One person: their faces, the photos they appear in, and what can be changed.

import { change, get, thumbnail } from "./api.js";
import { appearances } from "./appearances.js";
import { ask, nameInput, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { acceptDrops, chooser } from "./dropzone.js";
import { enrol } from "./enrol.js";
import { faceGrid, faceTile } from "./faces.js";
import { inspect } from "./inspect.js";
import { empty, field, loader, personLink, working } from "./parts.js";
import { count } from "./words.js";

const CONFLICT = 409;

export function personPage(query) {
  const name = query.get("name") ?? "";
  const opened = { enrolled: {}, match: {}, photos: undefined };
  const body = h("div.stack", working("Loading…")), status = h("div.stack");

  function add(files) {
    const onprogress = (k) => fill(status, working(`Adding photo ${k + 1} of ${files.length}…`));
    return enrol(name, files, {}, onprogress).finally(() => fill(status));
  }

  const refresh = loader(body, async () => {
    const pick = (face) => inspect(face, enrolled.total === 1);
    const grid = (kind) => faceGrid({ name, status: kind }, (face) => faceTile(face, { onclick: () => pick(face) }), opened[kind]);
    const [enrolled, matched, photos] = await Promise.all([grid("enrolled"), grid("match"), appearances(name, opened, refresh, pick)]);
    if (!enrolled.total) return empty("people", `Nobody is called ${name}`, "They may have been renamed or removed.");
    const part = (title, text, content) => h("section.card.stack", h("div", h("h2", title), h("p.muted", text)), content);
    return [
      h("header.row.apart",
        h("div.row", h("img.portrait", { src: thumbnail(enrolled.faces[0].id), alt: "" }),
          h("div.grow", h("h1", name), h("p.muted", count(enrolled.total + matched.total, "face")))),
        h("div.row",
          chooser("Add photos", true, add, "button"),
          h("button", { "data-key": "rename", onclick: () => rename(name, false) }, "Rename"),
          h("button", { "data-key": "merge", onclick: () => rename(name, true) }, "Merge"),
          h("button.danger", { "data-key": "remove", onclick: () => remove(name, enrolled.total, matched.total) }, "Remove"))),
      status,
      part(`Enrolled: ${count(enrolled.total, "face")}`, "The faces that you named. Others are compared with these.", enrolled.element),
      matched.total > 0 &&
        part(`Recognised: ${count(matched.total, "face")}`, "Found in scanned photos. Pick one to see its photo, or to correct it.", matched.element),
      part("Photos", photos ? "The scanned photos that they appear in." : ["None yet. To find some, ", h("a", { href: "#/scan" }, "scan a folder"), "."], photos),
    ];
  });

  const element = h("div.stack", h("a.back", { href: "#/people" }, "← All people"), body);
  acceptDrops(element, body, add);
  return { element, refresh };
}

/** Merging is renaming to a name that is taken, so the two differ only in their words. */
async function rename(name, merging) {
  const { input, parts } = nameInput({ value: merging ? "" : name });
  const send = (merge) => change("PATCH", "people", { json: { name, new_name: input.value, merge } }).then((now) => {
    toast(merge ? `Merged ${name} into ${now.name}.` : `Renamed ${name} to ${now.name}.`);
    location.replace(personLink(now.name));
  });
  const merge = () => ask({
    title: `Merge ${name} into ${input.value}?`, action: "Merge", danger: true, act: () => send(true),
    content: h("p", `${input.value} is in the gallery already. The two become one person, and cannot be parted again in one step.`),
  });
  await ask({
    title: merging ? `Merge ${name}` : `Rename ${name}`, action: merging ? "Next" : "Rename",
    content: field(merging ? "Who is the same person?" : "New name", parts),
    async act() {
      if (merging && !(await get("faces", { name: input.value, limit: 0 })).total) throw new Error(`Nobody is called ${input.value}.`);
      return send(false).catch((error) => (error.status === CONFLICT ? merge() : Promise.reject(error)));
    },
  });
}

const remove = (name, enrolled, matched) => ask({
  title: `Remove ${name}?`, action: "Remove", danger: true,
  content: h("p", `This erases ${count(enrolled + matched, "face")} from the gallery, and cannot be undone. Your photo files are not touched.`),
  async act() {
    await change("DELETE", "people", { query: { name } });
    toast(`Removed ${name}.`);
    location.replace("#/people");
  },
});
