// Puts each error beside its field. It stays until the user changes that field or tries again.
import { Outage } from "./api.js";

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
  speaker: ["speaker", "cast"],
  speaker_voice: ["speaker_voice", "cast"],
  files: ["pictures", "cast"],
  script: ["script", "lines"],
  bad_script: ["text", "presentation", "lines"],
  voice_unavailable: ["voice", "cast"],
  missing_characters: ["font"],
};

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
  if (!field) return; // The option has left the form.
  const [message, label] = [messageOf(field), field.querySelector(":scope > label")];
  message.textContent = error.reason && label?.htmlFor ? `${label.textContent}: ${error.reason}.` : error.message;
  field.closest("details")?.setAttribute("open", "");
  const control = field.matches("[data-option], [data-file], .member .field") && controlOf(field);
  if (control) control.ariaInvalid = "true";
  if (!focus) return;
  if (control) control.focus({ preventScroll: true });
  message.scrollIntoView({ block: control ? "center" : "nearest" });
}

export function clearError(name) {
  const field = fieldNamed(name);
  if (!field) return;
  messageOf(field).textContent = "";
  for (const control of field.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

export function clearErrorsIn(part) {
  for (const field of part.querySelectorAll("[data-field]")) clearError(field.dataset.field);
}

/**
 * Wraps an event handler so that its error shows in the field that caused it, or else in `fallback`.
 * `doubt` is a sentence that says what may not have happened if the connection drops.
 */
export const withErrorReporting =
  (fallback, action, doubt = "") =>
  async (...values) => {
    clearError(fallback);
    try {
      await action(...values);
    } catch (error) {
      if (error.name === "AbortError") return;
      if (error instanceof Outage)
        error.message = ["The server did not answer.", doubt, "Try again."].filter(Boolean).join(" ");
      showError(fieldOf(error) ?? fallback, error, { focus: true });
    }
  };
