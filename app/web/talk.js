// The dialog in which the chosen speaker talks live.
import { post } from "./api.js";
import { $, on, setBadge, whileBusy } from "./dom.js";
import { clearError, mistake, reportingTo, showError } from "./errors.js";
import { speakerRequest } from "./form.js";
import { connect } from "./live.js";
import { filesAreFit } from "./make.js";
import { valueOf } from "./options.js";
import { fillVoices } from "./voices.js";

const STATES = { speech_started: "speaking", speech_ended: "listening", interrupted: "interrupted" };
let live = null; // null once it has ended

function hangUp() {
  live?.close();
  live = null;
}

async function dial() {
  hangUp();
  const speaker = speakerRequest();
  if (speaker.video) throw mistake("avatar", "To talk live with footage, save it as an avatar first.");
  const { url } = await post("/v1/live", { ...speaker, voice: $("talk-voice").value });
  let session = null;
  session = await connect(url, $("talker"), (event) => session === live && onEvent(event));
  hangUp(); // one that was opened meanwhile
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

/** From within the dialog, which may be closed before the answer comes. */
async function redial() {
  setBadge($("talk-state"), "queued", "connecting");
  await dial().catch((error) => {
    setBadge($("talk-state"), "failed", "ended");
    throw Object.assign(error, { field: "talk", reason: null });
  });
  if (!$("talk").open) hangUp();
}

const start = reportingTo("form", async () => {
  if (!(await filesAreFit())) return;
  if (!$("talk-voice").length) $("talk-voice").append(new Option(valueOf("voice")));
  await dial();
  fillVoices($("talk-voice"));
  clearError("talk");
  $("talk").showModal();
});

const say = reportingTo("talk", async () => {
  if (!live) await redial();
  live?.say($("words").value);
  live?.endTurn();
  $("words").select();
});

$("go-live").onclick = () => whileBusy($("go-live"), "Connecting…", start);
$("say").onsubmit = (event) => {
  event.preventDefault();
  say();
};
$("talk-voice").onchange = reportingTo("talk", redial);
$("interrupt").onclick = () => live?.interrupt();
$("hang-up").onclick = () => $("talk").close();
$("talk").onclose = hangUp;
on("key", () => $("talk").close());
