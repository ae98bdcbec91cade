// Finding an enrolled person by typing part of their name.

import { get, pictureUrl } from "../api.js";
import { face, fill, h } from "../dom.js";
import { isolated } from "../words.js";
import { action, nameInput } from "./dialogs.js";

/** Calls `found` with the people whose names contain what `input` holds, whenever that changes. */
export function suggest(input, found) {
  async function search() {
    const typed = input.value;
    const { people } = await get("people", { search: typed, limit: 5 }).catch(() => ({ people: [] }));
    if (typed === input.value) found(people);
  }
  input.addEventListener("input", search);
  return search;
}

/** `label` words the button, given their name. */
export const personButton = (person, label, choose) => h("li",
  h("button.quiet", { type: "button", onclick: action(() => choose(person)) },
    face(pictureUrl(person.cover), "small"),
    h("span.clipped", label(isolated(person.name))),
    person.external_id && h("span.muted.clipped", person.external_id)));

/** Each match is a button, worded by `label`. With `mayBeNew`, what is typed need match no one. `except` is an id to leave out. */
export function personPicker(label, choose, mayBeNew = false, except = null) {
  const input = nameInput({ required: mayBeNew });
  const matches = h("ul.matches");
  const match = (person) => personButton(person, label, choose);
  const search = suggest(input, (people) =>
    fill(matches, people.filter(({ id }) => id !== except).map(match), !mayBeNew && !people.length && h("li.muted", "No one was found.")));
  return { input, matches, search };
}
