// A camera's live picture. Frames are asked for one by one, so a picture that is out of sight costs nothing.

import { get, live, pause } from "../api.js";
import { fill, h } from "../dom.js";
import { FLAWS, percent, sentence } from "../words.js";

const CONNECTIONS = 3; // of the browser's six; the rest are for events, faces and buttons
const FRAMES_A_SECOND = { each: 10, all: 24 };
const WIDEST = 1920;

const inSight = new Set();
const queue = [];
let free = CONNECTIONS;

async function inTurn(work) {
  if (free > 0) free -= 1;
  else await new Promise((resolve) => queue.push(resolve));
  try {
    return await work();
  } finally {
    if (queue.length) queue.shift()();
    else free += 1;
  }
}

export function liveView(camera, signal) {
  const label = `Live picture of ${camera}`;
  const canvas = h("canvas", { width: 640, height: 360, role: "img", "aria-label": label });
  const boxes = h("div");
  const outage = h("p.outage", "Connecting…");
  const isVisible = () => inSight.has(canvas) && !document.hidden && !signal.aborted;
  let playing = false;

  async function draw() {
    const width = Math.round(Math.min(WIDEST, Math.max(320, canvas.clientWidth * devicePixelRatio)));
    const { picture, marks } = await get(`cameras/${camera}/view`, { width }, AbortSignal.timeout(8000));
    const frame = await createImageBitmap(blobOf(picture));
    Object.assign(canvas, { width: frame.width, height: frame.height });
    canvas.parentNode.parentNode.style.setProperty("--aspect", frame.width / frame.height);
    canvas.getContext("2d").drawImage(frame, 0, 0);
    frame.close();
    fill(boxes, marks.map(box));
    outage.textContent = "";
  }

  async function play() {
    if (playing) return;
    playing = true;
    while (isVisible()) {
      const interval = pause(1000 / Math.min(FRAMES_A_SECOND.each, FRAMES_A_SECOND.all / inSight.size));
      await inTurn(() => isVisible() && draw()).catch((error) => {
        fill(boxes);
        outage.textContent = error.name === "TimeoutError" ? "The picture is late." : sentence(error.message);
        return pause(1500);
      });
      await interval;
    }
    playing = false;
  }

  const observer = new IntersectionObserver((changes) => {
    if (changes.at(-1).isIntersecting) inSight.add(canvas);
    else inSight.delete(canvas);
    play();
  });
  observer.observe(canvas);
  document.addEventListener("visibilitychange", play, { signal });
  signal.addEventListener("abort", () => {
    observer.disconnect();
    inSight.delete(canvas);
  });
  return h("div.view", canvas, h("div.marks", boxes), outage);
}

/** An Image would leave each frame's data URL in the browser's memory cache. */
function blobOf(dataUrl) {
  const text = atob(dataUrl.slice(dataUrl.indexOf(",") + 1));
  return new Blob([new Uint8Array(text.length).map((_, place) => text.charCodeAt(place))]);
}

/** Its label is the page's own text, so it has the browser's fonts, and one size on any screen. */
function box({ box: [x, y, width, height], name, outcome, flaw }) {
  const label = name ?? (outcome === "stranger" ? "Stranger" : FLAWS[flaw]?.[0]);
  const style = { left: percent(x), top: percent(y), width: percent(width), height: percent(height), "--y": y };
  return h(`div.mark.${outcome}.${x + width / 2 > 0.5 ? "on-right" : ""}`, { style }, label && h("span.clipped", { dir: "auto" }, label));
}

export function cameraState({ up, faults, pace }) {
  if (live.isLost) return h("span.state", "Unknown");
  if (up === null) return h("span.state", "Connecting");
  if (!up) return h("span.state.bad", "Down");
  if (Object.keys(faults).length) return h("span.state.bad", "Needs attention");
  return pace > 1.05 ? h("span.state.notice", "Overloaded") : h("span.state.good", "Watching");
}

/** Once the daemon is out of reach, no camera's state within `element` is known. `then` may say more. */
export function doubtStatesWhenLost(element, signal, then) {
  live.addEventListener("lost", () => {
    for (const state of element.querySelectorAll(".state")) state.replaceWith(cameraState({}));
    then();
  }, { signal });
}
