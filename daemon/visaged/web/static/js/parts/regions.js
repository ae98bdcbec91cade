// Drawing zones and masks over a camera's picture, by pointer or by keyboard.

import { api } from "../api.js";
import { fill, h, icon, setStyle } from "../dom.js";
import { percent } from "../words.js";
import { action, toast } from "./dialogs.js";

const KINDS = { zones: "Zone", masks: "Mask" };
const FIRST_SHAPE = { zones: 0.3, masks: 0.15 }; // half its side
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PURPOSE = "If there are zones, only they are searched for faces. Masks are never searched: use one for a poster, a screen or the street.";
const GESTURES =
  "Drag a corner or the whole shape; drag an edge's dot for a new corner, and double-click a corner to remove it. " +
  "By keyboard, arrows move (further with Shift), + adds a corner and Delete removes one.";

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const midpoint = (corners, n) => corners[n].map((at, axis) => (at + corners[(n + 1) % corners.length][axis]) / 2);
const placed = ([x, y]) => ({ left: percent(x), top: percent(y) });

/** Moves corners together, as far as the picture's edges let them all go. */
function move(corners, step) {
  for (const axis of [0, 1]) {
    const values = corners.map((corner) => corner[axis]);
    const allowed = clamp(step[axis], -Math.min(...values), 1 - Math.max(...values));
    for (const corner of corners) corner[axis] = clamp(Number((corner[axis] + allowed).toFixed(4)), 0, 1);
  }
}

/** Returns the `overlay` that goes over the picture, and the `panel` of its buttons. */
export function regionEditor(camera) {
  const overlay = h("div.shapes");
  const panel = h("section.card.padded.stack.tight.admin");
  let saved, shapes, chosen;

  const regions = () =>
    Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, ofKind(kind).map((shape) => shape.corners)]));
  const ofKind = (kind) => shapes.filter((shape) => shape.kind === kind);
  const nameOf = (shape) => `${KINDS[shape.kind]} ${ofKind(shape.kind).indexOf(shape) + 1}`;

  function load(stored) {
    saved = stored;
    const copy = structuredClone(stored.regions);
    shapes = Object.keys(KINDS).flatMap((kind) => copy[kind].map((corners) => ({ kind, corners })));
    choose(null);
  }

  /** Draws everything afresh, and returns the focus to the control that had it, or to `focus`. */
  function choose(shape, focus = document.activeElement.ariaLabel) {
    chosen = shape;
    fill(overlay, shapes.map(drawn));
    fill(panel, controls());
    const all = [...overlay.querySelectorAll("button"), ...panel.querySelectorAll("button")];
    all.find((button) => focus && button.ariaLabel === focus)?.focus({ preventScroll: true });
  }

  function add(kind) {
    const [low, high] = [0.5 - FIRST_SHAPE[kind], 0.5 + FIRST_SHAPE[kind]];
    shapes.push({ kind, corners: [[low, low], [high, low], [high, high], [low, high]] });
    choose(shapes.at(-1), "Corner 1");
  }

  function addCorner(shape, after) {
    shape.corners.splice(after + 1, 0, midpoint(shape.corners, after));
    choose(shape, `Corner ${after + 2}`);
    return shape.corners[after + 1];
  }

  function removeCorner(shape, n) {
    if (shape.corners.length <= 3) return toast("A shape needs three corners.");
    shape.corners.splice(n, 1);
    choose(shape, `Corner ${Math.max(1, n)}`);
  }

  function drag(start, shape, corners) {
    const ended = new AbortController();
    const origins = structuredClone(corners);
    const follow = (event) => {
      corners.forEach((corner, n) => corner.splice(0, 2, ...origins[n]));
      const { clientWidth, clientHeight } = overlay;
      move(corners, [(event.pageX - start.pageX) / clientWidth, (event.pageY - start.pageY) / clientHeight]);
      shape.redraw();
    };
    const end = () => {
      ended.abort();
      fill(panel, controls());
    };
    addEventListener("pointermove", follow, { signal: ended.signal });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, end, { signal: ended.signal });
  }

  function nudge(event, shape, corners) {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    move(corners, ARROWS[event.key].map((way) => way * (event.shiftKey ? 0.05 : 0.01)));
    choose(shape);
  }

  function drawn(shape) {
    const { corners } = shape;
    const polygon = h("polygon", {
      onpointerdown: (event) => (shape === chosen ? drag(event, shape, corners) : choose(shape)),
    });
    const editable = shape === chosen ? corners : [];
    const handles = editable.map((corner, n) => h("button.corner", {
      "aria-label": `Corner ${n + 1}`,
      onpointerdown: (event) => drag(event, shape, [corner]),
      ondblclick: () => removeCorner(shape, n),
      onkeydown(event) {
        if (event.key === "+") addCorner(shape, n);
        else if (["Delete", "Backspace"].includes(event.key)) removeCorner(shape, n);
        else nudge(event, shape, [corner]);
      },
    }));
    const dots = editable.map((_, n) => h("button.corner.between", {
      tabindex: -1,
      "aria-hidden": "true",
      onpointerdown: (event) => drag(event, shape, [addCorner(shape, n)]),
    }));
    shape.redraw = () => {
      polygon.setAttribute("points", corners.join(" "));
      handles.forEach((handle, n) => setStyle(handle, placed(corners[n])));
      dots.forEach((dot, n) => setStyle(dot, placed(midpoint(corners, n))));
    };
    shape.redraw();
    const canvas = h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, polygon);
    return h(`div.${shape.kind}.${shape === chosen ? "chosen" : ""}`, canvas, dots, handles);
  }

  function chip(shape) {
    const name = nameOf(shape);
    const remove = () => {
      shapes.splice(shapes.indexOf(shape), 1);
      choose(null, `Add ${KINDS[shape.kind].toLowerCase()}`);
    };
    return h(`span.chip.${shape.kind}`,
      h("button.small", {
        "aria-label": name,
        "aria-pressed": String(shape === chosen),
        onclick: () => choose(shape === chosen ? null : shape),
        onkeydown: (event) => nudge(event, shape, shape.corners),
      }, name),
      h("button.small.quiet", { "aria-label": `Remove ${name}`, onclick: remove }, icon("cross")));
  }

  function controls() {
    const store = (method, json, message) => action(async () => {
      load(await api(method, `cameras/${camera.id}/regions`, { json }));
      toast(message);
    });
    const adder = ([kind, name]) => {
      const label = `Add ${name.toLowerCase()}`;
      return h("button", { "aria-label": label, onclick: () => add(kind) }, icon("plus"), label);
    };
    const isChanged = JSON.stringify(regions()) !== JSON.stringify(saved.regions);
    return [
      h("div.row.spread", h("h2", "Zones and masks"), h("div.row", Object.entries(KINDS).map(adder))),
      h("p.muted", chosen ? GESTURES : PURPOSE),
      (shapes.length > 0 || isChanged || saved.drawn) && h("div.row.spread",
        h("div.row", shapes.map(chip)),
        h("div.row", isChanged
          ? [
            h("button", { onclick: () => load(saved) }, "Discard"),
            h("button.primary", { onclick: store("PUT", regions(), "Saved. They apply now.") }, "Save"),
          ]
          : saved.drawn &&
            h("button.quiet", { onclick: store("DELETE", null, "The zones and masks from the settings file are restored.") }, "Use the settings file's"))),
    ];
  }

  load(camera);
  return { overlay, panel };
}
