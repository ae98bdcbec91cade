// What became of one uploaded file, with the face that it is about.

import { face, h } from "../dom.js";
import { sentence } from "../words.js";

const STATUSES = {
  waiting: ["Waiting", ""],
  enrolled: ["Enrolled", "good"],
  unchanged: ["Enrolled before", "good"],
  ignored: ["Ignored", ""],
  ambiguous: ["Choose the face", "notice"],
  held: ["Held back", "notice"],
  unsent: ["Not sent", "notice"],
  failed: ["Not usable", "bad"],
};

export const isTaken = ({ status }) => status === "enrolled" || status === "unchanged";

/** `waive` and `retry` are handlers, and `choose` gives the handler for a face's number. */
export function receiptView({ file, options, receipt, taken }, { choose, waive, retry }) {
  const { status = "waiting", reason, picture, face: chosen, faces = [] } = receipt ?? {};
  const isGuess = status === "enrolled" && faces.length > 0 && !options.face;
  const [label, tone] = isGuess ? ["Check the face", "notice"] : STATUSES[status];
  const remark = status === "enrolled"
    ? faces.length > 0 && `this face was enrolled, of the ${faces.length} in the file`
    : reason;
  const button = (attributes, content) => h("button", { type: "button", ...attributes }, content);
  const choice = (each) => button({
    "aria-label": `Face ${each.face}`,
    "aria-pressed": String(each.face === chosen),
    onclick: each.face !== chosen && choose(each.face),
  }, face(each.picture));
  return [
    h("div.receipt",
      picture && face(picture),
      h("div.stack.tight",
        h("div.row.spread", h("span.clipped", file.name), h(`span.badge.${tone}`, label)),
        remark && h("p.muted", sentence(remark)),
        taken && !isTaken(receipt) && h("p.muted", `Face ${taken.face} stays enrolled until another is.`),
        status === "held" && h("div", button({ onclick: waive }, "Enrol anyway")),
        status === "unsent" && h("div", button({ onclick: retry }, "Try again")))),
    chosen && h("p.muted", "Not the right one? Choose another:"),
    faces.length > 0 && h("div.row.choices", faces.map(choice)),
  ];
}
