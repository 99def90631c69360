// Runs the dialog in which the chosen speaker talks live.
import { post } from "./api.js";
import { $, on, setBadge, whileBusy } from "./dom.js";
import { clearError, withErrorReporting, showError } from "./errors.js";
import { connect } from "./live.js";
import { waitForFileChecks } from "./make.js";
import { speakThrough } from "./microphone.js";
import { controlOf } from "./options.js";
import { liveRequest } from "./request.js";
import { VoiceMenu } from "./voices.js";

const voices = new VoiceMenu();
let live = null; // It is null when no session is open.
let liveVoice = null; // The open session has this voice.
let reopening = null; // This is a promise while the dialog waits for a new session.
let stopListening = null; // It is null while the microphone is off.

const showState = (text = stopListening ? "listening" : "ready") => setBadge($("talk-state"), "succeeded", text);

/** Resolves once the server has let the session go, so that its slot is free for another. */
async function closeSession() {
  turnMicrophoneOff();
  const session = live;
  live = null;
  await session?.close();
}

async function openSession() {
  await closeSession();
  liveVoice = voices.value;
  const { url } = await post("v1/live", { ...liveRequest(), voice: liveVoice });
  let session = null;
  session = await connect(url, $("talker"), (event) => session === live && onEvent(event));
  closeSession(); // Another session may have been opened during the wait.
  live = session;
  showState();
}

function onEvent({ type, detail, reason }) {
  if (type === "speech_started") showState("speaking");
  if (type === "speech_ended") showState();
  if (type === "interrupted" && !stopListening) showState("interrupted");
  if (detail || reason) showError("talk", new Error(detail || reason));
  if (type !== "closed") return;
  closeSession();
  setBadge($("talk-state"), "failed", "ended");
}

/** Opens a new session from within the dialog, which the user may close before the server answers. */
async function reopenSession() {
  setBadge($("talk-state"), "queued", "connecting");
  reopening ??= openSession().finally(() => (reopening = null));
  await reopening.catch((error) => {
    setBadge($("talk-state"), "failed", "ended");
    throw Object.assign(error, { field: "talk", reason: null });
  });
  if (!$("talk").open) closeSession();
}

const start = withErrorReporting("form", async () => {
  if (!(await waitForFileChecks())) return;
  voices.wanted = controlOf("voice").menu.wanted || voices.wanted;
  voices.offer();
  await openSession();
  clearError("talk");
  $("talk").showModal();
});

// A new voice needs a new session. That waits until there is something to say, because a menu changes with
// every key that is pressed in it.
const say = withErrorReporting("talk", async () => {
  if (!live || liveVoice !== voices.value) await reopenSession();
  turnMicrophoneOff();
  live?.mute(false);
  live?.say($("words").value);
  live?.endTurn();
  $("words").select();
});

const turnMicrophoneOn = withErrorReporting("talk", async () => {
  if (!live) await reopenSession();
  const session = live;
  if (!session) return;
  const stop = await speakThrough(session);
  if (session !== live) return stop(); // The dialog was closed while the browser asked for permission.
  stopListening = stop;
  live.interrupt();
  drawMicrophone();
});

function turnMicrophoneOff() {
  if (!stopListening) return;
  stopListening();
  stopListening = null;
  drawMicrophone();
}

/** The avatar's sound is the user's own voice, delayed. It is muted, or the microphone would pick it up again. */
function drawMicrophone() {
  $("microphone").ariaPressed = String(Boolean(stopListening));
  $("hear-myself-field").hidden = !stopListening;
  live?.mute(!$("hear-myself").checked);
  showState();
}

voices.select.id = "talk-voice";
$("talk-voice-label").after(voices.root);
$("go-live").onclick = () => whileBusy($("go-live"), "Connecting…", start);
$("say").onsubmit = (event) => {
  event.preventDefault();
  say();
};
$("microphone").onclick = () =>
  whileBusy($("microphone"), "Microphone", stopListening ? turnMicrophoneOff : turnMicrophoneOn);
$("hear-myself").onchange = drawMicrophone;
$("interrupt").onclick = () => live?.interrupt();
$("hang-up").onclick = () => $("talk").close();
$("talk").onclose = closeSession;
on("edit", () => voices.select.length && voices.offer()); // The list of voices may arrive after the dialog opens.
