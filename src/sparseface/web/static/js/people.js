// The People page: everyone who has a name.

import { get, thumbnail } from "./api.js";
import { h } from "./dom.js";
import { acceptDrops, chooser } from "./dropzone.js";
import { enrolAs } from "./enrol.js";
import { empty, heading, loader, personLink, working } from "./parts.js";
import { count } from "./words.js";

const PAGE = 48;

export function peoplePage() {
  let limit = PAGE;
  const search = h("input.search", { type: "search", placeholder: "Search by name", "aria-label": "Search by name" });
  const add = (files) => enrolAs(`Who is in ${files.length > 1 ? `these ${files.length} photos` : "this photo"}?`, files);
  const tools = h("div.row.apart", { hidden: true }, search, chooser("Add a person", true, add));
  const list = h("div.stack", working("Loading…"));

  const refresh = loader(list, async () => {
    const people = await get("people", { search: search.value, limit: limit + 1 });
    tools.hidden = !people.length && !search.value;
    if (tools.hidden) {
      return h("div.card", empty("people", "Nobody has a name yet",
        "Add a few photos of someone, or scan a folder and name the people that it finds.",
        chooser("Add a person", true, add), h("a.button", { href: "#/scan" }, "Scan a folder")));
    }
    if (!people.length) return empty("people", "Nobody found", `No name contains “${search.value}”.`);
    const more = h("button.more", { "data-key": "more", onclick: () => refresh((limit += PAGE)) }, "Show more");
    return [h("div.tiles.people", people.slice(0, limit).map(tile)), people.length > limit && more];
  });
  search.addEventListener("input", () => refresh((limit = PAGE)));

  const element = h("div.stack", heading("People", "Everyone that the gallery can name.", "people"), tools, list);
  acceptDrops(element, list, add);
  return { element, refresh };
}

const tile = ({ name, face, enrolled, matched }) =>
  h("a.person", { href: personLink(name), title: name, "data-key": name },
    h("img", { src: thumbnail(face), alt: "", loading: "lazy" }),
    h("div", h("b.clip", name), h("span.muted.small", count(enrolled + matched, "face"))));
