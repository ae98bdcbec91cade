// The named tokens: adding one, and revoking one.

import { api, get } from "../api.js";
import { field, h, icon, select } from "../dom.js";
import { day, isolated, sentence } from "../words.js";
import { ask, nameInput } from "./dialogs.js";

const ROLES = [["viewer", "Viewer: looks, and changes nothing"], ["admin", "Admin: may do everything"]];

export async function tokenList(signal, reload) {
  const tokens = await get("tokens", {}, signal);
  const row = (token) => h("li",
    h("div",
      h("div.row", h("h3.clipped", { dir: "auto" }, token.name),
        h(token.role === "admin" ? "span.badge.notice" : "span.badge", sentence(token.role))),
      h("p.muted", token.added ? `Added: ${day(token.added)}` : "The one that “visaged console” prints")),
    h("button.small.danger", { "aria-label": `Revoke ${token.name}`, onclick: () => revoke(token, reload) }, "Revoke"));
  return h("section.stack.tight",
    h("div.row.spread", h("h2", "Tokens"), h("button", { onclick: () => add(reload) }, icon("plus"), "Add a token")),
    h("ul.card.rows.tokens", tokens.map(row)));
}

function add(reload) {
  const name = nameInput({ maxlength: 64, placeholder: "Reception" });
  const role = select("role", ROLES);
  ask({
    title: "Add a token",
    body: [field("Name", name), field("Role", role), h("p.muted", "The audit log shows this name beside all that is done with it.")],
    verb: "Add",
    async submit() {
      showOnce(await api("POST", "tokens", { json: { name: name.value, role: role.value } }));
      reload();
    },
  });
}

function showOnce({ name, token, link }) {
  const copyable = (label, value) => {
    const input = h("input", { readonly: true, value, "aria-label": label, onfocus: () => input.select() });
    const onclick = () => navigator.clipboard.writeText(value).then(() => (copy.textContent = "Copied"), () => input.focus());
    const copy = h("button", { type: "button", onclick }, "Copy");
    return h("div.field", h("span", label), h("div.copyable", input, copy));
  };
  ask({
    title: `The token of ${isolated(name)}`,
    body: [
      h("p.note.notice", "Copy it now. It is never shown again."),
      copyable("Link that signs a browser in", link),
      copyable("Token for a program", token),
    ],
  });
}

function revoke({ name, added }, reload) {
  ask({
    title: `Revoke ${isolated(name)}?`,
    body: [
      h("p", "Every browser and program that uses it is shut out at once.", !added && " “visaged console” then prints a new one."),
      name === document.documentElement.dataset.actor && h("p.note.notice", "You are signed in with it, so you will be signed out."),
    ],
    verb: "Revoke",
    danger: true,
    submit: () => api("DELETE", `tokens/${encodeURIComponent(name)}`).then(reload),
  });
}
