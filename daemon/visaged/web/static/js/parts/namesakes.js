// Asking before a name that is in use adds a face to whoever has it.

import { get } from "../api.js";
import { h } from "../dom.js";
import { isolated } from "../words.js";
import { ask } from "./dialogs.js";
import { personButton } from "./picker.js";

/** `{ name }` if no one has the name in `input`. Otherwise the person whom the user means, or null for none. */
export async function whoIsCalled(input) {
  const name = input.value;
  const namesakes = await get("namesakes", { name });
  if (!namesakes.length) return { name };
  let meant = null;
  const dialog = ask({
    title: `${isolated(namesakes[0].name)} is enrolled already`,
    body: [
      h("ul.matches.namesakes", namesakes.map((each) => personButton(each, (called) => `The same person: add to ${called}`, () => {
        meant = each;
        dialog.close();
      }))),
      h("p.muted", "Someone else needs a name of their own, or the two would become one person."),
    ],
    dismiss: "Change the name",
  });
  dialog.querySelector(".dismiss").focus(); // so that a second Enter merges no one
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  if (!meant) input.select();
  return meant;
}
