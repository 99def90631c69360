// Runs the dialog in which the chosen speaker talks live.
import { post } from "./api.js";
import { $, on, setBadge, whileBusy } from "./dom.js";
import { clearError, fieldError, withErrorReporting, showError } from "./errors.js";
import { speakerRequest } from "./form.js";
import { connect } from "./live.js";
import { waitForFileChecks } from "./make.js";
import { valueOf } from "./options.js";
import { fillVoices } from "./voices.js";

const STATES = { speech_started: "speaking", speech_ended: "listening", interrupted: "interrupted" };
let live = null; // It is null when no session is open.

function closeSession() {
  live?.close();
  live = null;
}

async function openSession() {
  closeSession();
  const speaker = speakerRequest();
  if (speaker.video) throw fieldError("avatar", "To talk live with footage, save it as an avatar first.");
  const { url } = await post("v1/live", { ...speaker, voice: $("talk-voice").value });
  let session = null;
  session = await connect(url, $("talker"), (event) => session === live && onEvent(event));
  closeSession(); // Another session may have been opened during the wait.
  live = session;
  setBadge($("talk-state"), "succeeded", "listening");
}

function onEvent({ type, detail, reason }) {
  if (STATES[type]) setBadge($("talk-state"), "succeeded", STATES[type]);
  if (detail || reason) showError("talk", new Error(detail || reason));
  if (type !== "closed") return;
  live = null;
  setBadge($("talk-state"), "failed", "ended");
}

/** Opens a new session from within the dialog, which the user may close before the server answers. */
async function reopenSession() {
  setBadge($("talk-state"), "queued", "connecting");
  await openSession().catch((error) => {
    setBadge($("talk-state"), "failed", "ended");
    throw Object.assign(error, { field: "talk", reason: null });
  });
  if (!$("talk").open) closeSession();
}

const start = withErrorReporting("form", async () => {
  if (!(await waitForFileChecks())) return;
  if (!$("talk-voice").length) $("talk-voice").append(new Option(valueOf("voice")));
  await openSession();
  fillVoices($("talk-voice"));
  clearError("talk");
  $("talk").showModal();
});

const say = withErrorReporting("talk", async () => {
  if (!live) await reopenSession();
  live?.say($("words").value);
  live?.endTurn();
  $("words").select();
});

$("go-live").onclick = () => whileBusy($("go-live"), "Connecting…", start);
$("say").onsubmit = (event) => {
  event.preventDefault();
  say();
};
$("talk-voice").onchange = withErrorReporting("talk", reopenSession);
$("interrupt").onclick = () => live?.interrupt();
$("hang-up").onclick = () => $("talk").close();
$("talk").onclose = closeSession;
on("key", () => $("talk").close());
