// Shows the fields that apply to what has been chosen, and gathers them into a request.
import { server } from "./api.js";
import { BACKGROUND_FILE } from "./controls.js";
import { $, on } from "./dom.js";
import { clearError, fieldError } from "./errors.js";
import { optionValues, drawOptions, limitChoices, setValue, useSchema, valueOf } from "./options.js";
import { pickers } from "./pickers.js";
import { isFootage, saved, speakerFields } from "./speaker.js";
import { speechSource } from "./speech.js";

const isReframed = () => valueOf("size") || valueOf("shape") || !["", "1"].includes(valueOf("scale"));

/** Returns whether each condition that a data-when attribute can name is met. */
function conditions() {
  const newFootage = isFootage() && !saved.avatar;
  const burned = valueOf("burn_captions") === "true";
  return {
    photo: !isFootage(),
    footage: isFootage(),
    newFootage,
    personPhoto: $("who").value === "photo",
    faceNumber: newFootage && $("who").value === "main",
    audio: speechSource() === "audio",
    script: speechSource() === "script",
    driven: pickers.motion.file,
    backdrop: valueOf("background") === BACKGROUND_FILE || pickers.background.waiting,
    placed: valueOf("background") || isReframed(),
    burned,
    transcribed: speechSource() === "audio" && (burned || valueOf("captions")),
  };
}

export const formatName = () => valueOf("format") || Object.keys(server.formats)[0];

function draw() {
  if (server.options) {
    useSchema(isFootage() ? server.dub_options : server.options);
    const needsAlpha = valueOf("background") === "transparent";
    limitChoices("format", (name) => !needsAlpha || server.formats[name]?.alpha);
    limitChoices("engine", (name) => !isFootage() || server.engines[name].footage);
  }
  const met = conditions();
  for (const part of document.querySelectorAll("[data-when]")) part.hidden = !met[part.dataset.when];
  drawOptions();
  clearError("form");
}

export const isInUse = (picker) => !picker.root.closest("[hidden]");

/** Returns the file for this role, if its field is visible. */
export const fileInUse = (role) => (isInUse(pickers[role]) ? pickers[role].file : null);

/** Returns the fields that say who speaks, as an avatar or a live session takes them. */
export function speakerRequest() {
  const fields = speakerFields();
  if (!fields) throw fieldError("speaker", "Choose a photo or footage first.");
  if (isInUse(pickers.person) && !fields.person) throw fieldError("person", "Choose a photo of the person.");
  return { face: $("option-face")?.closest("[hidden]") ? "" : valueOf("face"), ...fields };
}

/** Returns the fields that decide how the video looks. */
export function appearanceRequest() {
  const fields = { ...speakerRequest(), ...optionValues(), font: fileInUse("font") };
  if (fields.background && !server.engines[valueOf("engine")].alpha) {
    throw fieldError("background", `The ${valueOf("engine")} engine cannot change the background.`);
  }
  if (fields.background === BACKGROUND_FILE) fields.background = fileInUse("background");
  if (!fields.background && !isReframed() && valueOf("background") === BACKGROUND_FILE) {
    delete fields.position; // The server refuses a position until there is a background.
  }
  return fields;
}

/** Returns all the fields of POST /v1/videos. Throws for the first invalid field, in the page's order. */
export function videoRequest() {
  speakerRequest();
  const [audio, motion] = [fileInUse("audio"), fileInUse("motion")];
  if (speechSource() === "script" && !valueOf("text").trim()) throw fieldError("text", "Write what is to be said.");
  if (speechSource() === "audio" && !audio && !motion) {
    throw fieldError("audio", "Choose some audio, record it, or write a script.");
  }
  const fields = { ...appearanceRequest(), audio, ...(motion && { [pickers.motion.info.field]: motion }) };
  if (valueOf("background") === BACKGROUND_FILE && !fields.background) {
    throw fieldError("background", "Choose the picture or video to show behind the person.");
  }
  const isSilent = speechSource() === "audio" && !audio && !pickers.motion.info.has_sound;
  const captions = ["burn_captions", "captions"].find((name) => fields[name] && fields[name] !== "false");
  if (isSilent && captions) throw fieldError(captions, "Captions need speech, and this video has none.");
  return fields;
}

pickers.background.onChange = () => {
  if (pickers.background.file) setValue("background", BACKGROUND_FILE);
};
on("edit", draw);
