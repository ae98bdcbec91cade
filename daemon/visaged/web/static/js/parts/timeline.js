// Visits, kept up to date, and what can be done from one.

import { get, keepFresh } from "../api.js";
import { arrange, face, h } from "../dom.js";
import { clock, day, duration, isolated, moment } from "../words.js";
import { correctVisit } from "./corrections.js";
import { action, ask } from "./dialogs.js";
import { sceneButton, whyAbsent } from "./evidence.js";
import { disownVisit, enrolVisit, nameVisitor } from "./naming.js";
import { moreOutages, outageNotes } from "./outages.js";

/** `wanted` gives the query of /api/visits, `whenEmpty` what to show for none; `onPage` gets each answer. */
export async function timeline({ wanted, whenEmpty, signal, days = true, onPage }) {
  const element = h("div.timeline");
  let shown = new Map();
  let latest = 0;

  async function refresh() {
    const asked = ++latest;
    const page = await get("visits", wanted(), signal);
    if (asked !== latest) return;
    const nodes = new Map();
    const keep = (key, build) => nodes.has(key) || nodes.set(key, shown.get(key) ?? build());
    const today = new Date().toDateString(); // times are worded anew after midnight
    const keepDay = (time) => days && keep(day(time), () => h("h2", day(time)));
    let outages = page.outages;
    function keepOutagesSince(time) {
      const ended = outages.filter(({ until }) => (until ?? Infinity) > time);
      outages = outages.slice(ended.length);
      if (ended.length) keep(today + JSON.stringify(ended), () => outageNotes(ended));
    }
    // The journal lists them as they were announced, which may be long after they began.
    for (const visit of page.visits.toSorted((a, b) => b.started - a.started)) {
      keepOutagesSince(visit.started);
      keepDay(visit.started);
      keep(today + JSON.stringify(visit), () => card(visit, days));
    }
    keepOutagesSince(-Infinity);
    if (page.more_outages) keep("more outages", moreOutages);
    const focused = element.querySelector(".visit:focus-within");
    arrange(element, page.visits.length ? [...nodes.values()] : [...nodes.values(), nothing()]);
    if (focused && !focused.isConnected) {
      element.querySelector(`[data-visit="${focused.dataset.visit}"] :is(a, button)`)?.focus({ preventScroll: true });
    }
    shown = nodes;
    onPage?.(page);
  }

  function nothing() {
    const fresh = whenEmpty();
    return fresh.isEqualNode(element.lastChild) ? element.lastChild : fresh;
  }

  await refresh();
  keepFresh(refresh, signal);
  return { element, refresh };
}

function card(visit, underItsDay) {
  const length = visit.open ? h("span.badge.good.here", "Here now") : h("span.muted", duration(visit.time - visit.started));
  return h(`article.card.visit.${visit.face_seen ? "" : "faceless"}`, { "data-visit": visit.visit },
    face(visit.snapshot && `${visit.snapshot}?${visit.time}`), // the best face changes as the visit goes on
    h("div.about",
      h("header", title(visit), length),
      h("p.muted.when", `${(underItsDay ? clock : moment)(visit.started)} · ${visit.camera}`),
      visit.spoof && h("p.muted.clipped", resemblance(visit.resembles)),
      whyAbsent(visit)),
    sceneButton(visit),
    visit.live !== false && h("div.row.actions.admin",
      visit.snapshot && visit.face_seen && enrolActions(visit),
      (visit.person || !visit.open) && button(visit.person ? "Change" : "Name it", () => correctVisit(visit))));
}

function resemblance(person) {
  if (!person) return "Resembles no one enrolled";
  if (!person.name) return "Resembles someone forgotten";
  return ["Resembles ", h("a", { href: `#/people/${person.id}`, dir: "auto" }, person.name)];
}

function title({ person, outcome, open, spoof, live, face_seen }) {
  if (person?.name) {
    return h("h3.clipped", h("a", { href: `#/people/${person.id}`, dir: "auto" }, person.name));
  }
  if (spoof) return h("h3.bad", { title: "A photo or a screen was shown" }, "Spoof");
  if (live === false) return h("h3", "Photo or screen");
  if (!open && !face_seen) return h("h3.notice", "No face seen");
  if (person) return h("h3", "Forgotten");
  return outcome === "stranger" ? h("h3.notice", "Stranger") : h("h3", open ? "Looking…" : "Unclear");
}

const button = (label, work) => h("button.small", { onclick: action(work) }, label);

function enrolActions(visit) {
  if (!visit.person) {
    return [
      button("Enrol this person", () => nameVisitor(visit, true)),
      button("Add to a person", () => nameVisitor(visit, false)),
    ];
  }
  return [
    button("Add to this person", () => confirmName(visit)),
    button("Not them", () => disown(visit)),
  ];
}

/** It asks first, since a new visit may have moved another card under the pointer. */
function confirmName(visit) {
  ask({
    title: `Add this face to ${isolated(visit.person.name)}?`,
    body: [face(visit.snapshot), h("p", "The camera's own view helps it to name them sooner.")],
    verb: "Add",
    submit: () => enrolVisit(visit, { person: visit.person.id }),
  });
}

function disown({ visit, person, snapshot }) {
  const name = isolated(person.name);
  ask({
    title: `This is not ${name}?`,
    body: [
      face(snapshot),
      h("p", `The visit loses the name. Its face is kept beside the pictures of ${name}, so that it does not take it again.`),
    ],
    verb: "This is not them",
    submit: () => disownVisit({ visit, person, snapshot }),
  });
}
