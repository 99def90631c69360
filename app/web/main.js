// Starts the page, and polls the server to keep what the page shows up to date.
import { blob, json, retryAfterOutage, server } from "./api.js";
import { refreshAvatars } from "./avatars.js";
import { $, emit, next, setBadge, setText, sleep, whileBusy } from "./dom.js";
import "./drops.js";
import { withErrorReporting } from "./errors.js";
import { refreshJobs } from "./list.js";
import "./make.js";
import { pickers } from "./pickers.js";
import { useSource } from "./speech.js";
import "./summary.js";
import "./talk.js";

const POLL_MILLISECONDS = 2000;

async function poll() {
  const known = JSON.stringify([server.options, server.dub_options]);
  Object.assign(server, await json("v1/capabilities", { isPoll: true }));
  if (JSON.stringify([server.options, server.dub_options]) !== known) emit("edit");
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
      setBadge($("server"), "failed", "Offline");
      setText($("outage"), `${error.message} Your choices are kept, and the page carries on when it is back.`);
    }
    await Promise.race([sleep(POLL_MILLISECONDS), next("key")]);
    if (document.hidden) await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
  }
}

const useExample = withErrorReporting("speaker", async () => {
  const fetchFile = async (name) => new File([await retryAfterOutage(() => blob(`static/${name}`))], name);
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
