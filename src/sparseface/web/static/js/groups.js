// Name the groups of unknown faces, one after another.

import { call, get, thumbnail } from "./api.js";
import { nameInput, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { faceGrid, faceTile, showFace } from "./faces.js";
import { empty, heading, loader, section, working } from "./parts.js";
import { count } from "./words.js";

const UPCOMING = 12;
const READY = 3; // upcoming groups whose faces are fetched ahead

export function groupsPage() {
  let place = 0, total, group, next; // `group` is the one on show, and `next` those after it
  let anchor; // a refresh stays on this group, wherever a change has moved it: a name must go to the faces seen
  let latest = 0, unsaved = 0, saving = Promise.resolve();
  const leftOut = new Set();
  const { input, parts } = nameInput({ placeholder: "Who is this?", "aria-label": "Who is this?" });
  const title = h("h2"), position = h("span.muted.number"), faces = h("div"), upcoming = h("div");
  const back = h("button", { onclick: () => go(place - 1) }, "Back"), skip = h("button", { onclick: () => go(place + 1) }, "Skip");
  const key = (keys, meaning) => h("span", keys.map((each) => [h("kbd", each), " "]), meaning);
  const editor = h("div.stack", { hidden: true, onkeydown },
    h("section.card.stack.tight",
      h("div.row.apart", title, position),
      h("form.naming.entry.row", { onsubmit }, h("div.grow", parts), h("button.primary", { type: "submit" }, "Name"), back, skip),
      h("p.muted.small", "Pick the faces that do not belong, to leave them out."),
      faces,
      h("p.keys.muted.small",
        key(["Enter"], "name"), key(["Page Down", "Page Up"], "skip, back"), key(["Tab", "←", "→"], "go to a face"),
        key(["Space"], "leave it out"), key(["P"], "see its photo"), key(["Esc"], "back to the name"))),
    upcoming,
    h("a.back", { href: "#/unknown" }, "All unknown faces, grouped or not"));
  const status = h("div.stack", working("Grouping the faces…"));

  const load = loader(status, async () => {
    const turn = ++latest;
    const found = await get("groups", { offset: place, limit: 1 + UPCOMING, at: anchor });
    await Promise.all(found.groups.slice(0, 1 + READY).map(async (each) => {
      each.opened = each.number === group?.number ? group.opened : {};
      each.grid = (await faceGrid({ group: each.number }, tile, each.opened)).element;
    }));
    if (turn !== latest) return;
    [place, total] = [found.offset, found.total];
    display(found.groups);
    if (!group) return nothingLeft(found.unknown);
  });

  function display([first, ...rest]) {
    const isSame = first?.number === group?.number;
    [group, next, anchor] = [first, rest, first?.number];
    editor.hidden = !group;
    if (!group) return;
    fill(title, `Group ${group.number}: ${count(group.size, "face")}`);
    fill(position, `${(place + 1).toLocaleString("en")} of ${count(total, "group")}`);
    [back.disabled, skip.disabled] = [place === 0, !next.length];
    const focused = faces.contains(document.activeElement) && document.activeElement.dataset.key;
    if (!isSame) leftOut.clear();
    fill(faces, group.grid);
    for (const button of faces.querySelectorAll(".face")) button.ariaPressed = leftOut.has(Number(button.dataset.id));
    fill(upcoming, next.length > 0 && section("Next", h("div.queue", next.map(queued))));
    if (isSame) return void faces.querySelector(`[data-key="${focused}"]`)?.focus();
    input.value = "";
    input.focus();
  }

  async function go(to) {
    if (!group || to < 0 || (to > place && !next.length)) return;
    const wanted = next[to - place - 1]?.number;
    if (unsaved) {
      display([]); // or a name typed now would go to the group that was skipped
      fill(status, working("Saving the last name…"));
    }
    [place, anchor] = [to, wanted];
    if (!unsaved) await load();
  }

  const queued = ({ number, size, faces: [portrait] }, k) =>
    h("button.face", { "aria-label": `Group ${number}, ${count(size, "face")}`, onclick: () => go(place + 1 + k) },
      h("img", { src: thumbnail(portrait), alt: "" }), h("span.clip", count(size, "face")));

  function tile(face) {
    const button = faceTile(face, { "data-id": face.id, "aria-pressed": false, "aria-label": `Leave out the face in ${face.file}` });
    button.addEventListener("click", () => {
      leftOut.delete(face.id) || leftOut.add(face.id);
      button.ariaPressed = leftOut.has(face.id);
    });
    button.addEventListener("keydown", (event) => event.key.toLowerCase() === "p" && !event.ctrlKey && !event.metaKey && showFace(face));
    return button;
  }

  function onkeydown(event) {
    const face = event.target.closest(".tiles .face");
    const actions = {
      PageDown: () => go(place + 1),
      PageUp: () => go(place - 1),
      Escape: () => input.focus(),
      ...(face && {
        ArrowLeft: () => face.previousElementSibling?.focus(),
        ArrowRight: () => face.nextElementSibling?.focus(),
        Enter: () => input.form.requestSubmit(),
      }),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** A name takes seconds to spread through a large gallery, so the next group is shown meanwhile. */
  async function onsubmit(event) {
    event.preventDefault();
    const json = { name: input.value.trim(), group: group.number, without: [...leftOut] };
    if (!json.name) return;
    [latest, unsaved, total] = [latest + 1, unsaved + 1, total - 1];
    display(next[0]?.grid ? next : []);
    if (!group) fill(status, working("Looking for more faces of them…"));
    window.onbeforeunload = (leaving) => void (unsaved && leaving.preventDefault());
    saving = saving.then(() => save(json)).catch((error) => toast(`${json.name} was not saved. ${error.message}`, true));
    await saving;
    unsaved -= 1;
    if (!unsaved) await load();
  }

  return {
    element: h("div.stack", heading("People", "Faces that look like one person, largest group first.", "groups"), status, editor),
    refresh: () => unsaved || load(),
  };
}

async function save(json) {
  const { named, matched } = await call("POST", "labels", { json });
  toast(`Named ${count(named, "face")} ${json.name}${matched ? `, and recognised ${matched.toLocaleString("en")} more` : ""}.`);
}

const nothingLeft = (unknown) =>
  h("div.card", empty("done", "No groups to name",
    unknown ? `That leaves ${count(unknown, "unknown face")} without a group.`
      : "Scan a folder, and the faces that nobody has named appear here, grouped by person.",
    unknown > 0 && h("a.button", { href: "#/unknown" }, "See them"),
    h("a.button.primary", { href: "#/scan" }, "Scan a folder")));
