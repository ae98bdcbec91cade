// Asking before a name that is in use adds a face to whoever has it.

import { get } from "../api.js";
import { field, h } from "../dom.js";
import { isolated } from "../words.js";
import { ask, nameInput } from "./dialogs.js";
import { personButton } from "./picker.js";

/**
 * Whom the user means by the name in `input`: a person, or someone new as `{ name }` or `{ name, external_id }`.
 * It is null if they want to change the name.
 */
export async function whoIsCalled(input) {
  const name = input.value;
  const namesakes = await get("namesakes", { name });
  if (!namesakes.length) return { name };
  const externalId = nameInput({ maxlength: 100 });
  let meant = null;
  const dialog = ask({
    title: `${isolated(namesakes[0].name)} is enrolled already`,
    body: [
      h("ul.matches.namesakes", namesakes.map((each) => personButton(each, (called) => `The same person: add to ${called}`, () => {
        meant = each;
        dialog.close();
      }))),
      h("p.muted", "Someone else needs another name, or an external id that tells the two apart."),
      field("External id, such as a staff number", externalId),
    ],
    dismiss: "Change the name",
    verb: "Enrol someone else",
    async submit() {
      const [holder] = await get("namesakes", { name: externalId.value });
      if (holder) throw new Error(`${isolated(holder.name)} has that id already.`);
      meant = { name, external_id: externalId.value };
    },
  });
  dialog.querySelector(".dismiss").focus(); // so that a second Enter merges no one
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  if (!meant) input.select();
  return meant;
}
