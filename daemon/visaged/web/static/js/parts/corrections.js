// Putting visits right, with no change to the gallery.

import { api, get } from "../api.js";
import { face, field, h } from "../dom.js";
import { counted, isolated, moment } from "../words.js";
import { action, ask, toast } from "./dialogs.js";
import { personPicker } from "./picker.js";

const correct = (visit, person) => api("POST", `visits/${visit.visit}/correct`, { json: { person: person?.id ?? null } });

export function correctVisit(visit) {
  async function choose(person) {
    await correct(visit, person);
    toast(person ? `That visit is now named ${isolated(person.name)}.` : "That visit now has no name.");
    dialog.close();
  }
  const { input, matches, search } = personPicker((name) => `It was ${name}`, choose);
  const dialog = ask({
    title: "Who was this?",
    body: [
      h("div.receipt", face(visit.snapshot), h("p.muted", "This changes the one visit, and tells subscribers. It enrols nothing.")),
      field("Name", input),
      matches,
    ],
    also: visit.person && h("button.danger", { type: "button", onclick: action(() => choose(null)) }, "Withdraw the name"),
  });
  search();
}

/** Shows the held visits that look like a person, if there are any, to be given their name. */
export async function offerMatches(person) {
  const visits = await get(`people/${person.id}/matches`).catch(() => []);
  if (!visits.length) return;
  const boxes = visits.map((visit) => h("input", { type: "checkbox", checked: !visit.person }));
  const row = (visit, place) => h("li", h("label.row", boxes[place], face(visit.snapshot),
    h("span", `${moment(visit.started)} · ${visit.camera}`, visit.person?.name && `, now named ${isolated(visit.person.name)}`)));
  ask({
    title: `${counted(visits.length, "other visit looks", "other visits look")} like ${isolated(person.name)}`,
    body: h("ul.stack.offers", visits.map(row)),
    verb: "Name the ticked visits",
    async submit() {
      const ticked = visits.filter((_, place) => boxes[place].checked);
      for (const visit of ticked.reverse()) await correct(visit, person);
      toast(`${counted(ticked.length, "visit")} named ${isolated(person.name)}.`);
    },
  });
}
