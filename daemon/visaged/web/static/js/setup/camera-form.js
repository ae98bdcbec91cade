// Adding or changing a camera, and testing it as `doctor` does.

import { api } from "../api.js";
import { field, fill, h } from "../dom.js";
import { sentence } from "../words.js";
import { action, ask } from "../parts/dialogs.js";
import { idInput, settingsForm } from "./form.js";

const FIELDS = [
  { key: "url", kind: "secret", label: "Stream address", example: "rtsp://192.0.2.10:554/stream1", required: true },
  { key: "substream", kind: "secret", label: "Substream address", hint: "Optional. A small second stream makes an idle camera cheaper." },
  { key: "username", kind: "text", label: "User name" },
  { key: "password", kind: "secret", input: "password", label: "Password" },
  { key: "rotate", kind: "number", label: "Degrees to turn it clockwise", example: "0", rare: true },
  { key: "aspect", kind: "text", label: "True proportions, if the picture is squeezed", example: "16:9", rare: true },
  { key: "transport", kind: "choice", label: "RTSP transport", options: [[null, "TCP"], ["udp", "UDP"]], rare: true },
];

/** With an `entry` it changes that camera. Otherwise it adds one, from `id` and `prefilled`. */
export function editCamera({ entry, id, prefilled, done }) {
  const name = idInput(id);
  const form = settingsForm(FIELDS, entry, prefilled);
  const report = h("div.stack.tight", { role: "status" });
  const test = action(async () => {
    await examine(report, { id: entry?.id, settings: form.changes() }, closed.signal);
    report.scrollIntoView({ block: "nearest" });
  });
  const closed = new AbortController();
  ask({
    title: entry ? `Change ${entry.id}` : "Add a camera",
    body: [!entry && field("Name", name), form.element, h("div", h("button", { type: "button", onclick: test }, "Test")), report],
    verb: entry ? "Save" : "Add",
    async submit() {
      const settings = form.changes();
      if (entry) await api("PATCH", `setup/cameras/${entry.id}`, { json: { settings } });
      else await api("POST", "setup/cameras", { json: { id: name.value, settings } });
      done(entry?.id ?? name.value);
    },
  }).addEventListener("close", () => closed.abort());
}

/** Fills `report` with the camera's picture and the advice, and says whether it works. */
export async function examine(report, draft, signal) {
  fill(report, h("progress", { "aria-label": "Testing" }), h("p.muted", "Watching for a few seconds. Walk past the camera now."));
  try {
    const { ok, summary, advice, picture } = await api("POST", "setup/cameras/test", { json: draft, signal });
    fill(report,
      picture && h("img.evidence", { src: picture, alt: "What the camera saw" }),
      h(ok ? "p.note.good" : "p.note.bad", ok ? `It works: ${summary}.` : summary),
      advice.map((each) => h("p.note.notice", `${sentence(each)}.`)));
    return ok;
  } catch (error) {
    fill(report);
    if (!signal.aborted) throw error;
    return false;
  }
}
