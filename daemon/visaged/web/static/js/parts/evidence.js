// A visit's scene and clip, why it has none, and the switch that keeps them.

import { api, get } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { counted, moment, number } from "../words.js";
import { action, ask, toast } from "./dialogs.js";

const ABSENCES = {
  forgotten: "Erased when someone in it was forgotten.",
  expired: "Its pictures have expired.",
  no_room: "Its pictures made room for newer ones.",
  not_kept: "Its pictures were not kept, and the daemon has restarted.",
  no_view: "No picture was good enough.",
};

export const whyAbsent = (visit) => visit.absent && h("p.muted.absent", ABSENCES[visit.absent]);

export function sceneButton(visit) {
  if (!visit.scene && !visit.clip) return null;
  const label = visit.clip ? "Play the clip" : "Show the scene";
  return h("button.scene", { "aria-label": label, title: label, onclick: () => showEvidence(visit) },
    visit.scene && h("img", { src: `${visit.scene}?${visit.time}`, alt: "", loading: "lazy" }),
    visit.clip && icon("play"));
}

function showEvidence({ scene, clip, camera, started, time }) {
  const note = h("p.note.notice");
  const dialog = ask({
    title: `${camera} · ${moment(started)}`,
    body: [
      h("div.evidences",
        clip && player(clip, note),
        scene && h("img.evidence", { src: `${scene}?${time}`, alt: "The scene, with the person outlined" })),
      note,
    ],
    also: clip && h("a.button", { href: clip, download: "" }, "Download the clip"),
  });
  dialog.classList.add("wide");
}

function player(clip, note) {
  function cannotPlay() {
    video.remove();
    note.textContent = "This browser cannot play the camera's codec. Download the clip, and open it in a video player.";
  }
  const video = h("video.evidence", {
    src: clip, controls: true, autoplay: true, playsinline: true,
    onerror: cannotPlay,
    onloadedmetadata: () => video.videoWidth || cannotPlay(),
  });
  video.muted = true; // or it would not start by itself
  return video;
}

/** The switch, and the question that is shown until someone has answered it. */
export async function keepingControls(signal, onChange) {
  let keeping = await get("keeping", {}, signal);
  const question = h("div.admin");
  const toggle = h("input", { type: "checkbox", role: "switch" });

  function show() {
    toggle.checked = keeping.keep;
    question.hidden = keeping.decided;
    fill(question, !keeping.decided && h("section.card.stack.question",
      h("h2", "Keep pictures and clips of visits?"),
      h("p", "They are now held in memory only, with no clips, and a restart erases them. ", terms(keeping)),
      h("div.row",
        h("button.primary", { onclick: action(() => choose(true)) }, "Keep them"),
        h("button", { onclick: action(() => choose(false)) }, "Do not keep them"))));
  }

  async function choose(keep) {
    const wasOn = keeping.keep;
    try {
      keeping = await api("PUT", "keeping", { json: { keep } });
    } finally {
      show();
    }
    if (keep) toast(terms(keeping));
    else if (wasOn) toast("Nothing more is saved. What was kept stays until it expires.");
    await onChange();
  }

  toggle.onchange = action(() => choose(toggle.checked));
  show();
  return { question, toggle: h("label.switch.admin", toggle, "Keep pictures and clips") };
}

const terms = ({ hours, visits, max_mb }) =>
  `Keeping saves them on the daemon's disk, strangers' too, for ${counted(hours, "hour")}`
  + ` and up to ${counted(visits, "visit")} or ${number(max_mb)} MB.`;
