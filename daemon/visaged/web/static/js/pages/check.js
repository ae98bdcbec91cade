// Who is in one photo.

import { api, live } from "../api.js";
import { empty, fill, h, heading, renew, select } from "../dom.js";
import { dropZone } from "../parts/drop.js";
import { FLAWS, isolated, percent, sentence } from "../words.js";

const METHODS = [["", "The engine's method"], ["embedding", "Embedding"], ["2dpca", "2D-PCA"]];
const REASONS = {
  no_match: ["Stranger", "No one who is enrolled matches.", "notice"],
  unclear: ["Unclear", "It is somewhat like an enrolled face, but not enough to name.", ""],
  distorted: ["Distorted", "The picture is too squeezed or turned to judge.", ""],
  empty_gallery: ["Unknown", "No one is enrolled yet.", ""],
};

export async function checkPage({ signal }) {
  const method = select("method", METHODS);
  const result = h("div", { "aria-live": "polite" },
    empty("scan", "Try a photo", "See whom the daemon finds in it. The photo is not kept, and no one is enrolled."));
  let photo;
  let latest = 0;

  async function check() {
    fill(result, h("progress", { "aria-label": "Checking" }));
    await showAnswer();
    result.querySelector("h2")?.scrollIntoView({ block: "nearest" });
  }

  async function showAnswer() {
    const asked = ++latest;
    const body = new FormData();
    body.append("image", photo);
    body.append("preview", true);
    if (method.value) body.append("method", method.value);
    const shown = await api("POST", "check", { body, signal }).then(answer, (error) =>
      empty("warning", `${photo.name} cannot be checked`, `${sentence(error.message)}.`));
    if (asked === latest) renew(result, shown);
  }

  live.addEventListener("changed", () => photo && showAnswer(), { signal }); // a name may have changed, or gone
  method.ariaLabel = "Method";
  method.onchange = () => photo && check();
  return [
    heading("Check", "Who is in a photo?", method),
    dropZone({
      title: "Check a photo",
      hint: "Drop or paste it here, or choose a file.",
      many: false,
      admin: false,
      signal,
      take(files) {
        [photo] = files;
        check();
      },
    }),
    result,
  ];
}

/** A title, a remark and a tone. */
function verdict({ person, reason }) {
  if (person) return [h("a", { href: `#/people/${person.id}`, dir: "auto" }, person.name), "Enrolled.", "good"];
  return REASONS[reason] ?? [FLAWS[reason]?.[0] ?? reason, "This view is too poor to judge.", ""];
}

function answer({ width, height, faces, preview }) {
  const box = (face, n) => {
    const [left, top, wide, high] = face.box.map((pixels, side) => percent(pixels / (side % 2 ? height : width)));
    return h(`div.box.${verdict(face)[2]}`, { style: { left, top, width: wide, height: high } }, h("span", n + 1));
  };
  const line = (face, n) => {
    const [title, remark, tone] = verdict(face);
    return h("li.card.padded",
      h("div.row", h(`span.badge.${tone}`, n + 1), h("h2.clipped", title)),
      h("p.muted", remark,
        !face.person && face.candidate && ` Nearest: ${isolated(face.candidate.name)}.`,
        face.distance !== null && ` Distance ${face.distance.toPrecision(3)}, by ${face.method}.`,
        face.method !== "2dpca" && face["2dpca"].candidate && ` 2D-PCA matches ${isolated(face["2dpca"].candidate.name)}.`),
      face.live === false && h("p.note.notice", "It looks like a print or a screen, not a live face."));
  };
  return h("div.split.answer",
    h("div.card.padded",
      h("figure.checked", { style: { "--aspect": width / height } },
        h("img", { src: preview, alt: "The checked photo" }),
        faces.map(box))),
    faces.length
      ? h("ul.stack.tight", faces.map(line))
      : empty("person", "No face was found", "Try a photo in which a face is larger, and seen from the front."));
}
