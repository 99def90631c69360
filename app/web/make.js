// Sends the form.
import { Outage, postOnce, server } from "./api.js";
import { requireModels } from "./availability.js";
import { $, next, whileBusy } from "./dom.js";
import { clearErrorsIn, withErrorReporting } from "./errors.js";
import { isInUse } from "./form.js";
import { addJob } from "./list.js";
import { pickers } from "./pickers.js";
import { videoRequest } from "./request.js";
import { stopRecording } from "./speech.js";

/** Waits for the files that are being checked. Resolves to false if one of them was refused. */
export async function waitForFileChecks() {
  if ($("outage").textContent) throw new Outage();
  if (!server.options) await next("answer");
  const waiting = Object.values(pickers).filter((picker) => picker.waiting && isInUse(picker));
  const taken = await Promise.all(waiting.map(({ settled }) => settled));
  waiting[taken.indexOf(false)]?.input.focus();
  return taken.every(Boolean);
}

async function make() {
  await stopRecording();
  if (!(await waitForFileChecks())) return;
  clearErrorsIn($("maker"));
  const fields = videoRequest();
  await requireModels();
  addJob(await postOnce("v1/videos", fields));
}

$("maker").onsubmit = (event) => {
  event.preventDefault();
  whileBusy($("submit"), "Sending…", withErrorReporting("form", make, "The video may not have been started."));
};
