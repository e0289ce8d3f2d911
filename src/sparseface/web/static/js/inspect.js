// Look at one stored face in its photo, and say who it is or is not.

import { change } from "./api.js";
import { ask, nameInput } from "./dialogs.js";
import { h } from "./dom.js";
import { showFace } from "./faces.js";
import { field } from "./parts.js";

/** `isLast` says that its person has one enrolled face only. */
export function inspect(face, isLast = false) {
  const { id, name, status } = face;
  const label = (json) => change("POST", "labels", { json: { faces: [id], ...json } });
  const warning = (text) => isLast && status === "enrolled" && h("p.notice.warn", `It is the only enrolled face of ${name}. ${text}`);
  const leaves = "They will leave the gallery.";
  const button = (selector, text, action) => h(selector, { onclick: async () => (await action()) && dialog.close() }, text);

  function rename() {
    const { input, parts } = nameInput();
    return ask({ title: "Who is this?", action: "Save", content: [field("Name", parts), warning(leaves)], act: () => label({ name: input.value }) });
  }

  const reject = () => ask({
    title: `Not ${name}?`, action: "Take the name off", danger: true, act: () => label({ name, not: true }),
    content: [h("p", `This face will never be recognised as ${name} again.`), warning(leaves)],
  });
  const erase = () => ask({
    title: "Remove this face?", action: "Remove", danger: true, act: () => change("DELETE", `faces/${id}`),
    content: [h("p", "This erases it from the gallery, and cannot be undone."), warning("Their recognised faces are erased with it.")],
  });
  const dialog = showFace(face, [
    name && (face.photo === null ? button("button.danger", "Remove this face", erase) : button("button.danger", `Not ${name}`, reject)),
    name ? button("button", "Someone else", rename) : button("button.primary", "Name this face", rename),
    status === "match" && button("button.primary", "Confirm", () => label({ name })),
  ]);
}
