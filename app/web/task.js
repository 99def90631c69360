// Tracks what the user wants to make, and words the steps to suit it.
import { $, emit } from "./dom.js";
import { clearErrorsIn } from "./errors.js";
import { pickers } from "./pickers.js";

const PHOTO_OR_FOOTAGE = "Drop a photo or footage here, or choose one";
const FOOTAGE = "Drop a video here, or choose one";
const WORDING = {
  speak: { speaker: "Who speaks", prompt: PHOTO_OR_FOOTAGE, speech: "Speech" },
  translate: { speaker: "The video", prompt: FOOTAGE, speech: "Language" },
  replace: { speaker: "The video", prompt: FOOTAGE, speech: "New words" },
  present: { speaker: "Who presents", prompt: PHOTO_OR_FOOTAGE, speech: "Voice" },
};
const radios = $("maker").elements.task;

/** Returns "speak", "translate", "replace" or "present". */
export const currentTask = () => radios.value;

export const needsFootage = () => ["translate", "replace"].includes(currentTask());

export function useTask(task) {
  radios.value = task;
  $("speaker-title").textContent = WORDING[task].speaker;
  $("speech-title").textContent = WORDING[task].speech;
  $("speech-title").classList.toggle("step", task !== "replace"); // The new words belong to the sentence's step.
  pickers.speaker.setPrompt(WORDING[task].prompt);
  clearErrorsIn($("maker"));
  emit("task");
  emit("edit");
}

for (const radio of radios) radio.onchange = () => useTask(radio.value);
