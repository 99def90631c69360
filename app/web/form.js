// Shows the fields that apply to what has been chosen.
import { server } from "./api.js";
import { drawCast } from "./cast.js";
import { BACKGROUND_FILE } from "./controls.js";
import { $, on } from "./dom.js";
import { clearError } from "./errors.js";
import { canPlayFootage } from "./footage.js";
import { controlOf, drawOptions, limitChoices, setValue, useSchema, valueOf } from "./options.js";
import { pickers } from "./pickers.js";
import { isConversation, namesPictures, sourceKind } from "./presentation.js";
import { footageLanguage } from "./retake.js";
import { chosenAvatar, isFootage, personChoice } from "./speaker.js";
import { speechSource } from "./speech.js";
import { currentTask, needsFootage } from "./task.js";
import { MATCHED_VOICE } from "./voices.js";

// These options describe one piece of footage, so they are cleared when another is chosen.
const OPTIONS_OF_ONE_SPEAKER = ["start", "end", "language", "speaker_voice"];

export const isReframed = () => valueOf("size") || valueOf("shape") || !["", "1"].includes(valueOf("scale"));
export const formatName = () => valueOf("format") || Object.keys(server.formats)[0];
export const isInUse = (picker) => !picker.root.closest("[hidden]");

/** Returns the file for this role, if its field is visible. */
export const fileInUse = (role) => (isInUse(pickers[role]) ? pickers[role].file : null);

/** Returns the language that a dub's voice must speak, or "" if it is not known. */
export function voiceLanguage() {
  if (currentTask() === "translate") return valueOf("translate");
  return currentTask() === "replace" ? valueOf("language") || footageLanguage() : "";
}

/** Returns whether each condition that a data-when attribute can name is met. */
export function conditions() {
  const [speak, translate, replace, present] = ["speak", "translate", "replace", "present"].map(
    (task) => task === currentTask(),
  );
  const [audio, script] = ["audio", "script"].map((source) => (speak || replace) && source === speechSource());
  const recording = present && sourceKind() === "recording";
  const presentsScript = present && Boolean(sourceKind()) && !recording;
  const conversation = present && isConversation();
  const burned = valueOf("burn_captions") === "true";
  const transcribed = (audio || recording) && (burned || valueOf("captions"));
  return {
    speak,
    translate,
    replace,
    present,
    notPresent: !present,
    newSpeech: speak || replace,
    audio,
    script,
    hasSource: present && sourceKind(),
    namesPictures: namesPictures(),
    presentsScript,
    conversation,
    oneSpeaker: !conversation,
    animated: speak && !isFootage(),
    dubbed: translate || (speak && isFootage()),
    newFootage: isFootage() && !chosenAvatar(),
    personPhoto: personChoice() === "photo",
    speechSection: !present || (presentsScript && !conversation),
    synthesized: script || translate || presentsScript,
    oneVoice: script || translate || (presentsScript && !conversation),
    footage: isFootage(),
    playable: canPlayFootage(),
    timedSpeakers: translate || (speak && script),
    driven: pickers.motion.file,
    backdrop: valueOf("background") === BACKGROUND_FILE || pickers.background.waiting,
    placed: present || valueOf("background") || isReframed(),
    burned,
    transcribed,
    hasLanguage: transcribed || translate || replace || (recording && conversation),
  };
}

function drawSchema() {
  const [isPresented, isDubbed] = [currentTask() === "present", isFootage() || needsFootage()];
  useSchema(isPresented ? server.present_options : isDubbed ? server.dub_options : server.options);
  const needsAlpha = valueOf("background") === "transparent";
  limitChoices("format", (name) => !needsAlpha || server.formats[name]?.alpha);
  const ability = isPresented ? "presentations" : isDubbed ? "footage" : null;
  limitChoices("engine", (name) => !ability || server.engines[name][ability]);
}

function draw() {
  if (server.options) drawSchema();
  const met = conditions();
  for (const part of document.querySelectorAll("[data-when]")) part.hidden = !met[part.dataset.when];
  if (!server.options) return;
  drawOptions();
  drawCast();
  if (met.oneVoice) {
    controlOf("voice").menu.offer({ language: voiceLanguage(), automatic: needsFootage() ? MATCHED_VOICE : null });
  }
}

pickers.background.onChange = () => {
  if (pickers.background.file) setValue("background", BACKGROUND_FILE);
};
$("maker").addEventListener("input", () => clearError("form"));
on("speaker", () => OPTIONS_OF_ONE_SPEAKER.forEach((name) => setValue(name, "")));
on("draw", draw);
