// Sends the form.
import { Outage, post, server } from "./api.js";
import { $, next, on, whileBusy } from "./dom.js";
import { clearErrorsIn, withErrorReporting } from "./errors.js";
import { isInUse, videoRequest } from "./form.js";
import { addJob } from "./list.js";
import { pickers } from "./pickers.js";
import { stopRecording } from "./speech.js";

// The key is kept after a request that got no response, so that a retry cannot make the same video twice.
let idempotencyKey = null;

/** Waits for the files that are being checked. Resolves to false if one of them was refused. */
export async function waitForFileChecks() {
  if ($("outage").textContent) throw new Outage();
  if (!server.options) await next("answer");
  const waiting = Object.values(pickers).filter((picker) => picker.waiting && isInUse(picker));
  const taken = await Promise.all(waiting.map(({ settled }) => settled));
  waiting[taken.indexOf(false)]?.input.focus();
  return taken.every(Boolean);
}

const make = withErrorReporting("form", async () => {
  await stopRecording();
  if (!(await waitForFileChecks())) return;
  clearErrorsIn($("maker"));
  idempotencyKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const job = await post("v1/videos", videoRequest(), { headers: { "Idempotency-Key": idempotencyKey } });
  idempotencyKey = null;
  addJob(job);
});

$("maker").onsubmit = (event) => {
  event.preventDefault();
  whileBusy($("submit"), "Sending…", make);
};
on("edit", () => (idempotencyKey = null));
