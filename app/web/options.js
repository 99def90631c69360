// Builds the options' fields from the schema that the server publishes. An option that has no element in
// index.html goes under "More options".
import { makeControl } from "./controls.js";
import { $, element, emit } from "./dom.js";
import { clearError, fieldError, showError } from "./errors.js";
import { validationMessage, rangeHint } from "./ranges.js";

// These options need no hint, or have descriptions that were written for the command line.
const OPTIONS_WITHOUT_HINT = [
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
  "translate",
  "start",
  "end",
];
// The page sets these options with thumbnails and photos, so they get no field.
const OPTIONS_WITHOUT_FIELD = ["face", "speaker"];

const fields = new Map(); // Maps each name in the current schema to { schema, root, control }.
const userValues = new Map(); // Maps a name to the value that the user set, which survives a change of schema.

/** Gives each option of the schema a field. An unchanged field is left alone, so it keeps its focus. */
export function useSchema({ properties }) {
  for (const [name, { root }] of fields) {
    if (name in properties) continue;
    root.replaceChildren();
    delete root.dataset.field;
    fields.delete(name);
  }
  for (const [name, property] of Object.entries(properties)) {
    if (OPTIONS_WITHOUT_FIELD.includes(name)) continue;
    const schema = { name, ...property, ...property.anyOf?.[0] };
    if (JSON.stringify(schema) !== JSON.stringify(fields.get(name)?.schema)) fields.set(name, makeField(schema));
  }
}

function makeField(schema) {
  const { name } = schema;
  const root = document.querySelector(`[data-option="${name}"]`) ?? $("other-options").appendChild(element("div"));
  Object.assign(root.dataset, { option: name, field: name });
  root.className = typeof schema.default === "boolean" ? "field check" : "field";
  const control = makeControl(schema, root.dataset.control);
  const range = control.input.type === "number" ? rangeHint(schema) : "";
  const hint = OPTIONS_WITHOUT_HINT.includes(name) ? "" : `${schema.description} ${range}`;
  control.input.id = `option-${name}`;
  control.value = userValues.get(name) ?? "";
  root.replaceChildren(
    element("label", { htmlFor: control.input.id }, schema.title),
    ...control.nodes,
    element("small", { id: `${name}-hint` }, hint),
    element("p", { id: `${name}-error`, className: "error", role: "alert" }),
  );
  for (const input of root.querySelectorAll("input, select, textarea")) {
    input.setAttribute("aria-describedby", `${name}-error ${name}-hint`);
  }
  root.oninput = () => {
    userValues.set(name, control.value);
    clearError(name);
    emit("edit");
  };
  root.onchange = () => {
    const message = validationMessage(schema, control.input);
    if (message) showError(name, new Error(message));
  };
  return { schema, root, control };
}

/** Returns the option's value as text, or else its default. */
export function valueOf(name) {
  const field = fields.get(name);
  return field ? field.control.value || String(field.schema.default ?? "") : "";
}

export function setValue(name, value) {
  userValues.set(name, value);
  if (fields.has(name)) fields.get(name).control.value = value;
  clearError(name);
}

export const controlOf = (name) => fields.get(name).control;

export const choicesOf = (schema, name) => schema.properties[name].anyOf[0].enum;

/** Disables the choices that `fits` rejects. The user's choice is restored once it is allowed again. */
export function limitChoices(name, fits) {
  const { control } = fields.get(name);
  const choices = [...control.input.options];
  for (const choice of choices) choice.disabled = !fits(choice.value);
  control.value = userValues.get(name) ?? "";
  if (control.input.selectedOptions[0].disabled) control.input.value = choices.find((each) => !each.disabled).value;
}

export function drawOptions() {
  for (const { schema, root, control } of fields.values()) {
    if (schema.engine) root.hidden = schema.engine !== valueOf("engine");
    control.draw?.();
  }
}

/** Returns what the user has set in the visible fields. Throws for the first value that is out of range. */
export function optionValues() {
  const shown = [...fields].filter(([, { root }]) => !root.closest("[hidden]"));
  for (const [name, { schema, control }] of shown) {
    const message = validationMessage(schema, control.input);
    if (message) throw fieldError(name, message);
  }
  return Object.fromEntries(shown.map(([name, { control }]) => [name, control.value]).filter(([, value]) => value));
}
