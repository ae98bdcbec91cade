// Signing in and out, and the role. A browser's tabs share one session, so each tells the others of a change.

import { api, get, live } from "./api.js";
import { toast } from "./parts/dialogs.js";
import { isolated, sentence } from "./words.js";

const tabs = new BroadcastChannel("session");

/** The page is emptied first, since a reload may be slow, or may fail. */
function startAfresh() {
  live.dispatchEvent(new Event("signedout"));
  document.body.hidden = true;
  document.querySelector("main").replaceChildren();
  history.replaceState(null, "", "/");
  location.reload();
}

function changed() {
  tabs.postMessage("changed");
  startAfresh();
}

export const signOut = () => api("DELETE", "session").then(changed);

/** Takes a sign-in link's token out of the address, and trades this session for one of that token's. */
export async function followSignInLink() {
  if (!location.hash.startsWith("#token=")) return;
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", "/");
  const headers = { Authorization: `Bearer ${encodeURI(token)}` };
  const response = await fetch("/api/session", { method: "POST", headers }).catch(() => null);
  if (response?.ok) changed();
  else if (response?.status === 401) toast("That link is incomplete, or its token has been revoked.", "bad");
  else toast("The daemon could not sign in with that link.", "bad");
}

/** Until the role is known to be an admin's, access.css hides every element of class `admin`. */
export async function learnRole() {
  const { actor, role } = await get("status");
  Object.assign(document.documentElement.dataset, { role, actor });
  document.getElementById("actor").textContent = `${isolated(actor)} · ${sentence(role)}`;
}

tabs.onmessage = startAfresh;
addEventListener("pageshow", ({ persisted }) => persisted && startAfresh()); // Back, to a page from before
