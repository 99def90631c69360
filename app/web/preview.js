// Shows one frame as the server will lay it out, and updates it when the form changes.
import { fileOf, retryAfterOutage, post, server } from "./api.js";
import { $, emit, on, setText, sleep } from "./dom.js";
import { clearError, fieldOf, showError } from "./errors.js";
import { pickers } from "./pickers.js";
import { optionsRequest } from "./request.js";
import { faceInStill, isFootage, speakerInfo, speakerRequest } from "./speaker.js";
import { currentTask } from "./task.js";

const DEBOUNCE_MILLISECONDS = 250; // The server is asked only after edits have paused for this long.
// These fields do not affect a single frame, so changing them does not request a new preview.
const FIELDS_NOT_IN_PREVIEW = [
  "text",
  "voice",
  "speed",
  "person",
  "captions",
  "language",
  "length",
  "keep_music",
  "keep_sound",
  "pronounce",
  "translate",
  "speaker_voice",
  "start",
  "end",
];

/** Holds the video's size from the latest preview, or null if there is none. */
export const framing = { size: null };

const stills = new WeakMap(); // Maps a video's check result to its frame, as a file.
let requestedFields = {}; // These are the fields of the latest preview request.
let controller = new AbortController();
let lastRequest = null;
let errorField = null; // This names the field that shows the preview's error.

/** Returns the frame that is sent in place of a video, so that previews do not upload the video again. */
function stillOf(info, name) {
  if (!stills.has(info)) stills.set(info, fileOf(info.picture, name));
  return stills.get(info);
}

function request() {
  const fields = { ...speakerRequest(), ...optionsRequest() };
  for (const name of FIELDS_NOT_IN_PREVIEW) delete fields[name];
  if (isFootage()) {
    Object.assign(fields, { avatar: null, video: stillOf(speakerInfo(), "frame.jpg"), face: faceInStill() });
  }
  if (fields.background instanceof File && pickers.background.info.picture) {
    fields.background = stillOf(pickers.background.info, fields.background.name);
  }
  return fields;
}

function show({ picture, size = null }, message = "") {
  if (picture) $("preview").src = picture;
  $("preview").hidden = !picture;
  $("no-preview").textContent = message;
  setBusy("");
  framing.size = size;
  emit("framing");
}

function setBusy(text) {
  setText($("preview-state"), text);
  $("stage").ariaBusy = String(Boolean(text));
}

function resetPreview(fields) {
  requestedFields = fields;
  controller.abort();
  if (errorField) clearError(errorField);
  errorField = null;
  return (controller = new AbortController());
}

function showNone(message) {
  resetPreview({});
  show({}, message);
}

async function update() {
  if (currentTask() === "present") return showNone("");
  if (!speakerInfo() || !server.options) return showNone("The framing will show here.");
  let fields;
  try {
    fields = request();
  } catch (error) {
    return showNone(`No preview yet. ${error.message}`);
  }
  if (Object.keys({ ...fields, ...requestedFields }).every((name) => fields[name] === requestedFields[name])) return;
  const { signal } = resetPreview(fields);
  setBusy("Updating…");
  // The server cannot cancel matting, but it caches the result. So each request waits for the one before.
  await Promise.allSettled([sleep(DEBOUNCE_MILLISECONDS), lastRequest]);
  try {
    function send() {
      signal.throwIfAborted();
      return (lastRequest = post("v1/previews/frame", fields));
    }
    const found = await retryAfterOutage(send, () => signal.aborted || setBusy("Waiting for the server…"));
    if (!signal.aborted) show(found);
  } catch (error) {
    if (signal.aborted) return;
    errorField = fieldOf(error);
    if (errorField) showError(errorField, error);
    show({}, errorField ? "No preview until the marked field is put right." : `No preview. ${error.message}`);
  }
}

on("edit", update);
