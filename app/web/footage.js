// Plays the chosen footage, and has the server transcribe it. Translating and replacing a sentence share both.
import { post, retryAfterOutage, server } from "./api.js";
import { $, emit, on, setSource } from "./dom.js";
import { duration } from "./format.js";
import { chosenAvatar, isFootage, speakerFile, speakerInfo, speakerName } from "./speaker.js";

const player = $("footage");
let stopSeconds = Infinity; // The player pauses when it reaches this time.

/** Returns whether the page has the footage's file, in a format that this browser plays. */
export const canPlayFootage = () => !player.hidden;

export const playerSeconds = () => player.currentTime;

export function seekFootage(seconds) {
  if (canPlayFootage()) player.currentTime = seconds;
}

export function playFootage(start, end) {
  player.currentTime = start;
  stopSeconds = end;
  player.play().catch(() => {}); // It fails only if it is paused at once, or has reported its own error.
  requestAnimationFrame(pauseAtStop);
}

function pauseAtStop() {
  if (player.currentTime >= stopSeconds) player.pause();
  if (player.paused) stopSeconds = Infinity;
  else requestAnimationFrame(pauseAtStop);
}

/** Says why the footage cannot be transcribed while the user waits, or returns "" if it can. */
export function transcriptionObstacle() {
  const { has_sound: hasSound, seconds } = speakerInfo() ?? {};
  if (hasSound === false) return `${speakerName()} has no sound.`;
  const limit = server.max_transcript_seconds;
  return seconds > limit ? `This server lists the lines of videos of up to ${duration(limit)}.` : "";
}

/** Returns the footage's transcript. `options` are those of POST /v1/transcripts. */
export async function transcribeFootage(options, signal) {
  const source = chosenAvatar() ? { avatar: chosenAvatar().id } : { media: speakerFile() };
  const transcript = await retryAfterOutage(() => post("v1/transcripts", { ...source, ...options }, { signal }));
  signal.throwIfAborted();
  if (!transcript.lines.length) throw new Error(`No speech was heard in ${speakerName()}.`);
  return transcript;
}

player.onerror = () => {
  player.hidden = true; // The server reads more formats than a browser.
  emit("edit");
};
on("speaker", () => setSource(player, isFootage() && speakerFile() && URL.createObjectURL(speakerFile())));
on("task", () => player.pause());
