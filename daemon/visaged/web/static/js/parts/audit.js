// The audit log. Its filters live in the address, so that a view can be bookmarked.

import { get, keepFresh, queryOf } from "../api.js";
import { empty, field, fill, h, select } from "../dom.js";
import { clock, counted, isolated, moment, number, sentence } from "../words.js";
import { ask, toast } from "./dialogs.js";
import { personPicker } from "./picker.js";

const SHOWN = 3; // of an entry's people
const ACTIONS = {
  enrol: "Enrol", change: "Change", erase: "Erase", export: "Export",
  view: "View", check: "Check", sign_in: "Sign in", sign_out: "Sign out",
};
const OUTCOMES = { done: "Done", refused: "Refused", failed: "Failed" };
const WAYS = { console: "Console", api: "API", link: "Signed link", command: "Command line" };

const seconds = (localTime) => new Date(localTime).getTime() / 1000 || null;

export async function auditLog(query, signal) {
  const summary = h("p.muted");
  const results = h("div.stack");
  const whom = h("button.whom", { "aria-label": "Person", onclick: choosePerson });
  const link = (after, label) => h("a.button", { href: `#/access${queryOf({ ...query, after })}` }, label);
  let latest = 0;
  let shown;

  async function refresh() {
    const asked = ++latest;
    const { person, actor, action, outcome, after, from, to } = query;
    const page = await get("audit", { person, actor, action, outcome, after, since: seconds(from), until: seconds(to) }, signal);
    const about = person && await get(`people/${encodeURIComponent(person)}`, {}, signal).catch(() => null);
    const state = JSON.stringify([query, page]);
    if (asked !== latest || state === shown) return;
    shown = state;
    fill(whom, h("span.clipped", { dir: "auto" }, person ? about?.name ?? "Someone forgotten" : "Anyone"));
    summary.textContent = `Newest first. Entries are kept for ${counted(page.keep_days, "day")}.`;
    fill(results,
      page.failure && h("p.note.bad", `The latest entries could not be written: ${page.failure}.`),
      page.entries.length ? h("ul.card.rows.entries", page.entries.map(row)) : empty("search", "No entry matches", "Try fewer filters."),
      (after || page.next) && h("nav.row.spread", { "aria-label": "Older and newer entries" },
        after ? link(null, "Newest") : h("span"), page.next && link(page.next, "Older")));
  }

  function narrow(change) {
    Object.assign(query, change, { after: null });
    history.replaceState(null, "", `#/access${queryOf(query)}`);
    refresh().catch((error) => signal.aborted || toast(sentence(error.message), "bad"));
  }

  function choosePerson() {
    const choose = (person) => {
      dialog.close();
      narrow({ person: person?.id });
    };
    const { input, matches, search } = personPicker((name) => name, choose);
    const dialog = ask({
      title: "Entries about whom?",
      body: [field("Name", input), matches, h("div", h("button", { type: "button", onclick: () => choose(null) }, "Anyone"))],
    });
    search();
  }

  const filter = (label, control) => {
    control.value = query[control.name] ?? "";
    control.onchange = () => narrow({ [control.name]: control.value.trim() });
    return field(label, control);
  };
  await refresh();
  keepFresh(refresh, signal);
  return h("section.stack.tight",
    h("div", h("h2", "Audit log"), summary),
    h("search.filters.audit",
      filter("Action", select("action", [["", "All actions"], ...Object.entries(ACTIONS)])),
      filter("Outcome", select("outcome", [["", "All outcomes"], ...Object.entries(OUTCOMES)])),
      filter("By", h("input", { type: "search", name: "actor", placeholder: "Token or user" })),
      field("About", whom),
      filter("From", h("input", { type: "datetime-local", name: "from" })),
      filter("To", h("input", { type: "datetime-local", name: "to" }))),
    results);
}

function row(entry) {
  const { time, last, count, actor, sudo_user, via, address, operation, outcome, status } = entry;
  const who = sudo_user ? `${isolated(sudo_user)} as ${actor}` : actor ?? "No token";
  return h("li",
    h("div.when", h("p", moment(time)), count > 1 && h("p.muted", `${number(count)} times, until ${clock(last)}`)),
    h("div", h("p.clipped", { dir: "auto", title: who }, who), h("p.muted.clipped", WAYS[via], address && ` · ${address}`)),
    h("div.what",
      h("p.row", h("strong", sentence(operation.replaceAll("_", " "))),
        outcome !== "done" && h(`span.badge.${outcome === "refused" ? "notice" : "bad"}`, { title: `Status ${status}` }, OUTCOMES[outcome])),
      h("p.muted", subjects(entry).flatMap((each, place) => (place ? [", ", each] : [each])))));
}

function subjects({ people, people_total, things, things_total }) {
  const person = ({ id, name }) => (name ? h("a", { href: `#/people/${id}` }, isolated(name)) : "Someone forgotten");
  // The ids of visits and pictures would tell a reader nothing.
  const isNumbered = ({ kind }) => kind === "visit" || kind === "picture";
  const named = things.filter((thing) => !isNumbered(thing)).slice(0, SHOWN);
  const rest = things_total - named.length;
  return [
    ...people.slice(0, SHOWN).map(person),
    people_total > SHOWN && counted(people_total - SHOWN, "other person", "other people"),
    ...named.map(({ kind, id }) => `${kind} ${isolated(id)}`),
    rest > 0 && counted(rest, `${named.length ? "other " : ""}${things.at(-1).kind}`),
  ].filter(Boolean);
}
