// Gathers the form's fields into requests. Each function throws for the first invalid field, in the page's order.
import { server } from "./api.js";
import { BACKGROUND_FILE } from "./controls.js";
import { fieldError } from "./errors.js";
import { conditions, fileInUse, isReframed, voiceLanguage } from "./form.js";
import { optionValues, valueOf } from "./options.js";
import { pickers } from "./pickers.js";
import { presentationRequest } from "./presentation.js";
import { chosenRange } from "./retake.js";
import { speakerRequest } from "./speaker.js";
import { speechSource } from "./speech.js";
import { currentTask } from "./task.js";
import { translationRequest } from "./translation.js";

const LAYOUT_FIELDS = ["background", "background_fit", "size", "shape", "scale", "position"];

/** Returns the options that have been set, with the files that go with them. */
export function optionsRequest() {
  const fields = { ...optionValues(), font: fileInUse("font") };
  if (fields.background && !server.engines[valueOf("engine")].alpha) {
    throw fieldError("background", `The ${valueOf("engine")} engine cannot change the background.`);
  }
  if (fields.background === BACKGROUND_FILE) fields.background = fileInUse("background");
  if (!fields.background && !isReframed() && valueOf("background") === BACKGROUND_FILE) {
    delete fields.position; // The server refuses a position until there is a background.
  }
  return fields;
}

function completeOptionsRequest() {
  const fields = optionsRequest();
  if (valueOf("background") === BACKGROUND_FILE && !fields.background) {
    throw fieldError("background", "Choose the picture or video to show behind the person.");
  }
  return fields;
}

function speechRequest() {
  const [audio, motion] = [fileInUse("audio"), fileInUse("motion")];
  if (speechSource() === "script" && !valueOf("text").trim()) throw fieldError("text", "Write what is to be said.");
  if (speechSource() === "audio" && !audio && !motion) {
    throw fieldError("audio", "Choose some audio, record it, or write a script.");
  }
  if (conditions().transcribed && !audio && !pickers.motion.info.has_sound) {
    const field = valueOf("burn_captions") === "true" ? "burn_captions" : "captions";
    throw fieldError(field, "Captions need speech, and this video has none.");
  }
  return { audio, ...(motion && { [pickers.motion.info.field]: motion }) };
}

function retakeRequest() {
  const speaker = speakerRequest();
  const { start, end } = chosenRange();
  const usesLanguage = speechSource() === "script" || conditions().transcribed;
  const language = usesLanguage ? voiceLanguage() : "";
  return { ...speaker, ...speechRequest(), start: start.toFixed(3), end: end.toFixed(3), language };
}

const TASK_REQUESTS = {
  speak: () => ({ ...speakerRequest(), ...speechRequest() }),
  translate: () => ({ ...speakerRequest(), ...translationRequest() }),
  replace: retakeRequest,
  present: presentationRequest,
};

/** Returns all the fields of POST /v1/videos. */
export function videoRequest() {
  const fields = TASK_REQUESTS[currentTask()]();
  return { ...completeOptionsRequest(), ...fields };
}

/** Returns the fields of POST /v1/live, without the voice. */
export function liveRequest() {
  const speaker = speakerRequest();
  if (speaker.video) throw fieldError("avatar", "To talk live with footage, save it as an avatar first.");
  const options = completeOptionsRequest();
  return { ...speaker, ...Object.fromEntries(LAYOUT_FIELDS.map((name) => [name, options[name]])) };
}
