// Asking before unsaved work is left behind.

import { live } from "../api.js";
import { h } from "../dom.js";
import { ask } from "./dialogs.js";

let unsaved = () => null;

/** Until `signal` aborts, the user is asked before leaving whenever `what` names something unsaved. */
export function guardUnsaved(what, signal) {
  if (signal.aborted) return;
  unsaved = what;
  signal.addEventListener("abort", release);
}

function release() {
  unsaved = () => null;
}

/** For a `hashchange`, which cannot be cancelled: the address is put back until the user has answered. */
export function mayLeave({ oldURL }) {
  if (!unsaved() || location.hash.startsWith("#token=")) return true; // a token must not stay in the history
  history.pushState(null, "", oldURL);
  ask({
    title: "Leave without saving?",
    body: h("p", `Your changes to ${unsaved()} are not saved.`),
    verb: "Leave",
    dismiss: "Stay",
    danger: true,
    submit() {
      release();
      history.back();
    },
  });
  return false;
}

addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
live.addEventListener("signedout", release); // nothing may keep faces on the screen after that
