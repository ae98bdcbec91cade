// The times when no one was watching, shown among the visits so that "no visit" does not mislead.

import { h } from "../dom.js";
import { counted, duration, moment, sentence } from "../words.js";

const MOST_UNFOLDED = 3;

/** Those between two visits. A camera that comes and goes would bury the visits, so many are folded. */
export function outageNotes(outages) {
  if (outages.length <= MOST_UNFOLDED) return h("div.outages", outages.map(note));
  return h("details.outages", h("summary.note.notice", counted(outages.length, "outage")), outages.map(note));
}

export const moreOutages = () =>
  h("p.outages.note.notice", "There were earlier outages too. Narrow the time to see them.");

function note({ camera, since, until, reason }) {
  if (!camera) {
    return h("p.note.notice", h("strong", "The daemon was stopped"),
      ` for some or all of the time from ${moment(since)} to ${moment(until)}.`);
  }
  return h(`p.note.${until ? "notice" : "bad"}`,
    h("strong", `${camera} ${until ? "was" : "is"} down`),
    until ? ` for ${duration(until - since)}, from ${moment(since)} to ${moment(until)}.` : ` since ${moment(since)}.`,
    reason && ` ${sentence(reason)}.`);
}
