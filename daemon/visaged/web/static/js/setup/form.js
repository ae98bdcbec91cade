// A form for one table of settings. It gives only what was changed, so the rest stays as it is stored.

import { field, h, select } from "../dom.js";

const tick = (label, attributes) => h("label.switch", h("input", { type: "checkbox", ...attributes }), label);
const labelled = ({ label, hint }, control, ...rest) => h("div", field(label, control), hint && h("p.muted", hint), rest);

function typed(spec, text, parse) {
  const input = h("input", { type: spec.input ?? "text", step: "any", autocomplete: "off", spellcheck: "false", placeholder: spec.example, required: spec.required, value: text });
  return { element: labelled(spec, input), read: () => (input.value.trim() ? parse(input.value.trim()) : null) };
}

// Each gives its element and `read`, whose null removes the key and whose undefined keeps it.
const CONTROLS = {
  text: (spec, value) => typed(spec, value, String),
  number: (spec, value) => typed({ ...spec, input: "number" }, value, Number),
  list: (spec, value) => typed(spec, [value ?? []].flat().join(", "), (text) => text.split(/\s*,\s*/).filter(Boolean)),
  secret(spec, value, isSaved) {
    const input = h("input", {
      type: spec.input ?? "text", autocomplete: spec.input ? "new-password" : "off", spellcheck: "false", value,
      placeholder: isSaved ? "Saved. Leave empty to keep it." : spec.example, required: spec.required && !isSaved,
    });
    const removal = isSaved && !spec.required && tick(`Remove the saved ${spec.label.toLowerCase()}`);
    const read = () => (input.value ? (spec.parse ?? String)(input.value) : removal?.control?.checked ? null : undefined);
    return { element: labelled(spec, input, removal), read };
  },
  choice(spec, value) {
    const known = value == null || spec.options.some(([each]) => each === value);
    const options = known ? spec.options : [...spec.options, [value, String(value)]];
    const input = select(spec.key, options.map(([, label], place) => [place, label]));
    input.value = Math.max(0, options.findIndex(([each]) => each === value));
    return { element: labelled(spec, input), read: () => options[input.value][0] };
  },
  flag(spec, value) {
    const element = tick(spec.label, { checked: value ?? spec.usually ?? false });
    return { element, read: () => element.control.checked };
  },
  several(spec, value) {
    const chosen = [value ?? []].flat();
    const options = [...new Map([...chosen.map((each) => [each, each]), ...spec.options])];
    const ticks = options.map(([each, label]) => tick(label, { checked: chosen.includes(each) }));
    const element = h("fieldset", h("legend", spec.label), h("div.ticks", ticks), spec.hint && h("p.muted", spec.hint));
    return { element, read: () => options.filter((_, place) => ticks[place].control.checked).map(([each]) => each) };
  },
};

/** `entry` is what is stored, if anything is. A new one starts from `prefilled`. */
export function settingsForm(specs, entry, prefilled = {}) {
  const controls = specs.map((spec) => {
    const control = CONTROLS[spec.kind](spec, (entry?.settings ?? prefilled)[spec.key], entry?.secrets.includes(spec.key));
    return { ...control, spec, before: spec.key in prefilled ? undefined : JSON.stringify(control.read()) };
  });
  const elements = (rare) => controls.filter(({ spec }) => Boolean(spec.rare) === rare).map(({ element }) => element);
  return {
    element: h("div.stack.tight.settings",
      elements(false),
      elements(true).length > 0 && h("details", h("summary", "More settings"), h("div.stack.tight", elements(true)))),
    changes: () => Object.fromEntries(
      controls.filter(({ read, before }) => JSON.stringify(read()) !== before).map(({ spec, read }) => [spec.key, read()])),
  };
}

/** An id that the daemon takes, made from any text, and not among `taken`. */
export function freeId(text, taken, otherwise) {
  const stem = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g)?.join("-").slice(0, 40) ?? otherwise;
  let id = stem;
  for (let count = 2; taken.some((each) => each.toLowerCase() === id); count += 1) id = `${stem}-${count}`;
  return id;
}

export const idInput = (value) =>
  h("input", { required: true, maxlength: 64, pattern: "[A-Za-z0-9_\\-]+", title: "Letters, digits, - and _", autocomplete: "off", value });
