// How to open the console on a phone, given how this daemon listens.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ask } from "./dialogs.js";

const code = (...lines) => h("pre", lines.join("\n"));

export async function explainPhone() {
  const { address, reach } = await get("status");
  const steps = reach === "loopback" ? openingUp(address) : [];
  ask({
    title: "Open it on a phone",
    body: [
      h("p", {
        loopback: "The daemon listens only to its own machine, so no phone can reach it yet.",
        network: ["A phone on the same network reaches it at ", h("strong", address), "."],
        proxy: ["A phone reaches it through your proxy, at ", h("strong", address), "."],
      }[reach]),
      h("ol.instructions", steps,
        h("li", "Open a sign-in link on the phone, and treat it as a password. The Access page makes them, and so does this command.",
          code("visaged console")),
        reach !== "proxy" && h("li",
          "If the phone cannot find the machine's name, put its IP address in the link. The phone warns of a certificate that you made yourself.")),
    ],
  });
}

function openingUp(address) {
  const listen = `listen = "0.0.0.0:${new URL(address).port || 9570}"`;
  return [
    h("li", "Faces must travel encrypted, so make a certificate beside the settings file, for the daemon's user to read.",
      code("openssl req -x509 -nodes \\", "  -newkey rsa:2048 -days 825 \\", "  -subj /CN=visaged \\", "  -keyout console.key \\", "  -out console.crt")),
    h("li", "Put this in the settings file, and restart the daemon. If you have an HTTPS proxy, set proxy to its address instead.",
      code("[http]", listen, 'cert_file = "console.crt"', 'key_file = "console.key"')),
  ];
}
