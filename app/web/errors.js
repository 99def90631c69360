// Puts each error beside its field.
import { Outage } from "./api.js";
import { on } from "./dom.js";

// Maps an API field or error code to the form fields that can show the error.
// The first visible one is used.
const FIELDS_BY_CAUSE = {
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
const outageErrors = new Set(); // The fields with these names are showing an outage.

const fieldNamed = (name) => document.querySelector(`[data-field="${CSS.escape(name)}"]`);
const messageOf = (field) => field.querySelector(":scope > .error");
const controlOf = (field) => [...field.querySelectorAll("input, select, textarea")].findLast(isShown);
const isShown = (node) => Boolean(node) && !node.closest("[hidden]");

/** Makes an error that belongs to a form field. */
export const fieldError = (field, message) => Object.assign(new Error(message), { field });

/** Returns the name of the visible field that caused the error, if there is one. */
export function fieldOf({ field, code }) {
  const name = field ?? code;
  return name && (FIELDS_BY_CAUSE[name] ?? [name]).find((each) => isShown(fieldNamed(each)));
}

/** Shows the error in the named field, and expands the section that holds the field. */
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

/** Wraps an event handler so that its error shows in the field that caused it, or else in `fallback`. */
export const withErrorReporting =
  (fallback, action) =>
  async (...values) => {
    clearError(fallback);
    try {
      await action(...values);
    } catch (error) {
      if (error.name !== "AbortError") showError(fieldOf(error) ?? fallback, error, { focus: true });
    }
  };

on("answer", () => outageErrors.forEach(clearError));
