// The Identify page: photos with their faces boxed and named. The photos live in this tab alone.

import { call, gallery, picture } from "./api.js";
import { fill, h, icon, press } from "./dom.js";
import { acceptDrops, dropzone } from "./dropzone.js";
import { enrolAs } from "./enrol.js";
import { explanation, verdict } from "./explanation.js";
import { failure, heading, loader, working } from "./parts.js";
import { photo, placed } from "./photo.js";
import { count, sentence } from "./words.js";

const MOST_PAGES = 20; // of one document or video, since the file is sent again for each
const cards = new Map(); // each card's element, and the function that identifies its photo again
const list = h("div.stack");
let page, zone, queue = Promise.resolve();

export function identifyPage() {
  page ??= build();
  return { element: page, refresh };
}

function refresh() {
  for (const update of cards.values()) update();
}

function build() {
  const limits = `Up to ${gallery.upload_limit / 1e6} MB each. Only a face that you name is kept.`;
  zone = dropzone("Drop photos here", limits, true, add);
  const element = h("div.stack",
    heading("Identify", "See who is in a photo, and why.", "identify"),
    !gallery.networks && h("p.notice.warn", "Running without the networks, so fewer faces are found and named."),
    zone, list);
  acceptDrops(element, zone, add);
  document.addEventListener("paste", ({ clipboardData }) => element.isConnected && add([...clipboardData.files]));
  return element;
}

function add(files) {
  list.prepend(...files.map(card));
  zone.classList.toggle("slim", cards.size > 0);
}

function card(file) {
  const body = h("div.stack", working("Looking for faces…"));
  const element = h("article.card.stack.tight", { "aria-label": file.name },
    h("div.row", h("b.clip.grow", file.name), h("button.quiet.square", { "aria-label": `Close ${file.name}`, onclick: close }, icon("close"))),
    body);
  const picked = {};
  let revision, shown;

  const load = loader(body, async (answer) => {
    const results = await answer;
    const pages = Map.groupBy(results, (result) => result.frame ?? null);
    const shown = [];
    for (const [frame, faces] of [...pages].slice(0, MOST_PAGES)) shown.push(await pageOf(file, frame, faces, picked));
    return [shown, pages.size > MOST_PAGES && h("p.notice", `These are the first ${MOST_PAGES} of ${pages.size}. The identify command lists them all.`)];
  });

  function update() {
    queue = queue.then(async () => {
      if (!cards.has(element) || revision === gallery.revision) return;
      revision = gallery.revision;
      const answer = call("POST", "identify", { form: { photos: file } });
      const text = await answer.then(JSON.stringify, String);
      if (text !== shown) await load(answer); // most changes to a gallery leave this photo's answer as it is
      shown = text;
    });
  }

  function close() {
    cards.delete(element);
    element.remove();
    add([]);
    zone.querySelector("button").focus();
  }

  cards.set(element, update);
  update();
  return element;
}

const whereIn = ({ frame, start, end }) =>
  start === null ? `Page ${frame + 1}` : `The best frame from ${start.toFixed(1)} to ${end.toFixed(1)} seconds`;

async function pageOf(file, frame, results, picked) {
  if (results[0].status === "unreadable") return failure(new Error(sentence(`this file cannot be read: ${results[0].reason}`)));
  const form = { photo: file, frame };
  const preview = await picture("POST", "preview", { form });
  const faces = results.filter((result) => result.box);
  if (!faces.length) {
    return h("div.result", photo(preview, file.name),
      h("div", h("h2.verdict", "No face found"), h("p.muted", "Try a photo where the face is larger, sharper or less covered.")));
  }

  const head = h("div"), reasons = h("div.stack");
  const label = (face, k) => `${faces.length > 1 ? `${k + 1}. ` : ""}${face.name ?? "Unknown"}`;
  const boxes = faces.map((face, k) =>
    h(`button.box.${face.status}`, { style: placed(face.box, preview), "data-key": `box-${frame}-${k}`, onclick: () => pick(k) },
      h("span.clip", label(face, k))));
  const chips = faces.map((face, k) =>
    h("button.chip", { "data-key": `chip-${frame}-${k}`, onclick: () => pick(k) }, h("span.clip", label(face, k))));
  const explain = loader(reasons, async (k) => explanation(await call("POST", "explain", { form: { ...form, box: faces[k].box } })));

  function pick(k) {
    const face = faces[k];
    picked[frame] = k;
    press(boxes, k);
    press(chips, k);
    const onclick = () => enrolAs("Who is this?", [file], { frame, box: faces.length > 1 || face.start != null ? face.box : null });
    fill(head, verdict(face, h(face.name ? "button" : "button.primary", { "data-key": `name-${frame}`, onclick }, face.name ? "Correct the name" : "Name this face")));
    if (face.score === null) return;
    fill(reasons, working("Working out why…"));
    return explain(k);
  }

  pick(Math.min(picked[frame] ?? 0, faces.length - 1));
  return h("div.result",
    h("div.stack.tight",
      photo(preview, file.name, boxes),
      frame !== null && h("p.muted.small", whereIn(faces[0])),
      faces.length > 1 && [h("p.muted.small", `${count(faces.length, "face")}. Pick one to see why.`), h("div.row", chips)]),
    h("div.stack", head, reasons));
}
