// What all pages share: routing, the theme, and whether the daemon can be reached.

import { followEvents, live } from "./api.js";
import { empty, fill, h } from "./dom.js";
import { accessPage } from "./pages/access.js";
import { cameraPage } from "./pages/camera.js";
import { camerasPage } from "./pages/cameras.js";
import { checkPage } from "./pages/check.js";
import { peoplePage } from "./pages/people.js";
import { personPage } from "./pages/person.js";
import { setupPage } from "./pages/setup.js";
import { visitsPage } from "./pages/visits.js";
import { action } from "./parts/dialogs.js";
import { mayLeave } from "./parts/leaving.js";
import { explainPhone } from "./parts/phone.js";
import { followSignInLink, learnRole, signOut } from "./session.js";
import { sentence } from "./words.js";

// For each section, its page and the page of one of its items.
const SECTIONS = new Map([
  ["cameras", [camerasPage, cameraPage]],
  ["visits", [visitsPage]],
  ["people", [peoplePage, personPage]],
  ["check", [checkPage]],
  ["setup", [setupPage]],
  ["access", [accessPage]],
]);

const main = document.querySelector("main");
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, named, id, query] = location.hash.match(/^#\/(\w+)(?:\/([\w-]+))?(\?.*)?$/) ?? [];
  const section = SECTIONS.has(named) ? named : "cameras";
  const [whole, item = whole] = SECTIONS.get(section);
  const asked = { id, query: Object.fromEntries(new URLSearchParams(query)), signal, reload: show };
  const page = await (id ? item : whole)(asked).catch((error) => {
    const again = h("button", { onclick: show }, "Try again");
    return empty("warning", "This page cannot be shown", sentence(error.message), again);
  });
  if (signal.aborted) return;
  fill(main, h("div.stack", page));
  document.title = `${sentence(section)} · visaged`; // no name, which the browser's history would keep
  for (const link of document.querySelectorAll(".rail nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
}

async function navigate() {
  await followSignInLink();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  await show();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

function setTheme(theme) {
  localStorage.theme = document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  setTheme(localStorage.theme === other ? "" : other);
}

function showConnection(text, tone) {
  Object.assign(document.getElementById("connection"), { textContent: text, className: `state ${tone}` });
}

const updateRole = () => learnRole().catch(() => {}); // the outage is shown, and `connected` asks again

setTheme(localStorage.theme ?? "");
document.getElementById("phone-help").onclick = action(explainPhone);
document.getElementById("theme").onclick = switchTheme;
document.getElementById("sign-out").onclick = action(signOut);
live.addEventListener("connected", () => showConnection("Live", "good"));
live.addEventListener("connected", updateRole);
live.addEventListener("lost", () => showConnection("Offline", "bad"));
document.addEventListener("visibilitychange", followEvents);
addEventListener("hashchange", (event) => mayLeave(event) && navigate());
await followSignInLink();
await updateRole();
followEvents();
show();
