// Plays a finished video, and offers it and its captions for download.
import { blob, call, retryAfterOutage, server } from "./api.js";
import { $, element, setSource } from "./dom.js";
import { hasKey } from "./key.js";
import { choicesOf } from "./options.js";

const contentPath = (job) => `v1/videos/${job.id}/content`;

export function clearPlayer() {
  $("video").onerror = $("video").onloadedmetadata = null;
  setSource($("video"), null);
  for (const link of [$("download"), ...$("caption-links").children]) URL.revokeObjectURL(link.href);
  $("video").replaceChildren();
  $("caption-links").replaceChildren();
  $("download").hidden = true;
  $("waiting").hidden = false;
}

export async function play(job, signal) {
  const name = `talkface-${job.id.slice(-8)}`;
  const format = job.options.format ?? Object.keys(server.formats)[0];
  // A player cannot send the key, so with one the video is fetched first.
  const url = hasKey()
    ? URL.createObjectURL(await retryAfterOutage(() => blob(contentPath(job), { signal })))
    : contentPath(job);
  signal.throwIfAborted();
  Object.assign($("download"), { href: url, download: `${name}.${format}`, hidden: false });
  keepPlaying(job, url, format, signal);
  await offerCaptions(job, name, signal);
}

/**
 * Plays the video, and reloads it after an outage.
 * A video element gives the same error for an outage as for an unsupported format. So the format is
 * blamed only if loading fails again after the server has been seen to answer.
 */
function keepPlaying(job, url, format, signal) {
  const video = $("video");
  let serverAnswered = false;
  const say = (message) => {
    [video.hidden, $("waiting").hidden] = [Boolean(message), !message];
    $("message").textContent = message;
  };
  const unplayable = () => say(`This browser cannot play this ${format.toUpperCase()} file. Download it to use it.`);
  video.onloadedmetadata = () => {
    serverAnswered = false;
    if (video.videoWidth) say("");
    else unplayable();
  };
  video.onerror = async () => {
    const wait = () => {
      serverAnswered = false;
      if (!signal.aborted) say("Waiting for the server…");
    };
    const probe = () => call(contentPath(job), { signal, headers: { Range: "bytes=0-0" } });
    const failure = await retryAfterOutage(probe, wait).then(
      () => null,
      (error) => error,
    );
    if (signal.aborted) return;
    if (failure) return say(failure.message);
    if (serverAnswered) return unplayable();
    serverAnswered = true;
    video.load();
  };
  video.src = url;
}

async function offerCaptions(job, name, signal) {
  for (const format of choicesOf(server.options, "captions")) {
    const path = `v1/videos/${job.id}/captions?format=${format}`;
    const file = await retryAfterOutage(() => blob(path, { signal })).catch((error) => {
      if (error.code !== "no_captions") throw error;
    });
    if (!file || signal.aborted) return;
    const href = URL.createObjectURL(file);
    const label = `Captions (${format.toUpperCase()})`;
    $("caption-links").append(element("a", { className: "button", href, download: `${name}.${format}` }, label));
    if (format === "vtt" && !job.options.burn_captions)
      $("video").append(element("track", { kind: "captions", label: "Captions", src: href }));
  }
}
