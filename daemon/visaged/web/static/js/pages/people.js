// Everyone who is enrolled.

import { get, keepFresh, pictureUrl, queryOf } from "../api.js";
import { empty, face, h, heading, renew } from "../dom.js";
import { toast } from "../parts/dialogs.js";
import { dropZone } from "../parts/drop.js";
import { endedBadge, endedNotice } from "../parts/record.js";
import { enrolNewcomer } from "../parts/uploads.js";
import { ago, counted, notSeen, number, sentence } from "../words.js";

const PAGE = 60;

export async function peoplePage({ query, signal }) {
  const only = { group: query.group, ended: query.ended };
  const isNarrowed = Boolean(only.group || only.ended);
  const summary = h("span");
  const results = h("div.stack");
  const list = h("ul.faces");
  const covers = new Map(); // those that came with the first answer, by id
  const { keep_days } = await get("status", {}, signal);
  const input = h("input", { type: "search", placeholder: "Search names", "aria-label": "Search names", value: query.search });

  async function refresh(offset, thumbnails) {
    const search = input.value;
    const { people, total, ended } = await get("people", { ...only, search, offset, limit: PAGE, thumbnails }, signal);
    for (const { cover, thumbnail } of people) if (thumbnail) covers.set(cover, thumbnail);
    if (search !== input.value) return;
    summary.textContent = `${counted(total, "person", "people")} ${search || isNarrowed ? "found" : "enrolled"}`;
    input.hidden = !total && !search && document.activeElement !== input;
    const link = (to, label) => h("a.button", { href: `#/people${queryOf({ ...only, search, offset: to })}` }, label);
    renew(results,
      endedNotice(ended, only),
      total ? renew(list, people.map((each) => portrait(each, covers, keep_days))) : (search || !isNarrowed) && nobody(search),
      (total > PAGE || offset > 0) && h("nav.row.spread", { "aria-label": "More people" },
        h("span.muted", `${number(offset + 1)} to ${number(offset + people.length)} of ${number(total)}`),
        h("div.row",
          offset > 0 && link(Math.max(0, offset - PAGE), "Previous"),
          offset + PAGE < total && link(offset + PAGE, "Next"))));
  }

  input.oninput = () => {
    history.replaceState(null, "", `#/people${queryOf({ ...only, search: input.value })}`);
    query.offset = 0;
    refresh(0).catch((error) => signal.aborted || toast(sentence(error.message), "bad"));
  };
  await refresh(Number(query.offset ?? 0), true);
  keepFresh(() => refresh(Number(query.offset ?? 0)), signal);
  return [
    heading("People", summary, input),
    dropZone({
      title: "Add a person",
      hint: "Drop their photos or a clip here, or choose files.",
      signal,
      take: (files) => enrolNewcomer(files, ({ id }) => signal.aborted || (location.hash = `#/people/${id}`)),
    }),
    results,
  ];
}

function portrait({ id, name, external_id, ended, cover, last_seen, added }, covers, keepDays) {
  return h("li", h("a.card.portrait", { href: `#/people/${id}`, title: name },
    face(covers.get(cover) ?? pictureUrl(cover), "large"),
    h("h2.clipped", { dir: "auto" }, name),
    external_id && h("p.muted.clipped", { dir: "auto" }, external_id),
    ended && endedBadge(),
    h("p.muted.clipped", last_seen ? `Seen ${ago(last_seen.time)}` : notSeen(added, keepDays))));
}

function nobody(search) {
  if (search) return empty("search", "No name contains that", "Check the spelling, or search for a part of it.");
  return empty("people", "No one is enrolled yet",
    "One clear photo is enough to start. Best of all is the camera's own view: walk up to it, then enrol yourself from the visit.",
    h("a.button.admin", { href: "#/visits" }, "Enrol from a visit"));
}
