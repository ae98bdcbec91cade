// Adding or changing a sink, and sending it a test.

import { api } from "../api.js";
import { field, fill, h, select } from "../dom.js";
import { action, ask } from "../parts/dialogs.js";
import { freeId, idInput, settingsForm } from "./form.js";

export const SINK_TYPES = new Map([["notify", "Phone, chat or e-mail"], ["mqtt", "MQTT and Home Assistant"], ["webhook", "Webhook"]]);

const headers = (text) => Object.fromEntries([text.split(/:\s*(.*)/s, 2).map((part) => part.trim()).concat("").slice(0, 2)]);
const OWN_FIELDS = {
  notify: [
    { key: "url", kind: "secret", label: "Address", example: "ntfys://ntfy.example.org/TOPIC", required: true,
      hint: "An Apprise address, such as ntfys://HOST/TOPIC, tgram://TOKEN/CHAT or mailtos://USER:PASSWORD@HOST." },
    { key: "picture", kind: "flag", label: "Send the picture too", usually: true },
  ],
  mqtt: [
    { key: "host", kind: "text", label: "Broker", example: "192.0.2.20", required: true },
    { key: "username", kind: "text", label: "User name" },
    { key: "password", kind: "secret", input: "password", label: "Password" },
    { key: "port", kind: "number", label: "Port", example: "1883, or 8883 with TLS", rare: true },
    { key: "tls", kind: "flag", label: "Use TLS", rare: true },
    { key: "prefix", kind: "text", label: "Prefix of its topics", example: "visaged", rare: true },
    { key: "picture", kind: "flag", label: "Send pictures too", rare: true },
  ],
  webhook: [
    { key: "url", kind: "secret", label: "Address", example: "https://hooks.example/visaged", required: true },
    { key: "secret", kind: "secret", input: "password", label: "Signing secret" },
    { key: "headers", kind: "secret", label: "Header", example: "Authorization: Bearer TOKEN", parse: headers, rare: true },
    { key: "picture", kind: "flag", label: "Send the face too", rare: true },
  ],
};
const EVENTS = [["identified", "Someone is named"], ["stranger", "A stranger"], ["spoof", "A photo is held up"], ["left", "A visit ends"], ["camera_down", "A camera fails"]];

const filters = (cameras) => [
  { key: "types", kind: "several", label: "Only when", options: EVENTS },
  { key: "cameras", kind: "several", label: "Only at", options: cameras.map((id) => [id, id]), rare: true },
  { key: "only_people", kind: "list", label: "Only these people", example: "Names, with commas between", rare: true },
  { key: "groups", kind: "list", label: "Only these groups", rare: true },
  { key: "hours", kind: "list", label: "Only in these hours", example: "22:00-06:00", rare: true },
  { key: "days", kind: "list", label: "Only on these days", example: "mon-fri", rare: true },
  { key: "unaccompanied", kind: "flag", label: "Leave out strangers who come with someone enrolled", rare: true },
  { key: "cooldown", kind: "number", label: "Seconds before the same person is announced again", example: "0", rare: true },
];

export const testSink = (draft) => api("POST", "setup/sinks/test", { json: draft });

/** With an `entry` it changes that sink. `cameras` and `taken` are the ids of the cameras and of the sinks. */
export function editSink({ entry, cameras, taken, done }) {
  const name = idInput(freeId("", taken, "alert"));
  const type = select("type", [...SINK_TYPES]);
  const fields = h("div");
  const verdict = h("p.note.good", { role: "status" });
  let form;

  function showFields() {
    form = settingsForm([...(OWN_FIELDS[entry ? entry.settings.type : type.value] ?? []), ...filters(cameras)], entry);
    fill(fields, form.element);
  }

  const settings = () => (entry ? form.changes() : { type: type.value, ...form.changes() });
  const test = action(async () => {
    fill(verdict);
    await testSink({ id: entry?.id, settings: settings() });
    fill(verdict, "The test was delivered.");
  });
  type.onchange = showFields;
  showFields();
  ask({
    title: entry ? `Change ${entry.id}` : "Add an alert",
    body: [
      !entry && h("div.stack.tight", field("Name", name), field("Send to", type)),
      fields,
      h("div", h("button", { type: "button", onclick: test }, "Test")),
      verdict,
    ],
    verb: entry ? "Save" : "Add",
    async submit() {
      if (entry) await api("PATCH", `setup/sinks/${entry.id}`, { json: { settings: settings() } });
      else await api("POST", "setup/sinks", { json: { id: name.value, settings: settings() } });
      done();
    },
  });
}
