// Enrolling from files, and sending again those that were ambiguous or held.

import { api, get } from "../api.js";
import { face, field, fill, h } from "../dom.js";
import { counted, isolated, sentence } from "../words.js";
import { action, ask, nameInput, toast } from "./dialogs.js";
import { CONSENT } from "./naming.js";

const FILES_A_REQUEST = 100;
const PART_OVERHEAD = 1000; // bytes
const STATUSES = {
  enrolled: ["Enrolled", "good"],
  unchanged: ["Enrolled before", "good"],
  ignored: ["Ignored", ""],
  ambiguous: ["Choose the face", "notice"],
  held: ["Held back", "notice"],
  failed: ["Not usable", "bad"],
};

/** Asks whom the files show, and enrols them. `done` gets the person, if anything was taken. */
export function enrolNewcomer(files, done) {
  const input = nameInput();
  const what = files.length === 1 ? files[0].name : counted(files.length, "file");
  ask({
    title: "Who is this?",
    body: [h("p", what), field("Name", input), h("p.muted", CONSENT)],
    verb: "Enrol",
    submit: () => void enrolFiles({ name: input.value }, files, done),
  });
}

/** `who` is a person, or for someone new `{ name }`. */
export async function enrolFiles(who, files, done) {
  const list = h("ul.receipts");
  const progress = h("progress", { "aria-label": "Looking for faces" });
  const dialog = ask({ title: `Enrolling ${isolated(who.name)}`, body: [progress, list] });
  const statuses = new Map();
  let person = who;

  async function send(batch, options = {}) {
    const body = new FormData();
    for (const [key, value] of Object.entries(person.id ? options : { ...options, name: who.name })) {
      body.append(key, value);
    }
    for (const file of batch) body.append("files", file);
    const answer = await api("POST", person.id ? `people/${person.id}/pictures` : "people", { body }).catch(
      (error) => (error.answer?.receipts ? error.answer : { receipts: batch.map(() => failure(error.message)) }),
    );
    person = answer.person ?? person;
    return answer.receipts;
  }

  function row(file, receipt, options = {}, item = h("li")) {
    const retry = (more) => action(async () => {
      const [again] = await send([file], { ...options, ...more });
      row(file, again, { ...options, ...more }, item);
      closeIfSettled();
    });
    statuses.set(file, receipt.status);
    return fill(item, receiptView(file, receipt, retry));
  }

  function closeIfSettled() {
    if (statuses.size < files.length) return;
    if (![...statuses.values()].every((status) => STATUSES[status][1] === "good")) return;
    toast(`Enrolled ${isolated(person.name)} from ${counted(files.length, "file")}.`);
    dialog.close();
  }

  const closed = new Promise((resolve) => dialog.addEventListener("close", resolve));
  const megabytes = (await get("status").catch(() => null))?.max_upload_mb ?? Infinity;
  for (const batch of batches(files, megabytes * 1e6)) {
    const isTooLarge = batch[0].size + PART_OVERHEAD > megabytes * 1e6;
    const receipts = isTooLarge ? [failure(`it is over the limit of ${megabytes} MB`)] : await send(batch);
    list.append(...receipts.map((receipt, place) => row(batch[place], receipt)));
  }
  progress.remove();
  closeIfSettled();
  await closed;
  if (person.id) done(person);
}

const failure = (reason) => ({ status: "failed", reason });

function receiptView(file, { status, reason, faces }, retry) {
  const [label, tone] = STATUSES[status];
  const button = (attributes, content) => h("button", { type: "button", ...attributes }, content);
  const choice = (each) =>
    button({ "aria-label": `Face ${each.face}`, onclick: retry({ face: each.face }) }, face(each.picture));
  return [
    h("div.row.spread", h("span.clipped", file.name), h(`span.badge.${tone}`, label)),
    reason && h("p.muted", sentence(reason)),
    status === "ambiguous" && h("div.row", faces.map(choice)),
    status === "held" && h("div", button({ onclick: retry({ force: true }) }, "Enrol anyway")),
  ];
}

/** As few requests as the limits allow, since files that come together are checked against each other. */
function batches(files, bytes) {
  const all = [];
  let room = 0;
  for (const file of files) {
    const size = file.size + PART_OVERHEAD;
    if (!all.length || size > room || all.at(-1).length === FILES_A_REQUEST) {
      all.push([]);
      room = bytes;
    }
    all.at(-1).push(file);
    room -= size;
  }
  return all;
}
