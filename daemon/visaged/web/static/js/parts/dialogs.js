// Dialogs and notifications.

import { live } from "../api.js";
import { face, h } from "../dom.js";
import { sentence } from "../words.js";

export function toast(text, tone = "", faces = []) {
  const message = h(`p.${tone}`, faces.filter(Boolean).slice(0, 4).map((src) => face(src, "small")), text);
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

/** The second half of a double click would land on whatever the first has put under the pointer. */
export function ignoreSecondClicks(element) {
  element.addEventListener("click", (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
  return element;
}

/** Shows a dialog. Submitting it runs `submit`, and closes it unless that fails or returns false. `also` is one more button. */
export function ask({ title, body, verb, danger = false, submit, also, dismiss = submit ? "Cancel" : "Close" }) {
  const onsubmit = action(async () => (await submit()) === false || dialog.close());
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    h("form.stack", { onsubmit },
      h("h2", title),
      body,
      h("p.note.bad", { role: "alert" }),
      h("div.row.end",
        also,
        h("button.dismiss", { type: "button", onclick: () => dialog.close() }, dismiss),
        submit && h(danger ? "button.primary.danger" : "button.primary", verb))));
  document.body.append(ignoreSecondClicks(dialog));
  dialog.showModal();
  return dialog;
}

// A dialog closes once a picture in it is erased, so that no face stays on the screen after a `forget`.
live.addEventListener("changed", () => {
  for (const media of document.querySelectorAll('dialog :is(img, video)[src^="/api/"]')) {
    fetch(media.src).then((response) => {
      if (response.status === 404) media.closest("dialog")?.close();
      return response.body.cancel();
    }).catch(() => {});
  }
});

export const nameInput = (attributes) =>
  h("input", { required: true, maxlength: 200, autocomplete: "off", dir: "auto", ...attributes });
