// A face to paint on, by pointer or keyboard. Points are shares of its width and height.

import { h } from "./dom.js";

const KEY_STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const WET = "#17243acc", CURSOR = "#f2a65a";

/** `radius()` is the brush's, as a share of the width. `onstroke` gets the points of each finished stroke. */
export function painter(label, radius, onstroke) {
  const image = h("img", { alt: "" });
  const canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": `${label}. Arrow keys move the brush, and paint with Shift.` });
  const pen = canvas.getContext("2d");
  let stroke = null, drying = [], cursor = [0.5, 0.5];

  const clamp = (share) => Math.round(100 * Math.min(Math.max(share, 0), 1)) / 100;

  function draw() {
    [canvas.width, canvas.height] = [2 * canvas.clientWidth, 2 * canvas.clientHeight];
    const scaled = ([x, y]) => [x * canvas.width, y * canvas.height], size = radius() * canvas.width;
    Object.assign(pen, { lineCap: "round", lineJoin: "round", lineWidth: 2 * size, strokeStyle: WET });
    for (const points of stroke ? [...drying, stroke] : drying) {
      pen.beginPath();
      for (const point of [points[0], ...points]) pen.lineTo(...scaled(point));
      pen.stroke();
    }
    if (!canvas.matches(":focus-visible, :hover")) return;
    Object.assign(pen, { lineWidth: 3, strokeStyle: CURSOR });
    pen.beginPath();
    pen.arc(...scaled(cursor), size, 0, 2 * Math.PI);
    pen.stroke();
  }

  function moveTo(point) {
    cursor = point.map(clamp);
    if (stroke && String(stroke.at(-1)) !== String(cursor)) stroke.push(cursor);
    draw();
  }

  function follow({ clientX, clientY }) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    moveTo([(clientX - left) / width, (clientY - top) / height]);
  }

  function finish() {
    if (stroke) {
      drying.push(stroke);
      onstroke(stroke);
    }
    stroke = null;
    draw();
  }

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    stroke = [];
    follow(event);
  });
  canvas.addEventListener("keydown", (event) => {
    const step = ARROWS[event.key];
    if (!step) return;
    event.preventDefault();
    if (event.shiftKey) stroke ??= [cursor];
    moveTo(cursor.map((share, k) => share + KEY_STEP * step[k]));
  });
  canvas.addEventListener("keyup", (event) => event.key === "Shift" && finish());
  canvas.addEventListener("pointermove", follow);
  for (const type of ["pointerup", "pointercancel", "blur"]) canvas.addEventListener(type, finish);
  for (const type of ["pointerleave", "focus"]) canvas.addEventListener(type, draw);

  /** Show the face with the cover that the server has drawn. */
  function show(src) {
    image.src = src;
    drying = [];
    draw();
  }

  return { element: h("figure", h("div.painter", image, canvas), h("figcaption", label)), show };
}
