// A person's record: their external id, groups and end date; merging; and access requests.

import { api, pictureUrl, queryOf, request } from "../api.js";
import { face, field, h } from "../dom.js";
import { counted, isolated } from "../words.js";
import { action, ask, toast } from "./dialogs.js";
import { personPicker } from "./picker.js";

// A date with no time is parsed as UTC, so it is shown in UTC too.
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

const label = ({ name, external_id }) => isolated(name) + (external_id ? ` (${isolated(external_id)})` : "");

export const endedBadge = () => h("p.clipped", h("span.badge.notice", "Ended"));

/** Above the list of people: who is due for erasure, or what the list is narrowed to. */
export function endedNotice(count, { group, ended }) {
  const everyone = h("a", { href: "#/people" }, "Show everyone");
  if (ended) return h("p.note.notice", "Past their end date, and no longer named. Open each to forget them. ", everyone);
  if (group) return h("p.muted", `In the group ${isolated(group)}. `, everyone);
  return count > 0 && h("p.note.notice",
    `${counted(count, "person is", "people are")} past their end date, and due for erasure. `,
    h("a", { href: "#/people?ended=true" }, "List them"));
}

export function recordCard(person, reload) {
  const { external_id, groups, end_date, ended } = person;
  const entry = (term, value) => h("div", h("dt.muted", term), h("dd", value || "None"));
  const group = (name, place) => [place > 0 && ", ", h("a", { href: `#/people${queryOf({ group: name })}`, dir: "auto" }, name)];
  return h("div.card.padded.stack.tight",
    ended && h("p.note.notice", "Their end date has passed. They are no longer named, and are due for erasure."),
    h("dl.record",
      entry("External id", external_id),
      entry("Groups", groups.length > 0 && groups.map(group)),
      entry("End date", end_date && DAY.format(new Date(end_date)))),
    h("div.row",
      h("button.small.admin", { onclick: () => edit(person, reload) }, "Edit"),
      h("button.small.admin", { onclick: () => chooseSurvivor(person) }, "Merge"),
      h("button.small.admin", { onclick: action(() => download(person)) }, "Download their data")));
}

function edit(person, reload) {
  const text = (value, attributes) => h("input", { value, autocomplete: "off", dir: "auto", ...attributes });
  const inputs = {
    external_id: text(person.external_id, { maxlength: 100 }),
    groups: text(person.groups.join(", ")),
    end_date: text(person.end_date, { type: "date", max: "9999-12-31" }),
  };
  // Only what was changed here is sent, so that a page opened earlier undoes nothing.
  const changes = () => Object.fromEntries(Object.entries(inputs)
    .filter(([, input]) => input.value !== input.defaultValue)
    .map(([key, { value }]) => [key, key === "groups" ? [value] : value || null]));
  ask({
    title: `Edit ${isolated(person.name)}`,
    body: [
      field("External id, such as a staff number", inputs.external_id),
      field("Groups, with commas between", inputs.groups),
      field("End date", inputs.end_date),
      h("p.muted", "After that day they are no longer named, and are listed for erasure."),
    ],
    verb: "Save",
    submit: () => api("PATCH", `people/${person.id}`, { json: changes() }).then(reload),
  });
}

function chooseSurvivor(duplicate) {
  function choose(survivor) {
    dialog.close();
    confirmMerge(duplicate, survivor);
  }
  const { input, matches, search } = personPicker((name) => `Merge into ${name}`, choose, false, duplicate.id);
  const dialog = ask({ title: "Which record should stay?", body: [field("Name or external id", input), matches] });
  search();
}

function confirmMerge(duplicate, survivor) {
  const cover = duplicate.pictures.find(({ impostor }) => !impostor).id;
  ask({
    title: "Are these one person?",
    body: [
      h("div.row", face(pictureUrl(cover)), face(pictureUrl(survivor.cover))),
      h("p", `The pictures, groups and visits of ${label(duplicate)} go to ${label(survivor)}, whose name and end date stay. This cannot be undone.`),
    ],
    verb: "Merge",
    danger: true,
    async submit() {
      await api("POST", `people/${duplicate.id}/merge`, { json: { into: survivor.id } });
      toast("The two records are now one.");
      location.replace(`#/people/${survivor.id}`);
    },
  });
}

async function download({ id }) {
  const response = await request("POST", `people/${id}/access-request`);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `access-request-${id}.zip` }).click(); // no name, which the browser's history would keep
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  toast("Look through it before you hand it over.");
}
