// Displays one job. It is polled, so changes made by other clients show too.
import { json, Outage, remove } from "./api.js";
import { avatarName, findAvatar } from "./avatars.js";
import { $, emit, next, setBadge, setText, sleep } from "./dom.js";
import { clearError, withErrorReporting, showError } from "./errors.js";
import { clearPlayer, play } from "./player.js";
import { capitalized, duration, excerpt, languageName, when } from "./format.js";

const PAUSE_MILLISECONDS = 100; // This pause separates the long polls of a running job.
const MAX_QUOTED_LINES = 3;
// These failures lie with the server and may pass. After any other, the same inputs would fail in the same way.
const SERVER_FAILURES = [
  "device_unavailable",
  "model_unavailable",
  "output_failed",
  "service_failed",
  "storage_unavailable",
  "worker_failed",
];
const UNCHANGED_CAUSES = {
  no_face: "no face was found",
  other_people: "only other people were found",
  unidentified: "the server cannot recognise the speaker in another scene",
  turned: "the speaker is turned away",
  covered: "the mouth is covered",
  out_of_frame: "the mouth is outside the picture",
  too_brief: "the mouth is in view too briefly",
};

/** `job` is the displayed job. `gone` holds the ids that are known to be deleted. A change to either emits "job". */
export const shown = { job: null, gone: new Set() };
let pollController = new AbortController();

export const isActive = (job) => job.status === "queued" || job.status === "running";

function canRetry({ status, error, avatar }) {
  const hasSpeaker = !avatar || (findAvatar(avatar) && !findAvatar(avatar).error);
  return status === "failed" && SERVER_FAILURES.includes(error.code) && Boolean(hasSpeaker);
}

export function titleOf({ inputs, options, avatar }) {
  const { presentation, image, video, audio, script, driving_video: driving, keypoints } = inputs;
  const cast = options.speaker?.map((pair) => pair.split("=")[0]).join(", ");
  const speaker = image ?? video ?? (avatar ? avatarName(avatar) : cast);
  if (options.translate) return `${speaker} in ${languageName(options.translate)}`;
  const speech = audio ?? script ?? (options.text && excerpt(options.text));
  const parts = presentation ? [presentation, speaker] : [speaker, speech, driving ?? keypoints];
  return parts.filter(Boolean).join(" + ");
}

export function showJob(job, { focus = true } = {}) {
  pollController.abort();
  pollController = new AbortController();
  clearPlayer();
  clearError("videos");
  $("current").hidden = !job;
  shown.job = null;
  if (!job) return emit("job");
  draw(job, pollController.signal);
  follow(job.id, pollController.signal);
  if (focus) $("current").focus({ preventScroll: true });
  $("current").scrollIntoView({ block: "nearest" });
}

async function follow(id, signal) {
  while (!signal.aborted) {
    await (isActive(shown.job) && !document.hidden ? sleep(PAUSE_MILLISECONDS) : next("answer"));
    try {
      const job = await json(`v1/videos/${id}`, { signal, headers: { Prefer: "wait=1" } });
      if (!signal.aborted) draw(job, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 404) return forget(id, "That video has been deleted, or has expired.");
      if (error instanceof Outage && isActive(shown.job)) setText($("message"), "Waiting for the server…");
      await next("answer");
    }
  }
}

function forget(id, message) {
  const hadFocus = $("current").contains(document.activeElement);
  shown.gone.add(id);
  if (shown.job?.id === id) showJob(null);
  else emit("job");
  if (message) showError("videos", new Error(message));
  if (hadFocus) ($("jobs").querySelector("button") ?? $("submit")).focus();
}

