// Polygons over a camera's picture, reshaped by pointer or by keyboard. Corners are shares of its sides.

import { h, setStyle } from "../dom.js";
import { percent } from "../words.js";
import { toast } from "./dialogs.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const midpoint = (corners, n) => corners[n].map((at, axis) => (at + corners[(n + 1) % corners.length][axis]) / 2);
const placed = ([x, y]) => ({ left: percent(x), top: percent(y) });
const canvas = (polygon) => h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, polygon);

/** Moves corners together, as far as the picture's edges let them all go. */
function move(corners, step) {
  for (const axis of [0, 1]) {
    const values = corners.map((corner) => corner[axis]);
    const allowed = clamp(step[axis], -Math.min(...values), 1 - Math.max(...values));
    for (const corner of corners) corner[axis] = clamp(Number((corner[axis] + allowed).toFixed(4)), 0, 1);
  }
}

/** Whether the key was an arrow, and so has moved them. */
export function nudged(event, corners) {
  if (!(event.key in ARROWS)) return false;
  event.preventDefault();
  move(corners, ARROWS[event.key].map((way) => way * (event.shiftKey ? 0.05 : 0.01)));
  return true;
}

export const shapeInForce = ({ kind, corners }) =>
  h(`div.in-force.${kind}`, canvas(h("polygon", { points: corners.join(" ") })));

/** `choose(focus)` is to draw it afresh as the chosen one. `drag(event, follow)` is to follow the pointer. */
export function editableShape(shape, { isChosen, isSaved, choose, drag }) {
  const { corners } = shape;

  function addCorner(after) {
    corners.splice(after + 1, 0, midpoint(corners, after));
    choose(`Corner ${after + 2}`);
    return corners[after + 1];
  }

  function removeCorner(n) {
    if (corners.length <= 3) return toast("A shape needs three corners.");
    corners.splice(n, 1);
    choose(`Corner ${Math.max(1, n)}`);
  }

  function grab(event, held) {
    const origins = structuredClone(held);
    drag(event, (step) => {
      held.forEach((corner, n) => corner.splice(0, 2, ...origins[n]));
      move(held, step);
      shape.redraw(); // the latest drawing's, since adding a corner has replaced this one
    });
  }

  const polygon = h("polygon", { onpointerdown: (event) => (isChosen ? grab(event, corners) : choose()) });
  const editable = isChosen ? corners : [];
  const handles = editable.map((corner, n) => h("button.corner", {
    "aria-label": `Corner ${n + 1}`,
    onpointerdown: (event) => grab(event, [corner]),
    ondblclick: () => removeCorner(n),
    onkeydown(event) {
      if (event.key === "+") addCorner(n);
      else if (["Delete", "Backspace"].includes(event.key)) removeCorner(n);
      else if (nudged(event, [corner])) choose();
    },
  }));
  const dots = editable.map((_, n) => h("button.corner.between", {
    tabindex: -1,
    "aria-hidden": "true",
    onpointerdown: (event) => grab(event, [addCorner(n)]),
  }));
  const element = h(`div.admin.${shape.kind}.${isChosen ? "chosen" : ""}`, canvas(polygon), dots, handles);
  shape.redraw = () => {
    element.classList.toggle("draft", !isSaved());
    polygon.setAttribute("points", corners.join(" "));
    handles.forEach((handle, n) => setStyle(handle, placed(corners[n])));
    dots.forEach((dot, n) => setStyle(dot, placed(midpoint(corners, n))));
  };
  shape.redraw();
  return element;
}
