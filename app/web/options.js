// The options' fields, made from the schema that the server publishes. One without a place of its own in
// index.html goes under "More options".
import { makeControl } from "./controls.js";
import { $, element, emit } from "./dom.js";
import { clearError, mistake, showError } from "./errors.js";
import { faultOf, rangeHint } from "./ranges.js";

// Their labels and controls say it all, or their descriptions are for the command line.
const UNDESCRIBED = [
  "text",
  "voice",
  "background",
  "size",
  "format",
  "position",
  "burn_captions",
  "captions",
  "language",
  "engine",
];

const fields = new Map(); // name -> { about, root, control }, of the schema in use
const kept = new Map(); // name -> what the user set, which outlasts a change of schema

/** Gives each option of the schema a field. One that has not changed is left alone, with its focus. */
export function useSchema({ properties }) {
  for (const [name, { root }] of fields) {
    if (name in properties) continue;
    root.replaceChildren();
    delete root.dataset.field;
    fields.delete(name);
  }
  for (const [name, property] of Object.entries(properties)) {
    const about = { name, ...property, ...property.anyOf?.[0] };
    if (JSON.stringify(about) !== JSON.stringify(fields.get(name)?.about)) fields.set(name, makeField(about));
  }
}

function makeField(about) {
  const { name } = about;
  const root = document.querySelector(`[data-option="${name}"]`) ?? $("other-options").appendChild(element("div"));
  Object.assign(root.dataset, { option: name, field: name });
  root.className = about.type === "boolean" ? "field check" : "field";
  const control = makeControl(about, root.dataset.control);
  const range = control.input.type === "number" ? rangeHint(about) : "";
  const hint = UNDESCRIBED.includes(name) ? "" : `${about.description} ${range}`;
  control.input.id = `option-${name}`;
  control.value = kept.get(name) ?? "";
  root.replaceChildren(
    element("label", { htmlFor: control.input.id }, about.title),
    ...control.nodes,
    element("small", { id: `${name}-hint` }, hint),
    element("p", { id: `${name}-error`, className: "error", role: "alert" }),
  );
  for (const input of root.querySelectorAll("input, select, textarea")) {
    input.setAttribute("aria-describedby", `${name}-error ${name}-hint`);
  }
  root.oninput = () => {
    kept.set(name, control.value);
    clearError(name);
    emit("edit");
  };
  root.onchange = () => {
    const fault = faultOf(about, control.input);
    if (fault) showError(name, new Error(fault));
  };
  return { about, root, control };
}

/** The option's value as text, or else its default. */
export function valueOf(name) {
  const field = fields.get(name);
  return field ? field.control.value || String(field.about.default ?? "") : "";
}

export function setValue(name, value) {
  kept.set(name, value);
  if (fields.has(name)) fields.get(name).control.value = value;
  clearError(name);
}

export const choicesOf = (schema, name) => schema.properties[name].anyOf[0].enum;

/** Leaves a menu only the choices that `fits`. The user's own comes back when it fits again. */
export function limitChoices(name, fits) {
  const { control } = fields.get(name);
  const choices = [...control.input.options];
  for (const choice of choices) choice.disabled = !fits(choice.value);
  control.value = kept.get(name) ?? "";
  if (control.input.selectedOptions[0].disabled) control.input.value = choices.find((each) => !each.disabled).value;
}

export function drawOptions() {
  for (const { about, root, control } of fields.values()) {
    if (about.engine) root.hidden = about.engine !== valueOf("engine");
    control.draw?.();
  }
}

/** What the user has set in the fields on show. Throws at the first that is out of its range. */
export function chosenOptions() {
  const shown = [...fields].filter(([, { root }]) => !root.closest("[hidden]"));
  for (const [name, { about, control }] of shown) {
    const fault = faultOf(about, control.input);
    if (fault) throw mistake(name, fault);
  }
  return Object.fromEntries(shown.map(([name, { control }]) => [name, control.value]).filter(([, value]) => value));
}