function draw(job, signal) {
  const [before, active] = [shown.job?.status, isActive(job)];
  shown.job = job;
  if (!active && document.activeElement === $("cancel")) $("current").focus();
  setText($("current-title"), titleOf(job));
  setBadge($("status"), job.status);
  $("waiting").classList.toggle("failed", job.status === "failed");
  $("progress").hidden = $("cancel").hidden = !active;
  if (job.progress) $("progress").value = job.progress;
  else $("progress").removeAttribute("value");
  $("retry").hidden = !canRetry(job);
  $("correct").hidden = !job.result?.translation;
  $("actions").hidden = $("delete").hidden = active;
  setText($("facts"), facts(job));
  if (job.status !== "succeeded" || before !== "succeeded") setText($("message"), message(job));
  if (job.status === "succeeded" && before !== "succeeded") {
    play(job, signal).catch((error) => signal.aborted || error.status === 404 || showError("videos", error));
  }
  emit("job");
}

function message(job) {
  const stage = capitalized(job.stage ?? "starting");
  return {
    queued: job.notice ?? "Waiting for a worker…",
    running: job.progress ? `${stage}, ${Math.round(100 * job.progress)}%` : `${stage}…`,
    succeeded: "Loading the video…",
    failed: job.error?.message,
    canceled: "This video was canceled.",
  }[job.status];
}

function describeUnchanged({ unchanged, unchanged_reasons: gaps }) {
  const seconds = unchanged?.reduce((sum, [from, to]) => sum + to - from, 0);
  const causes = [...new Set(gaps?.map(({ reason }) => UNCHANGED_CAUSES[reason]))].filter(Boolean).join("; ");
  return seconds && `For ${duration(seconds)} the footage is unchanged${causes && `: ${causes}`}.`;
}

function describeUnfitted({ unfitted = [] }) {
  const quoted = unfitted.slice(0, MAX_QUOTED_LINES).map(({ text }) => excerpt(text));
  const more = unfitted.length > quoted.length ? `, and ${unfitted.length - quoted.length} more` : "";
  return quoted.length && `These lines were too long for their times: ${quoted.join(", ")}${more}.`;
}

function facts(job) {
  const { result, expires_at: expiry } = job;
  const kept = expiry && `Kept until ${when(expiry)}.`;
  const advice = job.status === "failed" && !canRetry(job) && "Change what is in the form, and make a new video.";
  if (!result) return [advice, kept].filter(Boolean).join(" ");
  const seed = result.seed === undefined ? "" : `, seed ${result.seed}`;
  const made = `${result.size.join(" × ")}, ${duration(result.seconds ?? result.frames / result.fps)}${seed}.`;
  const cut =
    result.speech_cut_seconds &&
    `The last ${duration(result.speech_cut_seconds)} of the speech was cut off, because the video ends first.`;
  const dropped = result.dropped?.length && `Not copied from the video: ${result.dropped.join(", ")}.`;
  const flattened =
    result.transparency === "flattened" &&
    "The transparent video was put on white. Choose WebM or MOV to keep it transparent.";
  const unchanged = result.sound_only
    ? "Nobody who speaks is on screen, so only the sound was dubbed."
    : describeUnchanged(result);
  const unfitted = describeUnfitted(result);
  const slowed =
    result.slowed_seconds && `The picture is slowed by ${duration(result.slowed_seconds)} to fit the speech.`;
  return [made, unchanged, unfitted, slowed, cut, dropped, flattened, kept].filter(Boolean).join(" ");
}

async function act(action) {
  const { id } = shown.job;
  const job = await json(`v1/videos/${id}/${action}`, { method: "POST" });
  if (shown.job?.id === id) showJob(job);
}

async function deleteShown() {
  const { id } = shown.job;
  if (!confirm("Delete this video for good?")) return;
  await remove(`v1/videos/${id}`);
  forget(id);
}

$("cancel").onclick = withErrorReporting("videos", () => act("cancel"), "The video may not have been canceled.");
$("retry").onclick = withErrorReporting("videos", () => act("retry"), "The video may not have been started again.");
$("delete").onclick = withErrorReporting("videos", deleteShown, "The video may not have been deleted.");
