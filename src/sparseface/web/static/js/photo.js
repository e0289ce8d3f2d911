// A photo with boxes over its faces.

import { h } from "./dom.js";

export function photo({ blob, width, height }, description, boxes = []) {
  const src = URL.createObjectURL(blob);
  const image = h("img", { src, alt: description, onload: () => URL.revokeObjectURL(src) });
  return h("div.stage", h("div.photo", { style: { "--aspect": width / height } }, image, boxes));
}

/** The style that places a box, cut to the photo's edges. */
export function placed([x, y, across, down], { width, height }) {
  const inset = [y / height, 1 - (x + across) / width, 1 - (y + down) / height, x / width];
  const room = `${(100 * (height - Math.max(y, 0))) / Math.min(down, height)}% - 2.2em`; // for a label below the box
  return { inset: inset.map((share) => `${100 * Math.max(share, 0)}%`).join(" "), "--room": room };
}
