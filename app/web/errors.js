// Puts each error beside its field.
import { Outage } from "./api.js";
import { on } from "./dom.js";

// The fields that may show an error which names one of the API's fields or has one of its codes.
// The first that is on show takes it.
const PLACES = {
  image: ["speaker"],
  video: ["speaker"],
  person: ["person", "speaker"],
  driving_video: ["motion"],
  keypoints: ["motion"],
  background: ["background-file", "background"],
  avatar_failed: ["avatar"],
  avatar_preparing: ["avatar"],
  bad_script: ["text"],
  missing_characters: ["font"],
};
const outageErrors = new Set(); // names of fields

const fieldNamed = (name) => document.querySelector(`[data-field="${CSS.escape(name)}"]`);
const messageOf = (field) => field.querySelector(":scope > .error");
const controlOf = (field) => [...field.querySelectorAll("input, select, textarea")].findLast(isShown);
const isShown = (node) => Boolean(node) && !node.closest("[hidden]");

/** An error that belongs to a field. */
export const mistake = (field, message) => Object.assign(new Error(message), { field });

/** The name of the field on show that is at fault, if there is one. */
export function placeOf({ field, code }) {
  const name = field ?? code;
  return name && (PLACES[name] ?? [name]).find((each) => isShown(fieldNamed(each)));
}

/** Shows the error in the field of this name, and unfolds it. */
export function showError(name, error, { focus = false } = {}) {
  const field = fieldNamed(name);
  const [message, label] = [messageOf(field), field.querySelector(":scope > label")];
  message.textContent = error.reason && label ? `${label.textContent}: ${error.reason}.` : error.message;
  outageErrors[error instanceof Outage ? "add" : "delete"](name);
  field.closest("details")?.setAttribute("open", "");
  const control = field.matches("[data-option], [data-file]") && controlOf(field);
  if (control) control.ariaInvalid = "true";
  if (!focus) return;
  if (control) control.focus({ preventScroll: true });
  message.scrollIntoView({ block: control ? "center" : "nearest" });
}

export function clearError(name) {
  const field = fieldNamed(name);
  outageErrors.delete(name);
  if (!field) return;
  messageOf(field).textContent = "";
  for (const control of field.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

export function clearErrorsIn(part) {
  for (const field of part.querySelectorAll("[data-field]")) clearError(field.dataset.field);
}

/** Wraps what a user's action does. Its failure leads to the field at fault, or else shows in `fallback`. */
export const reportingTo =
  (fallback, action) =>
  async (...values) => {
    clearError(fallback);
    try {
      await action(...values);
    } catch (error) {
      if (error.name !== "AbortError") showError(placeOf(error) ?? fallback, error, { focus: true });
    }
  };

on("answer", () => outageErrors.forEach(clearError));
