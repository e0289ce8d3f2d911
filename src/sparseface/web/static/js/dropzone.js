// A place to drop photos, with a button that chooses them.

import { h } from "./dom.js";
import { empty } from "./parts.js";

export function chooser(label, multiple, take, selector = "button.primary") {
  const input = h("input", { type: "file", hidden: true, multiple, accept: "image/*,video/*,.pgm,.ppm,.heic,.heif" });
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  });
  return [h(selector, { onclick: () => input.click() }, label), input];
}

/** Let `target` take dropped files, and light up `zone` meanwhile. */
export function acceptDrops(target, zone, take) {
  target.addEventListener("dragover", () => zone.classList.add("over"));
  target.addEventListener("dragleave", () => zone.classList.remove("over"));
  target.addEventListener("drop", ({ dataTransfer }) => {
    zone.classList.remove("over");
    if (dataTransfer.files.length) take([...dataTransfer.files]);
  });
}

export function dropzone(title, text, multiple, take) {
  const zone = empty("photo", title, text, chooser(multiple ? "Choose photos" : "Choose a photo", multiple, take));
  zone.classList.add("dropzone");
  return zone;
}
