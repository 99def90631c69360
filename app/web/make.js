// Sends the form.
import { Outage, post, server } from "./api.js";
import { $, next, on, whileBusy } from "./dom.js";
import { clearErrorsIn, reportingTo } from "./errors.js";
import { isInUse, videoRequest } from "./form.js";
import { addJob } from "./list.js";
import { pickers } from "./pickers.js";
import { stopRecording } from "./speech.js";

// Kept from a try that had no answer, so that the next cannot make the same video twice.
let idempotencyKey = null;

/** Waits for the files that are being checked. False if one of them was refused. */
export async function filesAreFit() {
  if ($("outage").textContent) throw new Outage();
  if (!server.options) await next("answer");
  const waiting = Object.values(pickers).filter((picker) => picker.waiting && isInUse(picker));
  const taken = await Promise.all(waiting.map(({ settled }) => settled));
  waiting[taken.indexOf(false)]?.input.focus();
  return taken.every(Boolean);
}

const make = reportingTo("form", async () => {
  await stopRecording();
  if (!(await filesAreFit())) return;
  clearErrorsIn($("maker"));
  idempotencyKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const job = await post("/v1/videos", videoRequest(), { headers: { "Idempotency-Key": idempotencyKey } });
  idempotencyKey = null;
  addJob(job);
});

$("maker").onsubmit = (event) => {
  event.preventDefault();
  whileBusy($("submit"), "Sending…", make);
};
on("edit", () => (idempotencyKey = null));
