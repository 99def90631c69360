// Asks the server whether it has the models that the form's choices need, as soon as each choice is made.
import { json, server } from "./api.js";
import { castMembers } from "./cast.js";
import { on } from "./dom.js";
import { clearError, fieldError, showError } from "./errors.js";
import { conditions, voiceLanguage } from "./form.js";
import { controlOf, valueOf } from "./options.js";
import { currentTranslation } from "./translation.js";
import { MATCHED_VOICE } from "./voices.js";

const reasons = new Map(); // Maps a query to a promise of why the server lacks it, if it does.
const checked = new Map(); // Maps a field to the queries that were last checked for it, as one string.
const marked = new Set(); // These fields show that a model is missing.

const query = (need, name) => String(new URLSearchParams({ need, ...(name && { name }) }));

function voiceQueries(voice) {
  if (voice !== MATCHED_VOICE.value) return [query("voice", voice || server.options.properties.voice.default)];
  return [query("matched_voice", voiceLanguage() || "en")];
}

/** A window needs no cut-out. A presentation has windows unless it is told otherwise. */
function needsCutout({ present }) {
  const isInWindow = valueOf("shape") ? valueOf("shape") !== "cutout" : present || /^top/.test(valueOf("position"));
  return valueOf("background") && !isInWindow;
}

/** Maps each field to the queries for what its choice needs, in the page's order. */
function needsOfFields() {
  const [met, needs] = [conditions(), new Map()];
  const transcription = query("transcription");
  if (met.oneSpeaker && met.personPhoto) needs.set("person", [query("recognition")]);
  if (met.conversation && !met.presentsScript) needs.set("cast", [transcription]);
  if (met.conversation && met.presentsScript) {
    for (const { voiceField, voice } of castMembers()) needs.set(voiceField, voiceQueries(voice.value));
  }
  if (met.translate && valueOf("translate") && !currentTranslation()) {
    needs.set("translate", [transcription, query("translation", valueOf("translate"))]);
  }
  if (met.oneVoice && !(met.translate && !valueOf("translate"))) {
    needs.set("voice", voiceQueries(valueOf("voice")));
  }
  if (controlOf("engine").value) needs.set("engine", [query("engine", valueOf("engine"))]);
  if (needsCutout(met)) needs.set("background", [query("matting")]);
  if (met.transcribed) needs.set(met.burned ? "burn_captions" : "captions", [transcription]);
  return needs;
}

/** A question that gets no answer refuses nothing, because the job itself will be checked too. */
async function ask(wanted) {
  const { reason } = await json(`v1/availability?${wanted}`, { isPoll: true }).catch(() => ({}));
  if (reason) reasons.delete(wanted); // The operator may add the model.
  return reason;
}

async function firstReason(queries) {
  for (const wanted of queries) if (!reasons.has(wanted)) reasons.set(wanted, ask(wanted));
  return (await Promise.all(queries.map((wanted) => reasons.get(wanted)))).find(Boolean);
}

/** Throws for the first choice that the server cannot honour. */
export async function requireModels() {
  for (const [field, queries] of needsOfFields()) {
    const reason = await firstReason(queries);
    if (!reason) continue;
    marked.add(field);
    throw fieldError(field, reason);
  }
}

async function checkField(field, queries) {
  checked.set(field, String(queries));
  const reason = await firstReason(queries);
  if (!reason || checked.get(field) !== String(queries)) return;
  marked.add(field);
  showError(field, new Error(reason));
}

function checkChangedFields() {
  if (!server.options) return;
  const needs = needsOfFields();
  for (const [field, queries] of checked) {
    if (queries === String(needs.get(field))) continue;
    checked.delete(field);
    if (marked.delete(field)) clearError(field);
  }
  for (const [field, queries] of needs) if (!checked.has(field)) checkField(field, queries);
}

on("edit", checkChangedFields);
on("task", () => checked.clear()); // A change of task clears the form's errors, so they are shown again.
