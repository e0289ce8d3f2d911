// The Compare page: do two photos show one person?

import { call, picture } from "./api.js";
import { fill, h } from "./dom.js";
import { acceptDrops, chooser, dropzone } from "./dropzone.js";
import { bars, heading, loader, working } from "./parts.js";
import { photo } from "./photo.js";
import { sentence } from "./words.js";

let page;

export const comparePage = () => ({ element: (page ??= build()) });

function build() {
  const files = {}, answer = h("div.stack", { "aria-live": "polite" });
  const compare = loader(answer, async () => outcome(await call("POST", "verify", { form: files })));

  function side(key, title) {
    const element = h("div.stack", dropzone(title, "One face, covered or not.", false, take));
    const preview = h("div");
    const show = loader(preview, async (file) => photo(await picture("POST", "preview", { form: { photo: file } }), file.name));

    function take([file]) {
      files[key] = file;
      fill(preview, working("Reading…"));
      fill(element, h("div.card.stack.tight", preview, h("div.row", h("span.clip.grow", file.name), chooser("Change", false, take, "button"))));
      element.querySelector("button").focus({ preventScroll: true });
      show(file);
      if (!files.first || !files.second) return;
      fill(answer, working("Comparing…"));
      compare();
    }

    acceptDrops(element, element.firstChild, take);
    return element;
  }

  return h("div.stack",
    heading("Identify", "Do two photos show the same person? Neither is kept.", "compare"),
    h("div.pair", side("first", "First photo"), side("second", "Second photo")),
    answer);
}

const outcome = ({ same, score, threshold, reason }) =>
  h("div.card.stack.tight",
    h(same ? "h2.verdict.match" : "h2.verdict.unknown", same ? "The same person" : reason ? "Cannot tell" : "No match"),
    h("p.muted", `Score ${score.toFixed(2)}; a match needs ${threshold.toFixed(2)}.`, reason && ` ${sentence(reason)}`),
    bars([{ label: "Score", value: score, match: same }], threshold));
