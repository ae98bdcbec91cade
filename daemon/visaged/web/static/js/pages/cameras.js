// Every camera at once, beside the latest visits.

import { get, keepFresh } from "../api.js";
import { arrange, empty, fill, h, heading } from "../dom.js";
import { timeline } from "../parts/timeline.js";
import { cameraState, doubtStatesWhenLost, liveView } from "../parts/view.js";
import { counted, sentence } from "../words.js";

export async function camerasPage({ signal }) {
  const summary = h("span");
  const notes = h("div.stack.tight");
  const wall = h("div.wall");
  const tiles = new Map();
  const nothing = empty("camera", "No camera yet",
    "Four steps lead from here to a first name: a camera, its picture, a person and an alert.",
    h("a.button.admin", { href: "#/setup" }, "Start setting up"));

  function tile(camera) {
    if (!tiles.has(camera.id)) {
      const link = { href: `#/cameras/${camera.id}` };
      tiles.set(camera.id, h("a.card.tile", link, liveView(camera.id, signal), h("footer")));
    }
    const visits = Object.values(camera.visits).reduce((sum, count) => sum + count, 0);
    const remark = camera.reason ? sentence(camera.reason) : counted(visits, "visit");
    fill(tiles.get(camera.id).lastChild, h("h2", camera.id), cameraState(camera), h(`span.muted.${camera.reason ? "reason" : "clipped"}`, remark));
    return tiles.get(camera.id);
  }

  async function refresh() {
    const [cameras, status] = await Promise.all([get("cameras", {}, signal), get("status", {}, signal)]);
    const up = cameras.filter((camera) => camera.up).length;
    const camerasUp = cameras.length ? `${up} of ${counted(cameras.length, "camera")} up · ` : "";
    summary.textContent = `${camerasUp}${counted(status.people, "person", "people")} enrolled`;
    const warnings = [...status.faults, ...Object.values(status.missing_models)];
    fill(notes, warnings.map((warning) => h("p.note.notice", `${sentence(warning)}.`)));
    notes.hidden = !warnings.length;
    arrange(wall, cameras.length ? cameras.map(tile) : [nothing]);
  }

  doubtStatesWhenLost(wall, signal, () => {
    summary.textContent = "The daemon cannot be reached, so the cameras may not be watched.";
  });

  const whenEmpty = () => empty("clock", "No recent visits", "Walk up to a camera, and you will appear here.");
  const [latest] = await Promise.all([
    timeline({ wanted: () => ({ limit: 5 }), whenEmpty, signal, days: false }),
    refresh(),
  ]);
  keepFresh(refresh, signal, 5000);
  return [
    heading("Cameras", summary),
    notes,
    h("div.split",
      wall,
      h("section.stack.tight",
        h("div.row.spread", h("h2", "Latest visits"), h("a", { href: "#/visits" }, "See all")),
        latest.element)),
  ];
}
