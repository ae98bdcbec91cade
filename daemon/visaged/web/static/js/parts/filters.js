// The filters of the Visits page. Each reads `query`, and reports a change to `narrow`.

import { get, live } from "../api.js";
import { empty, field, fill, h } from "../dom.js";
import { isolated } from "../words.js";
import { personButton, suggest } from "./picker.js";

/** The Unix times of `from`, `from_time`, `to` and `to_time`. The last day or minute is included. */
export function period({ from, from_time, to, to_time }) {
  const end = new Date(`${to}T${to_time || "23:59"}`);
  return { since: new Date(`${from}T${from_time || "00:00"}`) / 1000 || null, until: end / 1000 + 60 || null };
}

/** A date, and a time that may be left out. A time alone is on the filter's other date, or else today. */
export function momentFilter(label, name, query, narrow) {
  const date = h("input", { type: "date", "aria-label": `${label} date`, value: query[name] });
  const time = h("input", { type: "time", "aria-label": `${label} time`, value: query[`${name}_time`] });
  const report = () => narrow({ [name]: date.value, [`${name}_time`]: time.value });
  date.onchange = () => {
    if (!date.value && !date.validity.badInput) time.value = "";
    report();
  };
  time.onchange = () => {
    if (time.value) date.value ||= query.from || query.to || new Date().toLocaleDateString("sv"); // as ISO 8601
    report();
  };
  return h("div.field.moment", { role: "group" }, h("span", label), date, time);
}

/** While what is typed means no one, or several, `onDoubt` gets what to show in place of visits; then null. */
export async function personFilter(query, narrow, onDoubt, signal) {
  const input = h("input", { type: "search", list: "names", placeholder: "Anyone", dir: "auto" });
  const names = h("datalist", { id: "names" });
  let name; // of the person who is chosen

  function choose(person) {
    name = person?.name;
    input.ariaInvalid = "false";
    onDoubt(null);
    if (person?.id !== (query.person || undefined)) narrow({ person: person?.id });
  }

  function pick(person) {
    input.value = person.name;
    choose(person);
  }

  suggest(input, (people) => {
    const typed = input.value.trim();
    fill(names, people.map((each) => h("option", { value: each.name })));
    const exact = people.filter((each) => each.name.toLowerCase() === typed.toLowerCase());
    const meant = exact.length ? exact : people;
    if (!typed || meant.length === 1) return choose(typed ? meant[0] : null);
    input.ariaInvalid = "true";
    onDoubt(meant.length
      ? empty("people", "Several people match", "Choose one, or type more of the name or an external id.",
        h("ul.matches", meant.map((each) => personButton(each, (called) => called, pick))))
      : empty("search", "No one has that name", `No one who is enrolled matches “${isolated(typed)}”.`));
  });

  /** The visits of someone who is forgotten can still be listed, under no name. */
  async function showName() {
    const { person } = query;
    if (!person) return;
    const now = await get(`people/${encodeURIComponent(person)}`, {}, signal).then((found) => found.name, (error) =>
      (error.status === 404 ? "Someone forgotten" : name));
    if (person === query.person && now !== name) input.value = name = now;
  }

  await showName();
  live.addEventListener("changed", () => {
    fill(names);
    showName();
  }, { signal });
  return field("Person", [input, names]);
}
