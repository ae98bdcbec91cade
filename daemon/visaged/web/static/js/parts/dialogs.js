// Dialogs and notifications.

import { h } from "../dom.js";
import { sentence } from "../words.js";

export function toast(text, tone = "") {
  const message = h(`p.${tone}`, text);
  document.getElementById("toasts").append(message);
  setTimeout(() => message.remove(), tone ? 9000 : 4000);
}

/** A handler that shows its button as busy, ignores repeats meanwhile, and reports a failure. */
export const action = (work) => async (event) => {
  event.preventDefault();
  const button = event.submitter ?? event.currentTarget;
  if (button.ariaBusy) return;
  const note = button.closest("dialog")?.querySelector("[role=alert]");
  note?.replaceChildren();
  button.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (note?.isConnected) note.textContent = sentence(error.message);
    else toast(sentence(error.message), "bad");
  } finally {
    button.ariaBusy = null;
  }
};

/** Shows a dialog. Submitting it runs `submit`, and closes it unless that fails or returns false. */
export function ask({ title, body, verb, danger = false, submit }) {
  const onsubmit = action(async () => (await submit()) === false || dialog.close());
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    h("form.stack", { onsubmit },
      h("h2", title),
      body,
      h("p.note.bad", { role: "alert" }),
      h("div.row.end",
        h("button", { type: "button", onclick: () => dialog.close() }, submit ? "Cancel" : "Close"),
        submit && h(danger ? "button.primary.danger" : "button.primary", verb))));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const nameInput = (attributes) =>
  h("input", { required: true, maxlength: 200, autocomplete: "off", dir: "auto", ...attributes });
