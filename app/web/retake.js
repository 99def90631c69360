// Lets the user choose the part of footage that is to be replaced: a sentence from a list, or any two times.
import { $, element, emit, on, setText } from "./dom.js";
import { clearError, fieldError, showError, withErrorReporting } from "./errors.js";
import { playerSeconds, playFootage, seekFootage, transcribeFootage, transcriptionObstacle } from "./footage.js";
import { clock, parseTime, preciseClock } from "./format.js";
import { setValue, valueOf } from "./options.js";
import { isFootage, speakerInfo } from "./speaker.js";
import { forgetDraft } from "./speech.js";
import { currentTask } from "./task.js";

const MARGIN_SECONDS = 0.15; // A range reaches this far into the pauses, since words' times are not exact.

let transcript = null;
let search = null; // This is an AbortController while the server transcribes.
let hasFailed = false;
let hasChosenSentence = false;

/** Returns the language that the footage was heard to be in, if it has been transcribed. */
export const footageLanguage = () => transcript?.language ?? "";

/** Returns the chosen range in seconds. Throws if it is missing or makes no sense. */
export function chosenRange() {
  if (transcript && !valueOf("start") && !valueOf("end")) throw fieldError("sentences", "No sentence is chosen yet.");
  const [start, end] = ["start", "end"].map((name) => {
    if (!valueOf(name).trim()) throw fieldError(name, "Give the time, or choose a sentence.");
    const seconds = parseTime(valueOf(name));
    if (Number.isNaN(seconds)) throw fieldError(name, "Give a time such as 75.5 or 1:15.5.");
    return seconds;
  });
  if (end <= start) throw fieldError("end", "The end must come after the start.");
  return { start, end };
}

async function findSentences() {
  const { signal } = (search = new AbortController());
  hasFailed = false;
  clearError("sentences");
  draw();
  const found = await transcribeFootage({ language: valueOf("language") }, signal).catch((error) => error);
  if (signal.aborted) return;
  search = null;
  hasFailed = found instanceof Error;
  if (hasFailed) {
    showError("sentences", found);
    $("times").open = true;
  } else {
    transcript = found;
    $("sentences").replaceChildren(...transcript.lines.map(rowOf));
  }
  emit("edit");
}

function rowOf(line, index) {
  const radio = element("input", { type: "radio", name: "sentence", onchange: () => chooseSentence(index) });
  return element(
    "label",
    {},
    radio,
    element("time", {}, clock(line.start)),
    element("span", { dir: "auto" }, line.text),
  );
}

function chooseSentence(index) {
  const [before, line, after] = [-1, 0, 1].map((offset) => transcript.lines[index + offset]);
  const start = Math.max(line.start - MARGIN_SECONDS, before ? (before.end + line.start) / 2 : 0);
  const end = Math.min(line.end + MARGIN_SECONDS, after ? (line.end + after.start) / 2 : speakerInfo().seconds);
  setValue("start", preciseClock(start));
  setValue("end", preciseClock(end));
  // Words that were typed before any sentence was chosen are the user's own, so they stay.
  if (hasChosenSentence || !valueOf("text").trim()) setValue("text", line.text);
  hasChosenSentence = true;
  clearError("sentences");
  seekFootage(start);
  emit("edit");
}

function uncheckSentence() {
  for (const radio of $("sentences").querySelectorAll(":checked")) radio.checked = false;
}

function takePlayerTime(name) {
  setValue(name, preciseClock(playerSeconds()));
  uncheckSentence();
  emit("edit");
}

function stopSearch() {
  search?.abort();
  search = null;
  hasFailed = false;
}

function hint() {
  if (!isFootage()) return "Choose a video, and its sentences will be listed here.";
  if (transcriptionObstacle()) return `${transcriptionObstacle()} Give the times yourself.`;
  if (hasFailed) return "You can give the times yourself.";
  return transcript
    ? "Choose the sentence to replace."
    : "Finding the sentences. You can also give the times yourself.";
}

function draw() {
  $("sentences-progress").hidden = !search;
  $("find-sentences").hidden = !hasFailed;
  setText($("sentences-state"), hint());
}

$("find-sentences").onclick = findSentences;
$("start-here").onclick = () => takePlayerTime("start");
$("end-here").onclick = () => takePlayerTime("end");
$("play-range").onclick = withErrorReporting("sentences", () => {
  const { start, end } = chosenRange();
  playFootage(start, end);
});
$("range").addEventListener("input", uncheckSentence);
on("speaker", () => {
  stopSearch();
  if (hasChosenSentence) forgetDraft("replace");
  [transcript, hasChosenSentence] = [null, false];
  $("sentences").replaceChildren();
  clearError("sentences");
});
on("task", stopSearch);
on("edit", () => {
  const isWanted = currentTask() === "replace" && isFootage() && speakerInfo();
  if (isWanted && transcriptionObstacle()) $("times").open = true;
  else if (isWanted && !transcript && !search && !hasFailed) findSentences();
  draw();
});
