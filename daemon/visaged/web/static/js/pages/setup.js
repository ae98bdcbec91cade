// From nothing to a first name, in four steps. Later, it is where cameras and alerts are changed.

import { api, get, keepFresh } from "../api.js";
import { empty, fill, h, heading } from "../dom.js";
import { action, ask, toast } from "../parts/dialogs.js";
import { dropZone } from "../parts/drop.js";
import { timeline } from "../parts/timeline.js";
import { enrolNewcomer } from "../parts/uploads.js";
import { cameraState, doubtStatesWhenLost } from "../parts/view.js";
import { editCamera, examine } from "../setup/camera-form.js";
import { findCameras } from "../setup/finder.js";
import { freeId } from "../setup/form.js";
import { editSink, SINK_TYPES, testSink } from "../setup/sink-form.js";
import { counted, sentence } from "../words.js";

const button = (label, onclick, kind = "") => h(`button.admin.${kind}`, { type: "button", onclick }, label);
const ids = (entries) => entries.map(({ id }) => id);

function step(title, ...content) {
  const mark = h("span.badge.good", { hidden: true }, "Done");
  const element = h("li.card.padded.stack.tight", h("div.row.spread", h("h2", title), mark), content);
  return { element, setDone: (done) => (mark.hidden = !done) };
}

export async function setupPage({ signal }) {
  const [cameraList, sinkList] = [h("ul.stored"), h("ul.stored")];
  const [failure, enrolled] = [h("p.note.bad"), h("p.muted")];
  const tested = h("p.muted", "Test a camera to see its picture, and what would help it to recognise people.");
  const report = h("div.stack.tight", { role: "status" });
  let setup, shown;
  let testing = new AbortController();
  signal.addEventListener("abort", () => testing.abort());

  const failed = (error) => signal.aborted || toast(sentence(error.message), "bad");
  const update = () => refresh().catch(failed);
  const cameraSaved = (id) => update().then(() => testCamera(id)).catch(failed);
  const sinkForm = (entry) => editSink({ entry, cameras: ids(setup.cameras), taken: ids(setup.sinks), done: update });

  const steps = {
    camera: step("Add a camera", cameraList, h("div.row",
      button("Find a camera", () => findCameras({ taken: () => ids(setup.cameras), done: cameraSaved }), "primary"),
      button("Type a stream address", () => editCamera({ id: freeId("", ids(setup.cameras), "camera"), done: cameraSaved })))),
    picture: step("See its picture", tested, report),
    person: step("Enrol someone", enrolled, dropZone({
      title: "Add a person",
      hint: "Drop their photos or a clip here, or choose files.",
      signal,
      take: (files) => enrolNewcomer(files, update),
    })),
    alert: step("Add an alert", sinkList, h("div.row", button("Add an alert", () => sinkForm()))),
  };

  async function testCamera(id) {
    testing.abort();
    testing = new AbortController();
    fill(tested, `Camera ${id}`);
    steps.picture.element.scrollIntoView({ block: "nearest" });
    await examine(report, { id }, testing.signal);
  }

  function row(kind, entry, { state, detail, test, change }) {
    const remove = () => ask({
      title: `Remove ${entry.id}?`,
      body: h("p", kind === "cameras" ? "Its address, login, zones and masks are erased. Its visits stay." : "Its address and secrets are erased."),
      verb: "Remove",
      danger: true,
      submit: () => api("DELETE", `setup/${kind}/${encodeURIComponent(entry.id)}`).then(update),
    });
    return h("li",
      h("div", h("div.row", h("h3", entry.id), entry.problem ? h("span.state.bad", "Not in use") : state), h("p.muted", detail)),
      h("div.row",
        !entry.problem && button("Test", action(test), "small"),
        entry.editable ? [button("Change", change, "small"), button("Remove", remove, "small.danger")] : h("span.badge", "From the settings")),
      entry.problem && h("p.note.bad", `${entry.problem}.`));
  }

  function cameraRow(entry, health) {
    return row("cameras", entry, {
      state: health && cameraState(health),
      detail: health?.reason ?? entry.address,
      test: () => testCamera(entry.id),
      change: () => editCamera({ entry, done: cameraSaved }),
    });
  }

  function sinkRow(entry) {
    return row("sinks", entry, {
      detail: [SINK_TYPES.get(entry.settings.type) ?? entry.settings.type, entry.address].filter(Boolean).join(" · "),
      test: () => testSink({ id: entry.id }).then(() => toast("The test was delivered.")),
      change: () => sinkForm(entry),
    });
  }

  async function refresh() {
    const [stored, cameras, { people }] = await Promise.all(["setup", "cameras", "status"].map((path) => get(path, {}, signal)));
    setup = stored;
    const health = new Map(cameras.map((each) => [each.id, each]));
    // Rows are rebuilt only when they differ, so that a button keeps its focus.
    const state = JSON.stringify([setup, cameras.map((each) => [cameraState(each).textContent, each.reason])]);
    if (state !== shown) {
      fill(cameraList, setup.cameras.map((entry) => cameraRow(entry, health.get(entry.id))));
      fill(sinkList, setup.sinks.map(sinkRow));
    }
    shown = state;
    fill(failure, setup.problem);
    fill(enrolled, people ? `${counted(people, "person", "people")} enrolled.` : "One clear photo will do. Or walk up to the camera, and enrol yourself from the visit.");
    steps.camera.setDone(cameras.length);
    steps.picture.setDone(cameras.some((each) => each.up));
    steps.person.setDone(people);
    steps.alert.setDone(setup.sinks.some((each) => !each.problem));
  }

  const whenEmpty = () => empty("clock", "No visits yet", "Once a camera is watching, whoever walks up to it appears here.");
  const [latest] = await Promise.all([timeline({ wanted: () => ({ limit: 3 }), whenEmpty, signal, days: false }), refresh()]);
  keepFresh(refresh, signal);
  doubtStatesWhenLost(cameraList, signal, () => (shown = null));
  return [
    heading("Setup", "Changes apply at once. The settings file is never rewritten."),
    failure,
    h("div.split",
      h("ol.steps.stack", Object.values(steps).map(({ element }) => element)),
      h("section.stack.tight", h("h2", "Latest visits"), latest.element)),
  ];
}
