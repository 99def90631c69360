// Tracks the source of the speech: a file, a recording or a script.
import { $, emit, on, setSource } from "./dom.js";
import { withErrorReporting } from "./errors.js";
import { setValue, valueOf } from "./options.js";
import { pickers } from "./pickers.js";
import { currentTask } from "./task.js";

const CLOCK_MILLISECONDS = 250;
const sources = $("maker").elements.source;
// Each task has a draft of its own, so that a replaced sentence never takes the place of a script.
const drafts = { speak: { source: "audio", text: "" }, replace: { source: "script", text: "" } };
let draftTask = "speak"; // The form shows this task's draft.
let recorder = null;
let speechVersion = 0; // Each choice of speech increments it, so that an earlier recording cannot override it.
let loadedScript = null; // This is the text box's value when a file alone last filled it.

/** Returns "audio" or "script". */
export const speechSource = () => sources.value;

function showSource(source) {
  sources.value = $("speech").dataset.drop = source;
  if (isRecording()) stopRecording();
  else speechVersion++; // The browser may still be asking for the microphone.
}

export function useSource(source) {
  showSource(source);
  emit("edit");
}

export function forgetDraft(task) {
  drafts[task].text = "";
  if (task === draftTask) setValue("text", "");
}

function switchDraft() {
  drafts[draftTask] = { source: speechSource(), text: valueOf("text") };
  if (currentTask() in drafts) draftTask = currentTask();
  setValue("text", drafts[draftTask].text);
  showSource(drafts[draftTask].source);
}

export const isRecording = () => recorder?.state === "recording";

/** Resolves once a recording under way has been handed to the audio's field. */
export async function stopRecording() {
  if (!isRecording()) return;
  await new Promise((resolve) => {
    recorder.addEventListener("stop", resolve);
    recorder.stop();
  });
}

async function record() {
  if (!navigator.mediaDevices || !globalThis.MediaRecorder) {
    throw new Error("This browser cannot record here: most do so only on https or localhost. Choose a file.");
  }
  const version = ++speechVersion;
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
    throw new Error("The microphone is missing or was not allowed. Choose a file instead.");
  });
  const releaseMicrophone = () => stream.getTracks().forEach((track) => track.stop());
  if (version !== speechVersion) return releaseMicrophone();
  const began = Date.now();
  const show = () => ($("record").textContent = `Stop (${Math.floor((Date.now() - began) / 1000)} s)`);
  const clock = setInterval(show, CLOCK_MILLISECONDS);
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    if (version === speechVersion) pickers.audio.offer(new File([data], "recording", { type: data.type }));
  };
  recorder.onstop = () => {
    clearInterval(clock);
    releaseMicrophone();
    $("record").classList.remove("on");
    $("record").textContent = "Record";
    emit("edit");
  };
  recorder.start();
  $("record").classList.add("on");
  show();
  emit("edit");
}

// A file that is chosen during a recording is the later choice, so the recording is dropped.
pickers.audio.onOffer = () => {
  speechVersion++;
  stopRecording();
};
pickers.audio.onChange = () => setSource($("listen"), pickers.audio.file && URL.createObjectURL(pickers.audio.file));
$("listen").onerror = () => ($("listen").hidden = true); // The server reads more formats than a browser.

// A script file goes into the text box, where it can be read and edited. It replaces only the unedited
// text of an earlier file, and is added below anything that the user has typed.
pickers.script.onChange = () => {
  if (!pickers.script.file) return;
  const typed = valueOf("text") === loadedScript ? "" : valueOf("text").trimEnd();
  const { text } = pickers.script.info;
  setValue("text", typed ? `${typed}\n\n${text}` : text);
  loadedScript = typed ? null : valueOf("text");
  pickers.script.set(null);
};

on("task", switchDraft);
for (const radio of sources) radio.onchange = () => useSource(radio.value);
$("record").onclick = withErrorReporting("audio", () => (isRecording() ? stopRecording() : record()));
