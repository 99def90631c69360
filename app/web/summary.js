// Summarises which inputs and which sound the video will be made from.
import { server } from "./api.js";
import { BACKGROUND_FILE } from "./controls.js";
import { $, element, on } from "./dom.js";
import { fileInUse, formatName, isInUse } from "./form.js";
import { valueOf } from "./options.js";
import { pickers } from "./pickers.js";
import { framing } from "./preview.js";
import { speakerInfo, isFootage, speakerName, whichPerson } from "./speaker.js";
import { isRecording, speechSource } from "./speech.js";
import { capitalized, duration, excerpt } from "./format.js";

const MISSING = "Not chosen yet";
const listed = (...parts) => parts.filter(Boolean).join(", ");
const checking = (role) =>
  isInUse(pickers[role]) && pickers[role].waiting && `${pickers[role].waiting.name}, not checked yet`;

function speech() {
  const text = valueOf("text").trim();
  if (speechSource() === "script") return text ? `${excerpt(text)}, read by ${valueOf("voice")}` : MISSING;
  if (isRecording()) return "The recording under way";
  if (fileInUse("audio")) return `${pickers.audio.file.name}, ${duration(pickers.audio.info.seconds)}`;
  if (!fileInUse("motion")) return MISSING;
  return pickers.motion.info.has_sound ? `That of ${pickers.motion.file.name}` : "None: the video will be silent";
}

// The server keeps the music of a timed dub unless it is told otherwise.
function keepsMusic() {
  if (valueOf("keep_music")) return valueOf("keep_music") === "true";
  const hasSubtitles = speechSource() === "script" && valueOf("text").includes("-->");
  return hasSubtitles || ["translate", "start", "end"].some(valueOf);
}

function sound() {
  if (!isFootage() || speech() === MISSING || !speakerInfo()?.has_sound) return speech();
  if (valueOf("keep_sound") === "true") return `${speech()}, over the footage's own`;
  if (keepsMusic()) return `${speech()}, over the footage's music`;
  return `${speech()}, in place of the footage's own`;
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
    Speaker: checking("speaker") || (speakerName() ? listed(speakerName(), whichPerson()) : MISSING),
    Sound: checking("audio") || sound(),
    Motion: checking("motion") || fileInUse("motion")?.name,
    Background: checking("background") || background(),
    Captions: captions(),
    Video: framing.size && server.formats && listed(framing.size.join(" × "), formatName().toUpperCase()),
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
