// One camera: its picture, its zones and masks, its health, and why faces are rejected.

import { get, keepFresh, live, queryOf } from "../api.js";
import { backLink, fill, h, heading } from "../dom.js";
import { regionEditor } from "../parts/regions.js";
import { cameraState, liveView } from "../parts/view.js";
import { FLAWS, moment, number, percent, sentence } from "../words.js";

export async function cameraPage({ id, signal }) {
  const state = h("span.row");
  const details = h("div.stack");

  async function refresh() {
    const camera = await get(`cameras/${id}`, {}, signal);
    fill(state, cameraState(camera), !live.isLost && `since ${moment(camera.since)}`);
    fill(details, health(camera), rejections(camera), sizes(camera));
    return camera;
  }

  const { overlay, panel } = regionEditor(await refresh(), signal);
  live.addEventListener("lost", () => fill(state, cameraState({}), "while the daemon cannot be reached"), { signal });
  keepFresh(refresh, signal, 2000);
  return [
    h("div",
      backLink("#/cameras", "Cameras"),
      heading(id, state, h("a.button", { href: `#/visits${queryOf({ camera: id })}` }, "Its visits"))),
    h("div.split", h("div.stack", h("div.stage", liveView(id, signal), overlay), panel), details),
  ];
}

const section = (title, ...content) => h("section.card.padded.stack.tight", h("h2", title), content);

function health({ reason, faults, substream_up, tightening, pace, lag, visits, not_seen, spoofs, counts, reconnects }) {
  const figure = (label, value = 0) => h("div", h("dt.muted", label), h("dd", value.toLocaleString()));
  return section("Health",
    reason && h("p.note.bad", `${sentence(reason)}.`),
    Object.values(faults).map((fault) => h("p.note.bad", `${sentence(fault)}.`)),
    substream_up === false && h("p.note.notice", "The substream is down, so more is being decoded."),
    tightening > 0 && h("p.note.notice", "Different people look unusually alike here, so names need closer matches. Less compression or more light would help."),
    pace > 1.05 && h("p.note.notice", `The machine is overloaded: frames are analysed ${number(pace)} times less often.`),
    h("dl.figures",
      figure("Named", visits.known),
      figure("Strangers", visits.stranger),
      figure("Unclear", visits.unclear),
      figure("No face seen", not_seen),
      figure("Spoofs", spoofs),
      figure("Delay", `${Math.round(1000 * lag)} ms`),
      figure("Frames lost", counts.shed_packets),
      figure("Reconnects", reconnects)),
    h("p.muted", `Since the daemon started, it has analysed ${number(counts.analysed ?? 0)} of ${number(counts.packets ?? 0)} frames.`));
}

function rejections({ rejected }) {
  const flaws = Object.entries(rejected).filter(([, count]) => count).sort(([, a], [, b]) => b - a);
  const total = flaws.reduce((sum, [, count]) => sum + count, 0);
  const line = ([flaw, count]) => {
    const [label, remedy] = FLAWS[flaw] ?? [flaw];
    return h("div",
      h("div.row.spread", label, h("span.muted", number(count))),
      h("div.bar", { style: { "--share": percent(count / total) } }),
      h("p.muted", remedy));
  };
  return section("Why faces are rejected",
    total ? flaws.map(line) : h("p.muted", "No face has been rejected. Poor views are counted here, with what to do about them."));
}

function sizes({ face_sizes, min_face }) {
  const most = Math.max(...face_sizes.map(({ count }) => count));
  const column = ({ up_to, count }) =>
    h(up_to && up_to <= min_face ? "div.notice" : "div",
      { title: number(count), style: { "--share": percent(count / most) } },
      up_to ?? "more");
  return section("Face sizes",
    most > 0 && h("div.histogram", face_sizes.map(column)),
    h("p.muted", `${most ? "In pixels, up to each number." : "No face has been seen yet."} A face needs at least ${min_face} pixels.`));
}
