// The timeline of visits. Its filters live in the address, so that a view can be bookmarked.

import { get, queryOf } from "../api.js";
import { empty, field, fill, h, heading, select } from "../dom.js";
import { toast } from "../parts/dialogs.js";
import { keepingControls } from "../parts/evidence.js";
import { suggest } from "../parts/picker.js";
import { timeline } from "../parts/timeline.js";
import { sentence } from "../words.js";

const PAGE = 48;
const OUTCOMES = [["", "Everyone"], ["known", "Named"], ["stranger", "Strangers"], ["unclear", "Unclear"]];

/** Local midnight at the start of a date such as "2025-03-01", or of a later one. */
function midnight(date, daysLater = 0) {
  const time = new Date(`${date}T00:00`);
  return time.setDate(time.getDate() + daysLater) / 1000 || null;
}

export async function visitsPage({ query, signal }) {
  const pager = h("nav.row.spread", { "aria-label": "Older and newer visits" });
  const link = (after, label) => h("a.button", { href: `#/visits${queryOf({ ...query, after })}` }, label);

  function wanted() {
    const { person, camera, outcome, after, from, to } = query;
    return { person, camera, outcome, after, since: midnight(from), until: midnight(to, 1), limit: PAGE };
  }

  const whenEmpty = () => Object.values(query).some(Boolean)
    ? empty("search", "No visit matches", "Try fewer filters.", h("a.button", { href: "#/visits" }, "Show all visits"))
    : empty("clock", "No visits yet",
      "When someone comes near a camera, the visit appears here at once, and you can enrol their face from it.",
      h("a.button", { href: "#/cameras" }, "See the cameras"));

  let next;
  function onPage(page) {
    if (next === page.next && pager.childElementCount) return;
    next = page.next;
    fill(pager, query.after ? link(null, "Newest") : h("span"), next && link(next, "Older"));
  }

  function narrow(change) {
    Object.assign(query, change, { after: null });
    history.replaceState(null, "", `#/visits${queryOf(query)}`);
    fill(pager);
    visits.refresh().catch((error) => toast(sentence(error.message), "bad"));
  }

  const [visits, keeping, status, person] = await Promise.all([
    timeline({ wanted, whenEmpty, onPage, signal }),
    keepingControls(signal, () => visits.refresh()),
    get("status", {}, signal),
    query.person && get(`people/${encodeURIComponent(query.person)}`, {}, signal),
  ]);
  const cameras = [...new Set([...status.cameras, query.camera].filter(Boolean))];
  const filter = (label, control) => {
    control.value = query[control.name] ?? "";
    control.onchange = () => narrow({ [control.name]: control.value });
    return field(label, control);
  };
  return [
    heading("Visits", "Newest first, as they happen.", keeping.toggle),
    keeping.question,
    h("search.filters",
      filter("Show", select("outcome", OUTCOMES)),
      filter("Camera", select("camera", [["", "All cameras"], ...cameras.map((id) => [id, id])])),
      filter("From", h("input", { type: "date", name: "from" })),
      filter("To", h("input", { type: "date", name: "to" })),
      personFilter(person, (id) => id !== (query.person ?? "") && narrow({ person: id }))),
    visits.element,
    pager,
  ];
}

/** Takes effect once what is typed can mean only one person. */
function personFilter(person, choose) {
  const input = h("input", { type: "search", list: "names", placeholder: "Anyone", value: person?.name });
  const names = h("datalist", { id: "names" });
  const search = suggest(input, (people) => {
    fill(names, people.map(({ name }) => h("option", { value: name })));
    const exact = people.find(({ name }) => name.toLowerCase() === input.value.trim().toLowerCase());
    const id = input.value.trim() ? (exact ?? (people.length === 1 ? people[0] : {})).id : "";
    input.ariaInvalid = String(id === undefined);
    if (id !== undefined) choose(id);
  });
  input.addEventListener("focus", search, { once: true });
  return field("Person", [input, names]);
}
