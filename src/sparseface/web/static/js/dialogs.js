// Questions and passing messages.

import { get } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { failure } from "./parts.js";

const TOAST_MILLISECONDS = 5000;
const SUGGESTIONS = 8;

export function toast(text, bad = false) {
  const message = h("p", { class: bad && "bad" }, text);
  fill(document.querySelector("#toasts"), message);
  setTimeout(() => message.remove(), TOAST_MILLISECONDS * (bad ? 2 : 1));
}

/** Show a dialog. Closing it removes it. */
export function show(title, content, { wide = false } = {}) {
  const close = h("button.quiet.square", { "aria-label": "Close", onclick: () => dialog.close() }, icon("close"));
  const dialog = h("dialog", { class: wide && "wide", "aria-label": title, onclose: () => dialog.remove() },
    h("div.stack", h("div.row", h("h2.grow", title), close), content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Ask, and then run `act`. Its error is shown in the dialog. Resolves to whether it was done. */
export function ask({ title, content, action, danger = false, act = () => {} }) {
  const problem = h("div.stack");
  const submit = h("button.primary", { type: "submit" }, action);
  submit.classList.toggle("danger", danger);
  const cancel = h("button", { autofocus: danger, onclick: () => dialog.close() }, "Cancel");

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = cancel.disabled = true;
    fill(problem);
    fill(submit, "Working…");
    try {
      if ((await act()) !== false) dialog.close("done");
    } catch (error) {
      fill(problem, failure(error));
    }
    submit.disabled = cancel.disabled = false;
    fill(submit, action);
  }

  const dialog = show(title, h("form.stack", { onsubmit }, content, problem, h("div.row.end", cancel, submit)));
  dialog.querySelector("input[type=text]")?.select();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "done")));
}

let lists = 0;

/** A field for a name, which suggests the people of the gallery. Show `parts`, and read `input`. */
export function nameInput(attributes = {}) {
  const list = h("datalist", { id: `names-${++lists}` });
  const input = h("input", { type: "text", required: true, autofocus: true, autocomplete: "off", list: list.id, ...attributes });
  input.addEventListener("input", async () => {
    const people = await get("people", { search: input.value, limit: SUGGESTIONS }).catch(() => []);
    fill(list, people.map(({ name }) => h("option", { value: name })));
  });
  return { input, parts: [input, list] };
}
