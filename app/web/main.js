// Starts the page, and polls the server to keep what the page shows up to date.
import { blob, json, retryAfterOutage, server } from "./api.js";
import { refreshAvatars } from "./avatars.js";
import "./correction.js";
import { $, emit, setBadge, setText, sleep, whileBusy } from "./dom.js";
import "./drops.js";
import { withErrorReporting } from "./errors.js";
import { refreshJobs } from "./list.js";
import "./make.js";
import { pickers } from "./pickers.js";
import { stopRecording, useSource } from "./speech.js";
import "./summary.js";
import "./talk.js";

const POLL_MILLISECONDS = 2000;

const schemas = () => JSON.stringify([server.options, server.dub_options, server.present_options]);

async function poll() {
  const known = schemas();
  Object.assign(server, await json("v1/capabilities", { isPoll: true }));
  if (schemas() !== known) emit("edit");
  await refreshAvatars(); // Avatars come first, because the job list shows their names.
  await refreshJobs();
}

async function keepPolling() {
  for (;;) {
    try {
      await poll();
      const ready = Object.keys(server.workers).length > 0;
      setBadge($("server"), ready ? "succeeded" : "queued", ready ? "Ready" : "No worker is ready");
      setText($("outage"), "");
      emit("answer");
    } catch (error) {
      if (error.status === 401) return setBadge($("server"), "canceled", "Signed out");
      setBadge($("server"), "failed", "Offline");
      setText($("outage"), `${error.message} Your choices are kept, and the page carries on when it is back.`);
    }
    await sleep(POLL_MILLISECONDS);
    if (document.hidden) await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
  }
}

const useExample = withErrorReporting("speaker", async () => {
  const fetchFile = async (name) => new File([await retryAfterOutage(() => blob(`static/${name}`))], name);
  await stopRecording(); // Otherwise the recording would arrive later, and count as the user's latest choice.
  useSource("audio");
  const fill = async (picker, name) => {
    const before = picker.settled;
    const file = await fetchFile(name);
    if (picker.settled === before) picker.offer(file); // A file that the user chose meanwhile is kept.
  };
  await Promise.all([fill(pickers.speaker, "example.jpg"), fill(pickers.audio, "example.mp3")]);
});

$("example").onclick = () => whileBusy($("example"), "Loading the example…", useExample);
emit("edit");
keepPolling();
