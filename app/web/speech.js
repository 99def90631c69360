// Tracks the source of the speech: a file, a recording or a script.
import { $, emit, setSource } from "./dom.js";
import { withErrorReporting } from "./errors.js";
import { setValue, valueOf } from "./options.js";
import { pickers } from "./pickers.js";

const CLOCK_MILLISECONDS = 250;
const sources = $("maker").elements.source;
let recorder = null;
let loadedScript = null; // This is the text box's value when a file alone last filled it.

/** Returns "audio" or "script". */
export const speechSource = () => sources.value;

export function useSource(source) {
  sources.value = $("speech").dataset.drop = source;
  stopRecording();
  emit("edit");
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
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
    throw new Error("The microphone is missing or was not allowed. Choose a file instead.");
  });
  await stopRecording();
  const began = Date.now();
  const show = () => ($("record").textContent = `Stop (${Math.floor((Date.now() - began) / 1000)} s)`);
  const clock = setInterval(show, CLOCK_MILLISECONDS);
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => pickers.audio.offer(new File([data], "recording", { type: data.type }));
  recorder.onstop = () => {
    clearInterval(clock);
    for (const track of stream.getTracks()) track.stop();
    $("record").classList.remove("on");
    $("record").textContent = "Record";
  };
  recorder.start();
  $("record").classList.add("on");
  show();
  emit("edit");
}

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

for (const radio of sources) radio.onchange = () => useSource(radio.value);
$("record").onclick = withErrorReporting("audio", () => (isRecording() ? stopRecording() : record()));
