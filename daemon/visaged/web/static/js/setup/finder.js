// Finding a camera by ONVIF. The login goes only to the one device that is chosen.

import { api } from "../api.js";
import { field, fill, h } from "../dom.js";
import { action, ask } from "../parts/dialogs.js";
import { editCamera } from "./camera-form.js";
import { freeId } from "./form.js";

const size = ({ width, height }) => `${width}×${height}`;
const option = (title, detail, onclick) =>
  h("li", h("button", { type: "button", onclick }, h("strong", { dir: "auto" }, title), h("span.muted", detail)));

/** `taken` gives the ids in use. `done` gets the id of each camera that is added. */
export function findCameras({ taken, done }) {
  const address = h("input", { required: true, placeholder: "192.0.2.10 or 192.0.2.10:8000", autocomplete: "off" });
  const username = h("input", { autocomplete: "off" });
  const password = h("input", { type: "password", autocomplete: "new-password" });
  const found = h("div.stack.tight", { role: "status" });
  const channels = h("div.stack.tight");
  let devices = [];

  const search = action(async () => {
    fill(found, h("progress", { "aria-label": "Searching" }));
    devices = await api("POST", "setup/devices").finally(() => fill(found));
    const choose = (device) => () => {
      address.value = device.address;
      username.focus();
    };
    fill(found, devices.length
      ? h("ul.options", devices.map((each) => option(each.name || each.model || "Camera", each.address, choose(each))))
      : h("p.note.notice", "No camera answered. A search does not pass a router or a container's network: type the camera's address, and check that its ONVIF is on."));
  });

  async function connect() {
    const login = { username: username.value, password: password.value };
    fill(channels);
    const offered = await api("POST", "setup/channels", { json: { address: address.value, ...login } });
    const deviceName = devices.find((each) => each.address === address.value)?.name ?? "";
    const add = (name, { main, substream }) => editCamera({
      id: freeId(name, taken(), "camera"),
      prefilled: { url: main.url, substream: substream?.url, ...login },
      done,
    });
    if (offered.length === 1) return add(deviceName, offered[0]);
    // A recorder's dialog stays open, so that several of its channels can be added.
    fill(channels, h("p", "Choose a channel to add."), h("ul.options", offered.map((each) =>
      option(each.name, [each.main, each.substream].filter(Boolean).map(size).join(" and "), () => add(each.name, each)))));
    return false;
  }

  ask({
    title: "Find a camera",
    body: [
      h("div", h("button", { type: "button", onclick: search }, "Search the network")),
      found,
      h("div.stack.tight", field("Address of the camera or recorder", address), field("User name", username), field("Password", password)),
      channels,
    ],
    verb: "Connect",
    submit: connect,
  });
}
