// Summarises which inputs and which sound the video will be made from.
import { server } from "./api.js";
import { castMembers } from "./cast.js";
import { BACKGROUND_FILE } from "./controls.js";
import { $, element, on } from "./dom.js";
import { fileInUse, formatName, isInUse } from "./form.js";
import { capitalized, counted, duration, excerpt, languageName } from "./format.js";
import { valueOf } from "./options.js";
import { pickers } from "./pickers.js";
import { isConversation, sourceKind } from "./presentation.js";
import { framing } from "./preview.js";
import { isFootage, speakerInfo, speakerName, whichPerson } from "./speaker.js";
import { isRecording, speechSource } from "./speech.js";
import { currentTask, needsFootage } from "./task.js";
import { currentTranslation } from "./translation.js";
import { voiceLabel } from "./voices.js";

const MISSING = "Not chosen yet";
const PRESENTATION_SIZE = "1920x1080"; // A presentation has this size unless another is chosen.
const listed = (...parts) => parts.filter(Boolean).join(", ");
const checking = (role) =>
  isInUse(pickers[role]) && pickers[role].waiting && `${pickers[role].waiting.name}, not checked yet`;

const readBy = () => `read by ${voiceLabel(valueOf("voice"))}`;

function newSpeech() {
  const text = valueOf("text").trim();
  if (speechSource() === "script") return text ? `${excerpt(text)}, ${readBy()}` : MISSING;
  if (isRecording()) return "The recording under way";
  if (fileInUse("audio")) return `${pickers.audio.file.name}, ${duration(pickers.audio.info.seconds)}`;
  if (!fileInUse("motion")) return MISSING;
  return pickers.motion.info.has_sound ? `That of ${pickers.motion.file.name}` : "None: the video will be silent";
}

const translatedSpeech = () => (valueOf("translate") ? `${languageName(valueOf("translate"))}, ${readBy()}` : MISSING);

// The server keeps the music of a timed dub unless it is told otherwise.
function keepsMusic() {
  if (valueOf("keep_music")) return valueOf("keep_music") === "true";
  return needsFootage() || (speechSource() === "script" && valueOf("text").includes("-->"));
}

function sound() {
  const speech = currentTask() === "translate" ? translatedSpeech() : newSpeech();
  if (!isFootage() || speech === MISSING || !speakerInfo()?.has_sound) return speech;
  if (currentTask() === "replace") return `${speech}, over the footage's background`;
  if (valueOf("keep_sound") === "true") return `${speech}, over the footage's own`;
  return `${speech}, ${keepsMusic() ? "over the footage's music" : "in place of the footage's own"}`;
}

const speaker = () => checking("speaker") || (speakerName() ? listed(speakerName(), whichPerson()) : MISSING);

function lines() {
  const translation = currentTranslation();
  if (translation) return `${counted(translation.lines.length, "line")}, as you leave them`;
  return valueOf("translate") && "As the machine translates them";
}

function cast() {
  const describe = ({ name, photo }) => `${name} (${photo.file?.name ?? "no photo yet"})`;
  return listed(...castMembers().map(describe));
}

function presentedSound() {
  if (!sourceKind()) return "";
  if (sourceKind() === "recording") return "The recording's own";
  if (!isConversation()) return capitalized(readBy());
  const describe = ({ name, voice }) => `${name}: ${voice.value ? voiceLabel(voice.value) : "an automatic voice"}`;
  return castMembers().map(describe).join("; ");
}

const TASK_ROWS = {
  speak: () => ({
    Speaker: speaker(),
    Sound: checking("audio") || sound(),
    Motion: checking("motion") || fileInUse("motion")?.name,
  }),
  translate: () => ({ Speaker: speaker(), Sound: sound(), Lines: lines() }),
  replace: () => ({
    Speaker: speaker(),
    Replaced: valueOf("start") && valueOf("end") ? `From ${valueOf("start")} to ${valueOf("end")}` : MISSING,
    Sound: checking("audio") || sound(),
  }),
  present: () => ({
    Source: checking("presentation") || (fileInUse("presentation")?.name ?? MISSING),
    Slides: checking("slides") || listed(fileInUse("slides")?.name, fileInUse("pictures")?.name),
    [isConversation() ? "Speakers" : "Speaker"]: isConversation() ? cast() : speaker(),
    Sound: presentedSound(),
  }),
};

function video() {
  const size = currentTask() === "present" ? (valueOf("size") || PRESENTATION_SIZE).split("x") : framing.size;
  return size && server.formats && listed(size.join(" × "), formatName().toUpperCase());
}

function background() {
  const value = valueOf("background");
  return value === BACKGROUND_FILE ? (fileInUse("background")?.name ?? MISSING) : capitalized(value);
}

function captions() {
  const file = valueOf("captions") && `in a file (${valueOf("captions").toUpperCase()})`;
  const drawn = valueOf("burn_captions") === "true" && listed("on the video", fileInUse("font")?.name);
  return capitalized([drawn, file].filter(Boolean).join(" and "));
}

function drawSummary() {
  const rows = {
    ...TASK_ROWS[currentTask()](),
    Background: checking("background") || background(),
    Captions: captions(),
    Video: video(),
  };
  const shown = Object.entries(rows).filter(([, text]) => text);
  $("summary").replaceChildren(
    ...shown.flatMap(([name, text]) => [
      element("dt", {}, name),
      element("dd", { className: text === MISSING ? "quiet" : "" }, text),
    ]),
  );
}

on("edit", drawSummary);
on("framing", drawSummary);
