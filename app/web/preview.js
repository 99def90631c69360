// A frame of the video as the server will lay it out, kept up with the form.
import { fileOf, patiently, post, server } from "./api.js";
import { $, emit, on, setText, sleep } from "./dom.js";
import { clearError, placeOf, showError } from "./errors.js";
import { lookRequest } from "./form.js";
import { pickers } from "./pickers.js";
import { aboutSpeaker, isFootage, markedFace, saved, speakerName } from "./speaker.js";

const TYPING_MILLISECONDS = 250; // of quiet before the server is asked
// These change no still, so they ask for no new one.
const UNSEEN = ["text", "voice", "speed", "person", "captions", "language", "length", "keep_sound"];

/** The video's size, while the preview is right. */
export const framing = { size: null };

const stills = new WeakMap(); // what the server found in a video -> its frame, as a file
let wanted = {}; // the fields of the latest preview
let asking = new AbortController();
let lastRequest = null;
let blamed = null; // the field that shows the preview's error

/** A video is sent once, to be checked. After that one frame stands for it. */
function stillOf(about, name) {
  if (!stills.has(about)) stills.set(about, fileOf(about.picture, name));
  return stills.get(about);
}

function request() {
  const fields = lookRequest();
  for (const name of UNSEEN) delete fields[name];
  if (isFootage()) Object.assign(fields, { avatar: null, video: stillOf(aboutSpeaker(), speakerName()) });
  if (isFootage() && !saved.avatar && $("who").value === "marked") fields.face = markedFace();
  if (fields.background instanceof File && pickers.background.about.picture) {
    fields.background = stillOf(pickers.background.about, fields.background.name);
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

function startAfresh(fields) {
  wanted = fields;
  asking.abort();
  if (blamed) clearError(blamed);
  blamed = null;
  return (asking = new AbortController());
}

function showNone(message) {
  startAfresh({});
  show({}, message);
}

async function update() {
  if (!aboutSpeaker() || !server.options) return showNone("The framing will show here.");
  let fields;
  try {
    fields = request();
  } catch (error) {
    return showNone(`No preview yet. ${error.message}`);
  }
  if (Object.keys({ ...fields, ...wanted }).every((name) => fields[name] === wanted[name])) return;
  const { signal } = startAfresh(fields);
  setBusy("Updating…");
  // The server cannot stop a cut-out that has begun, but keeps it. So the next request waits for the last.
  await Promise.allSettled([sleep(TYPING_MILLISECONDS), lastRequest]);
  try {
    function send() {
      signal.throwIfAborted();
      return (lastRequest = post("/v1/previews/frame", fields));
    }
    const found = await patiently(send, () => signal.aborted || setBusy("Waiting for the server…"));
    if (!signal.aborted) show(found);
  } catch (error) {
    if (signal.aborted) return;
    blamed = placeOf(error);
    if (blamed) showError(blamed, error);
    show({}, blamed ? "No preview until the marked field is put right." : `No preview. ${error.message}`);
  }
}

on("edit", update);
