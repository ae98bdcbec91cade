// Enrolling from files, and sending again those that were ambiguous, held or cut off.

import { api, get } from "../api.js";
import { field, fill, h } from "../dom.js";
import { counted, isolated } from "../words.js";
import { action, ask, nameInput, toast } from "./dialogs.js";
import { whoIsCalled } from "./namesakes.js";
import { CONSENT } from "./naming.js";
import { isTaken, receiptView } from "./receipts.js";

const FILES_A_REQUEST = 100;
const PART_OVERHEAD = 1000; // bytes

/** Asks whom the files show, and enrols them. `done` gets the person, if anything was taken. */
export function enrolNewcomer(files, done) {
  const input = nameInput();
  const what = files.length === 1 ? files[0].name : counted(files.length, "file");
  ask({
    title: "Who is this?",
    body: [h("p", what), field("Name", input), h("p.muted", CONSENT)],
    verb: "Enrol",
    async submit() {
      const who = await whoIsCalled(input);
      if (!who) return false;
      enrolFiles(who, files, done);
    },
  });
}

/** `who` is a person, or someone new as `whoIsCalled` gives them. Closing the dialog cancels what is not finished. */
export async function enrolFiles(who, files, done) {
  // `receipt` is the latest answer on a file, and `taken` the one whose pictures are in the gallery.
  const rows = files.map((file) => ({ file, options: {}, receipt: null, taken: null, item: h("li") }));
  const progress = h("progress", { "aria-label": "Looking for faces" });
  const dialog = ask({
    title: `Enrolling ${isolated(who.name)}`,
    body: [progress, h("ul.receipts", rows.map(({ item }) => item))],
  });
  const closing = new AbortController();
  const { signal } = closing;
  let person = who;
  let work = Promise.resolve();
  let waiting = 0;

  /** One step at a time, since the first to be taken makes the person to whom the others are added. */
  function inTurn(step) {
    showWaiting(+1);
    const turn = work.then(() => signal.aborted || step()).finally(() => showWaiting(-1));
    work = turn.catch(() => {});
    return turn;
  }

  function showWaiting(change) {
    waiting += change;
    progress.hidden = !waiting;
    dialog.querySelector(".dismiss").textContent = waiting ? "Cancel" : "Done";
    // Where there was a choice of faces, the dialog stays to show which one was taken.
    if (!waiting && rows.every(({ receipt }) => receipt && isTaken(receipt) && !receipt.faces.length)) dialog.close();
  }

  async function send(batch, { face, waive = [] } = {}) {
    const body = new FormData();
    if (!person.id) for (const [key, value] of Object.entries(who)) body.append(key, value);
    if (face) body.append("face", face);
    for (const hold of waive) body.append("waive", hold);
    for (const { file } of batch) body.append("files", file);
    const answer = await api("POST", person.id ? `people/${person.id}/pictures` : "people", { body, signal }).catch(
      (error) => (error.answer?.receipts ? error.answer : { receipts: batch.map(() => refusal(error)) }),
    );
    person = answer.person ?? person;
    batch.forEach((row, place) => settle(row, answer.receipts[place]));
  }

  function settle(row, receipt) {
    row.receipt = receipt;
    if (isTaken(receipt) && receipt.face !== row.taken?.face) row.taken = receipt;
    show(row);
  }

  function show(row) {
    const step = (run) => action(() => inTurn(run));
    fill(row.item, receiptView(row, {
      choose: (face) => step(() => sendAgain(row, { face })),
      waive: step(() => sendAgain(row, { ...row.options, waive: [...(row.options.waive ?? []), row.receipt.hold] })),
      retry: step(() => (isPlain(row) ? sendAll(rows.filter(isUnsent).filter(isPlain)) : sendAgain(row, row.options))),
    }));
  }

  /** If another of the file's faces is enrolled, this one takes its place. */
  async function sendAgain(row, options) {
    row.options = options;
    const wrong = row.taken?.face === options.face ? null : row.taken;
    const remove = async () => {
      for (const id of wrong.pictures) await api("DELETE", `pictures/${id}`);
    };
    if (!wrong) return send([row], options);
    const { pictures } = await get(`people/${person.id}`);
    if (pictures.some(({ id, impostor, learned }) => !impostor && !learned && !wrong.pictures.includes(id))) {
      await remove();
      row.taken = null;
      return send([row], options);
    }
    // A person's last picture cannot be removed, so it goes afterwards. The right face need not fit it.
    await send([row], { ...options, waive: [...(options.waive ?? []), "misfit"] });
    if (row.taken !== wrong) await remove();
  }

  async function sendAll(some) {
    const megabytes = (await get("status", {}, signal).catch(() => null))?.max_upload_mb ?? Infinity;
    for (const batch of batches(some, megabytes * 1e6)) {
      if (batch[0].file.size + PART_OVERHEAD <= megabytes * 1e6) await send(batch);
      else settle(batch[0], { status: "failed", reason: `it is over the limit of ${megabytes} MB` });
    }
  }

  rows.forEach(show);
  inTurn(() => sendAll(rows));
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  const wasCancelled = waiting > 0;
  closing.abort();
  await work;
  report(person, rows, wasCancelled);
  if (person.id) done(person);
}

const isUnsent = ({ receipt }) => receipt?.status === "unsent";
const isPlain = ({ options }) => !options.face && !options.waive;

/** A file is not to blame if the daemon was out of reach, or busy. */
function refusal({ status, message }) {
  return { status: !status || status === 429 || status >= 500 ? "unsent" : "failed", reason: message };
}

function report({ name }, rows, wasCancelled) {
  const taken = rows.map((row) => row.taken).filter(Boolean);
  const share = taken.length < rows.length ? `${taken.length} of ` : "";
  const outcome = taken.length
    ? `Enrolled ${isolated(name)} from ${share}${counted(rows.length, "file")}.`
    : "Nothing was enrolled.";
  toast(`${wasCancelled ? "Cancelled. " : ""}${outcome}`, share && "notice", taken.map(({ picture }) => picture));
}

/** As few requests as the limits allow, since files that come together are checked against each other. */
function batches(rows, bytes) {
  const all = [];
  let room = 0;
  for (const row of rows) {
    const size = row.file.size + PART_OVERHEAD;
    if (!all.length || size > room || all.at(-1).length === FILES_A_REQUEST) {
      all.push([]);
      room = bytes;
    }
    all.at(-1).push(row);
    room -= size;
  }
  return all;
}
