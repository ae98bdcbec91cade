// The timeline of visits. Its filters live in the address, so that a view can be bookmarked.

import { get, queryOf } from "../api.js";
import { empty, field, fill, h, heading, select } from "../dom.js";
import { toast } from "../parts/dialogs.js";
import { keepingControls } from "../parts/evidence.js";
import { momentFilter, period, personFilter } from "../parts/filters.js";
import { timeline } from "../parts/timeline.js";
import { counted, sentence } from "../words.js";

const PAGE = 48;
const OUTCOMES = [["", "Everyone"], ["known", "Named"], ["stranger", "Strangers"], ["unclear", "Unclear"]];

export async function visitsPage({ query, signal }) {
  const status = await get("status", {}, signal);
  const pager = h("nav.row.spread", { "aria-label": "Older and newer visits" });
  const results = h("div.stack");
  const link = (after, label) => h("a.button", { href: `#/visits${queryOf({ ...query, after })}` }, label);

  function wanted() {
    const { person, camera, outcome, after } = query;
    return { person, camera, outcome, after, ...period(query), limit: PAGE, outages: true };
  }

  function whenEmpty() {
    const kept = `Visits are kept for ${counted(status.keep_days, "day")}.`;
    const { since, until } = period(query);
    const advice = since && until && since >= until ? "“To” is earlier than “From”." : `Try fewer filters. ${kept}`;
    return Object.values(query).some(Boolean)
      ? empty("search", "No visit matches", advice, h("a.button", { href: "#/visits" }, "Show all visits"))
      : empty("clock", "No visits",
        `When someone comes near a camera, the visit appears here at once, and you can enrol their face from it. ${kept}`,
        h("a.button", { href: "#/cameras" }, "See the cameras"));
  }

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

  const showResults = (doubt) => fill(results, doubt ?? [visits.element, pager]);
  const [visits, keeping, person] = await Promise.all([
    timeline({ wanted, whenEmpty, onPage, signal }),
    keepingControls(signal, () => visits.refresh()),
    personFilter(query, narrow, showResults, signal),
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
      momentFilter("From", "from", query, narrow),
      momentFilter("To", "to", query, narrow),
      person),
    showResults(),
  ];
}
