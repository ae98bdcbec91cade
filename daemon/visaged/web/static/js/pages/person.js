// One person: their pictures and their latest visits.

import { api, get, pictureUrl, queryOf } from "../api.js";
import { backLink, empty, face, field, h, heading, icon } from "../dom.js";
import { ask, nameInput, toast } from "../parts/dialogs.js";
import { dropZone } from "../parts/drop.js";
import { followPerson } from "../parts/following.js";
import { recordCard } from "../parts/record.js";
import { timeline } from "../parts/timeline.js";
import { enrolFiles } from "../parts/uploads.js";
import { ago, counted, day, isolated, notSeen } from "../words.js";

export async function personPage({ id, signal, reload }) {
  const [person, { keep_days }] = await Promise.all([get(`people/${id}`, {}, signal), get("status", {}, signal)]);
  const whenEmpty = () => empty("clock", notSeen(person.pictures[0].added, keep_days), "Their visits will appear here.");
  const visits = await timeline({ wanted: () => ({ person: id, limit: 5 }), whenEmpty, signal, days: false });
  const own = person.pictures.filter(({ impostor, learned }) => !impostor && !learned);
  const learned = person.pictures.filter((each) => each.learned);
  const others = person.pictures.filter(({ impostor }) => impostor);
  const seen = h("span");
  const onSeen = ({ last_seen }) => (seen.textContent = last_seen && ` · seen ${ago(last_seen.time)} on ${last_seen.camera}`);
  onSeen(person);
  followPerson(person, { signal, reload, onSeen });
  const gallery = (pictures, removable) => h("ul.faces", pictures.map((each) => portrait(each, removable, learned, reload)));
  return [
    h("div",
      backLink("#/people", "People"),
      heading(person.name, [counted(own.length, "picture"), seen],
        h("button.admin", { onclick: () => rename(person, reload) }, "Rename"),
        h("button.danger.admin", { onclick: () => forget(person) }, "Forget"))),
    h("div.split",
      h("section.stack",
        recordCard(person, reload),
        dropZone({
          title: "Add pictures",
          hint: "Other days and other light help most.",
          signal,
          take: (files) => enrolFiles(person, files, reload),
        }),
        gallery(own, own.length > 1),
        learned.length > 0 && [
          h("div",
            h("div.row.spread",
              h("h2", "Learned"),
              h("button.small.admin", { onclick: () => removeLearned(person, learned, reload) }, "Remove all")),
            h("p.muted", "Kept from visits that were surely theirs. Old ones give way to new.")),
          gallery(learned, true),
        ],
        others.length > 0 && [
          h("div", h("h2", "Not them"), h("p.muted", "These faces are never given this name.")),
          gallery(others, true),
        ]),
      h("section.stack.tight",
        h("div.row.spread", h("h2", "Latest visits"), h("a", { href: `#/visits${queryOf({ person: id })}` }, "See all")),
        visits.element)),
  ];
}

function portrait({ id, source, added, impostor, learned, camera }, removable, allLearned, reload) {
  const vouched = impostor || learned ? 0 : allLearned.filter((each) => each.id > id).length;
  const origin = camera || source;
  const remove = () => ask({
    title: "Remove this picture?",
    body: [
      face(pictureUrl(id)),
      vouched > 0 && h("p", `That also removes ${counted(vouched, "learned picture")} that it vouched for.`),
    ],
    verb: "Remove",
    danger: true,
    submit: () => api("DELETE", `pictures/${id}`).then(reload),
  });
  return h("li.card.portrait",
    face(pictureUrl(id), "large"),
    h("p.muted.clipped", { title: origin }, `${day(added)} · ${origin}`),
    removable && h("button.square.admin", { "aria-label": `Remove picture ${id}`, onclick: remove }, icon("cross")));
}

function removeLearned({ id }, learned, reload) {
  ask({
    title: `Remove ${counted(learned.length, "learned picture")}?`,
    body: h("p", "The pictures that were enrolled stay."),
    verb: "Remove",
    danger: true,
    submit: () => api("DELETE", `people/${id}/learned`).then(reload),
  });
}

function rename({ id, name }, reload) {
  const input = nameInput({ value: name });
  ask({
    title: "Rename",
    body: [field("Name", input), h("p.muted", "Past visits take the new name too.")],
    verb: "Rename",
    submit: () => api("PATCH", `people/${id}`, { json: { name: input.value } }).then(reload),
  });
  input.select();
}

function forget({ id, name }) {
  ask({
    title: `Forget ${isolated(name)}?`,
    body: h("p", "Their name, their pictures and the faces of their visits are erased for good."),
    verb: "Forget",
    danger: true,
    async submit() {
      await api("DELETE", `people/${id}`);
      toast("They are forgotten.");
      location.replace("#/people");
    },
  });
}
