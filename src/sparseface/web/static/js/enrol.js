// Enrol photos under a name, and ask before overruling the gallery's checks.

import { change } from "./api.js";
import { ask, nameInput, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { field, working } from "./parts.js";
import { count, sentence } from "./words.js";

/** One request a photo, so that the upload limit holds for each and not for all. `place` picks a face in it. */
export async function enrol(name, files, place = {}, onprogress = () => {}) {
  const send = (file, force) => change("POST", "people", { form: { name, photos: file, force, ...place } });
  const problems = [], notes = [];
  let added = 0;

  async function add(file, force) {
    const report = await send(file, force).catch((error) => ({ skipped: [{ reason: `${file.name}: ${error.message}` }] }));
    added += report.added ?? 0;
    notes.push(...(report.notes ?? []));
    return report.skipped.map((problem) => ({ ...problem, file }));
  }

  for (const [k, file] of files.entries()) {
    onprogress(k);
    problems.push(...(await add(file, false)));
  }
  const listed = (some) => some.map(({ reason }) => h("p.notice.warn", sentence(reason)));
  const doubts = problems.filter((problem) => problem.forceable);
  const failures = problems.filter((problem) => !problem.forceable && !problem.enrolled_face);
  const misfiled = problems.filter((problem) => problem.enrolled_face);
  if (doubts.length) {
    await ask({
      title: `Add to ${name} anyway?`, action: "Add anyway", danger: true,
      content: [listed(doubts), h("p.muted", "A wrong photo leads to wrong names later.")],
      act: async () => { for (const { file } of doubts) failures.push(...(await add(file, true))); },
    });
  }
  if (misfiled.length) {
    await ask({
      title: `Move to ${name}?`, action: "Move", danger: true, content: listed(misfiled),
      act: async () => {
        await change("POST", "labels", { json: { name, faces: misfiled.map((problem) => problem.enrolled_face) } });
        added += misfiled.length;
      },
    });
  }
  if (added) toast([`Added ${count(added, "photo")} of ${name}.`, ...notes.map(sentence)].join(" "));
  else if (!problems.length) toast(`${name} already has ${files.length > 1 ? "these photos" : "this photo"}.`);
  if (failures.length) throw new Error(failures.map(({ reason }) => sentence(reason)).join(" "));
}

/** Ask whose photos these are, and enrol them. */
export function enrolAs(title, files, place, name = "") {
  const { input, parts } = nameInput({ value: name });
  const status = h("div.stack");
  const onprogress = (k) => fill(status, working(`Adding photo ${k + 1} of ${files.length}…`));
  return ask({
    title, action: "Save",
    content: [field("Name", parts), h("p.muted.small", "The gallery keeps the face, and not the rest of the photo."), status],
    act: () => enrol(input.value.trim(), files, place, onprogress).finally(() => fill(status)),
  });
}
