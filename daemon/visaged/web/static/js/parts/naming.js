// Saying whose the face of a visit is, or is not.

import { api } from "../api.js";
import { face, field, h } from "../dom.js";
import { isolated, sentence } from "../words.js";
import { offerMatches } from "./corrections.js";
import { ask, toast } from "./dialogs.js";
import { whoIsCalled } from "./namesakes.js";
import { personPicker } from "./picker.js";

export const CONSENT = "Enrol only people who agree to it, or where the law otherwise allows.";

/** `who` is `{ name, external_id }` or `{ person }`. Each likely mistake is held back until the user waives that one. */
export async function enrolVisit(visit, who) {
  try {
    const { person, receipts } = await api("POST", `visits/${visit.visit}/enrol`, { json: who });
    const name = isolated(person.name);
    toast(receipts[0].status === "enrolled" ? `Enrolled as ${name}.` : `${name} has this face already.`, "", [receipts[0].picture]);
    offerMatches(person); // not awaited: the search takes a while, and the dialog that asked may close
  } catch (error) {
    const receipt = error.answer?.receipts?.[0];
    if (receipt?.status !== "held") throw error;
    ask({
      title: "This may be a mistake",
      body: [face(receipt.picture), h("p", `${sentence(receipt.reason)}.`)],
      verb: "Enrol anyway",
      submit: () => enrolVisit(visit, { ...who, waive: [...(who.waive ?? []), receipt.hold] }),
    });
  }
}

/** "This is not them". It is done even if the daemon warns, so the warning offers to undo it. */
export async function disownVisit(visit) {
  const { id, name } = visit.person;
  const { warning } = await api("POST", `visits/${visit.visit}/disown`, { json: { person: id } });
  if (!warning) return toast(`That face will no longer be called ${isolated(name)}.`);
  ask({
    title: "Done, but this may be a mistake",
    body: [face(visit.snapshot), h("p", `${sentence(warning)}. Adding the face to them undoes it.`)],
    verb: "It is them: add it",
    submit: () => enrolVisit(visit, { person: id }),
  });
}

export function nameVisitor(visit, isNew) {
  async function choose(person) {
    await enrolVisit(visit, { person: person.id });
    dialog.close();
  }
  async function enrolByName() {
    const who = await whoIsCalled(input);
    if (!who) return false;
    await enrolVisit(visit, who.id ? { person: who.id } : who);
  }
  const { input, matches, search } = personPicker((name) => `Add to ${name}`, choose, isNew);
  const dialog = ask({
    title: isNew ? "Enrol this person" : "Who is this?",
    body: [face(visit.snapshot), field("Name", input), matches, isNew && h("p.muted", CONSENT)],
    verb: "Enrol",
    submit: isNew && enrolByName,
  });
  if (!isNew) search();
}
