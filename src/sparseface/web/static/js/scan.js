// Scan a folder, and watch it go.

import { call, change, get } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { failure, field, heading } from "./parts.js";
import { count, sentence } from "./words.js";

const POLL_MILLISECONDS = 400;
const TITLES = { running: "Scanning", stopping: "Stopping", stopped: "Stopped", done: "Finished", failed: "The scan failed" };
const TOTALS = {
  read: "Files read", faces: "Faces found", unchanged: "Unchanged", moved: "Moved", forgotten: "Deleted", offline: "On an absent drive",
};

export function scanPage() {
  const folder = h("input", { type: "text", required: true, placeholder: "~/Pictures", spellcheck: "false", autocapitalize: "off" });
  const start = h("button.primary", { type: "submit" }, "Scan");
  const stop = h("button", { hidden: true, onclick: async () => draw(await call("DELETE", "scan")) }, "Stop");
  const forget = h("button.danger", { onclick: () => folder.reportValidity() && forgetFolder(folder.value) }, "Forget");
  const problem = h("div.stack"), report = h("section.card.stack", { hidden: true });
  let timer;

  async function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    await call("POST", "scan", { json: { folder: folder.value } }).then(draw, (error) => fill(problem, failure(error)));
  }

  const refresh = async () => element.isConnected && draw(await get("scan"));

  function draw(scan) {
    const active = ["running", "stopping"].includes(scan.state);
    [start.disabled, forget.hidden, stop.hidden, report.hidden] = [active, active, !active, scan.state === "idle"];
    clearTimeout(timer);
    if (active) timer = setTimeout(refresh, POLL_MILLISECONDS);
    if (!report.hidden) fill(report, progress(scan, active));
  }

  const element = h("div.stack",
    heading("People", "Find every face in a folder of photos and videos.", "scan"),
    h("form.card.stack.tight", { onsubmit },
      h("div.entry.row", { style: { "align-items": "end" } }, h("div.grow", field("Folder on this computer", folder)), start, stop, forget),
      problem,
      h("p.muted.small", "The gallery keeps a thumbnail of every face found, named or not, and the path of its file. " +
        "Your files are never changed, and a second scan reads only what is new. Forget erases what a folder's scans stored.")),
    report);
  return { element, refresh };
}

const forgetFolder = (folder) => ask({
  title: "Forget this folder?", action: "Forget", danger: true,
  content: h("p", `This erases every face scanned from ${folder}, named or not, and cannot be undone. Your files are not touched.`),
  act: async () => toast(`Forgot ${count((await change("POST", "forget", { json: { folder } })).removed, "face")}.`),
});

function progress({ state, folder, report, error }, active) {
  const total = ([key, label]) => h("div", h("dt", label), h("dd.number", report[key].toLocaleString("en")));
  const list = (texts, summary) => texts.length > 0 && h("details", h("summary", summary), h("ul.small", texts.map((text) => h("li", text))));
  const stage = !report.total ? "Looking for files…"
    : report.done < report.total ? `${report.done.toLocaleString("en")} of ${count(report.total, "file")}` : "Grouping the faces…";
  return [
    h("div.row.apart",
      h("div", h("h2", TITLES[state]), h("p.muted", folder)),
      ["done", "stopped"].includes(state) && h("a.button.primary", { href: "#/groups" }, "Name the faces")),
    active && h("div",
      h("progress", { "aria-label": "Files read", max: report.total, value: report.done < report.total && report.done }),
      h("p.muted.number", stage)),
    error && failure(new Error(sentence(error))),
    state === "stopped" && h("p", "What was read is kept. Scan the folder again to go on."),
    h("dl.totals", Object.entries(TOTALS).filter(([key]) => report[key] || ["read", "faces"].includes(key)).map(total)),
    !active && list(report.unreadable, `${count(report.unreadable.length, "file")} could not be read`),
    !active && list(report.notes, count(report.notes.length, "note")),
  ];
}
