// A camera's zones and masks: those in force, the user's draft of them, and saving it.

import { api, get, keepFresh } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { action, ask, ignoreSecondClicks, toast } from "./dialogs.js";
import { guardUnsaved } from "./leaving.js";
import { editableShape, nudged, shapeInForce } from "./shapes.js";

const KINDS = { zones: "Zone", masks: "Mask" };
const FIRST_SHAPE = { zones: 0.3, masks: 0.15 }; // half its side
const PURPOSE = "If there are zones, only they are searched for faces. Masks are never searched: use one for a poster, a screen or the street.";
const GESTURES =
  "Drag a corner or the whole shape; drag an edge's dot for a new corner, and double-click a corner to remove it. " +
  "By keyboard, arrows move (further with Shift), + adds a corner and Delete removes one.";
const UNSAVED = "Only the filled shapes are in force. Your changes apply once you save them.";
const MERGED = "The zones and masks were changed elsewhere meanwhile. Those changes are now shown with yours: check them, then save.";

const shapesOf = ({ regions }) =>
  Object.keys(KINDS).flatMap((kind) => structuredClone(regions[kind]).map((corners) => ({ kind, corners })));
const isAmong = (shape, shapes) =>
  shapes.some(({ kind, corners }) => kind === shape.kind && String(corners) === String(shape.corners));

/** Returns the `overlay` that goes over the picture, and the `panel` of its buttons. */
export function regionEditor(camera, signal) {
  const overlay = h("div.shapes");
  const panel = ignoreSecondClicks(h("section.card.padded.stack.tight.regions.admin"));
  const path = `cameras/${camera.id}`;
  let saved, shapes, chosen, wasMerged;
  let isDragging = false;

  const ofKind = (kind) => shapes.filter((shape) => shape.kind === kind);
  const nameOf = (shape) => `${KINDS[shape.kind]} ${ofKind(shape.kind).indexOf(shape) + 1}`;
  const regions = () =>
    Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, ofKind(kind).map((shape) => shape.corners)]));
  const isChanged = () => JSON.stringify(regions()) !== JSON.stringify(saved.regions);

  function load(stored) {
    [saved, shapes, wasMerged] = [stored, shapesOf(stored), false];
    choose(null);
  }

  /** Takes in what was saved elsewhere, and keeps what the user has added, moved or removed here. */
  async function catchUp() {
    const known = saved;
    const latest = await get(path, {}, signal);
    const state = (each) => JSON.stringify([each.regions_version, each.regions]);
    if (known !== saved || isDragging || state(latest) === state(saved)) return;
    if (!isChanged()) return load(latest);
    const [before, theirs] = [shapesOf(saved), shapesOf(latest)];
    shapes = [
      ...theirs.filter((shape) => isAmong(shape, shapes) || !isAmong(shape, before)),
      ...shapes.filter((shape) => !isAmong(shape, before) && !isAmong(shape, theirs)),
    ];
    [saved, wasMerged] = [latest, true];
    choose(shapes.includes(chosen) ? chosen : null);
  }

  async function store(method, json, version, message) {
    try {
      load(await api(method, `${path}/regions`, { json, query: { version } }));
      toast(message);
    } catch (error) {
      if (error.status === 409) await catchUp();
      throw error;
    }
  }

  /** Draws everything afresh, and returns the focus to the control that had it, or to `focus`. */
  function choose(shape, focus = document.activeElement.ariaLabel) {
    chosen = shape;
    const inForce = shapesOf(saved);
    fill(overlay, inForce.map(shapeInForce), shapes.map((each) => editableShape(each, {
      isChosen: each === chosen,
      isSaved: () => isAmong(each, inForce),
      choose: (next) => choose(each, next),
      drag,
    })));
    fill(panel, controls());
    const all = [...overlay.querySelectorAll("button"), ...panel.querySelectorAll("button")];
    all.find((button) => focus && button.ariaLabel === focus)?.focus({ preventScroll: true });
  }

  function drag(start, follow) {
    const ended = new AbortController();
    const onMove = ({ pageX, pageY }) =>
      follow([(pageX - start.pageX) / overlay.clientWidth, (pageY - start.pageY) / overlay.clientHeight]);
    const end = () => {
      ended.abort();
      isDragging = false;
      fill(panel, controls());
    };
    isDragging = true;
    addEventListener("pointermove", onMove, { signal: ended.signal });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, end, { signal: ended.signal });
  }

  function adder([kind, name]) {
    const label = `Add ${name.toLowerCase()}`;
    const [low, high] = [0.5 - FIRST_SHAPE[kind], 0.5 + FIRST_SHAPE[kind]];
    const add = () => {
      shapes.push({ kind, corners: [[low, low], [high, low], [high, high], [low, high]] });
      choose(shapes.at(-1), "Corner 1");
    };
    return h("button", { "aria-label": label, onclick: add }, icon("plus"), label);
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
        onkeydown: (event) => nudged(event, shape.corners) && choose(shape),
      }, name),
      h("button.small.quiet", { "aria-label": `Remove ${name}`, onclick: remove }, icon("cross")));
  }

  function reset() {
    const version = saved.regions_version;
    ask({
      title: "Use the settings file's zones and masks?",
      body: h("p", "All those that were drawn here are deleted."),
      verb: "Delete them",
      danger: true,
      submit: () => store("DELETE", null, version, "The zones and masks from the settings file are restored."),
    });
  }

  /** Discard and Save come before all that comes and goes, so that nothing ever takes their place. */
  function controls() {
    const disabled = !isChanged();
    const save = action(() => store("PUT", regions(), saved.regions_version, "Saved. They apply now."));
    return [
      h("div.row", h("h2", "Zones and masks"), !disabled && h("span.badge.notice", "Not saved")),
      h("div.row.spread",
        h("div.row", Object.entries(KINDS).map(adder)),
        h("div.row",
          h("button", { disabled, onclick: () => load(saved) }, "Discard"),
          h("button.primary", { disabled, onclick: save }, "Save"))),
      !disabled && h("p.note.notice", wasMerged ? MERGED : UNSAVED),
      h("p.muted", chosen ? GESTURES : PURPOSE),
      (shapes.length > 0 || saved.drawn) && h("div.row.spread",
        h("div.row", shapes.map(chip)),
        saved.drawn && h("button.quiet.small", { onclick: reset }, "Use the settings file's")),
    ];
  }

  load(camera);
  keepFresh(catchUp, signal, 3000);
  guardUnsaved(() => isChanged() && "the zones and masks", signal);
  return { overlay, panel };
}
