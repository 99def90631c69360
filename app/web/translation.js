// Lets the user read and correct a translation's lines before they are dubbed.
import { $, emit, on, setText } from "./dom.js";
import { clearError, fieldError, withErrorReporting } from "./errors.js";
import { canPlayFootage, playFootage, transcribeFootage, transcriptionObstacle } from "./footage.js";
import { clock } from "./format.js";
import { valueOf } from "./options.js";
import { speakerInfo, speakerName, speakerRequest } from "./speaker.js";
import { formatTranslation } from "./subtitles.js";

// Maps a language to the footage's translation, so that a look at another language loses no correction.
const translations = new Map();
let pending = null; // This is { language, controller } while the server translates.
let drawn; // The list shows this translation.

/** Returns the translation into the chosen language, if there is one yet. */
export const currentTranslation = () => translations.get(valueOf("translate"));

export const hasTranslation = (language) => translations.has(language);

/** Shows a translation in the editor, and moves the focus to its first line. */
export function editTranslation(translation) {
  translations.set(translation.language, translation);
  clearError("lines");
  emit("edit");
  if (!$("lines").closest("[hidden]")) $("lines").querySelector("textarea")?.focus();
}

function checkChoices() {
  speakerRequest();
  if (speakerInfo()?.has_sound === false) throw fieldError("speaker", `${speakerName()} has no sound to translate.`);
  if (!valueOf("translate")) throw fieldError("translate", "Choose the language to translate into.");
}

/** Returns the fields that a translated dub needs beside its options. Throws if something is missing. */
export function translationRequest() {
  checkChoices();
  if (pending) throw fieldError("lines", "The lines are still being translated. Wait for them, or cancel.");
  const translation = currentTranslation();
  if (!translation) return {};
  if (!translation.lines.some(({ text }) => text.trim())) throw fieldError("lines", "Every line is empty.");
  return { script: new File([formatTranslation(translation)], `lines.${translation.language}.vtt`) };
}

async function translate() {
  checkChoices();
  const [language, controller] = [valueOf("translate"), new AbortController()];
  pending = { language, controller };
  draw();
  $("discard-lines").focus();
  try {
    const options = { translate: language, speakers: "true", language: valueOf("language") };
    const { lines } = await transcribeFootage(options, controller.signal);
    pending = null;
    editTranslation({ language, voices: {}, lines });
  } finally {
    if (pending?.controller === controller) cancel();
  }
}

function cancel() {
  const hadFocus = document.activeElement === $("discard-lines");
  pending?.controller.abort();
  pending = null;
  draw();
  if (hadFocus) $("check-lines").focus();
}

function discard() {
  if (!pending && !confirm("Discard these lines, with your corrections?")) return;
  clearError("lines");
  translations.delete(valueOf("translate"));
  cancel();
  emit("edit");
}

function rowOf(line, index, speakers) {
  const row = $("line").content.firstElementChild.cloneNode(true);
  const [play, time, menu, box] = row.querySelectorAll("button, time, select, textarea");
  time.textContent = clock(line.start);
  play.ariaLabel = `Play the original of line ${index + 1}`;
  play.onclick = () => playFootage(line.start, line.end);
  menu.append(...speakers.map((name) => new Option(name)));
  Object.assign(menu, { value: line.speaker, hidden: speakers.length < 2, ariaLabel: `Speaker of line ${index + 1}` });
  menu.oninput = () => (line.speaker = menu.value);
  Object.assign(box, { value: line.text, lang: drawn.language, ariaLabel: `Line ${index + 1}` });
  box.oninput = () => {
    line.text = box.value;
    clearError("lines");
  };
  return row;
}

function hint() {
  if (pending) return "Translating. This can take as long as the video.";
  if (drawn) return "These lines will be spoken as you leave them. An empty one is left out.";
  if (speakerInfo()?.has_sound === false) return transcriptionObstacle();
  if (transcriptionObstacle()) return `${transcriptionObstacle()} Make this one first, and then correct its lines.`;
  return "Machine translation makes mistakes. You can correct them before the video is made.";
}

function draw() {
  if (pending && pending.language !== valueOf("translate")) return cancel();
  if (drawn !== currentTranslation()) {
    drawn = currentTranslation();
    const lines = drawn?.lines ?? [];
    const speakers = [...new Set(lines.map(({ speaker }) => speaker).filter(Boolean))];
    $("lines").replaceChildren(...lines.map((line, index) => rowOf(line, index, speakers)));
  }
  $("lines").classList.toggle("unplayable", !canPlayFootage());
  $("check-lines").hidden = Boolean(pending || drawn || transcriptionObstacle());
  $("discard-lines").hidden = !pending && !drawn;
  setText($("discard-lines"), pending ? "Cancel" : "Discard the lines");
  $("lines-progress").hidden = !pending;
  setText($("lines-state"), hint());
}

$("check-lines").onclick = withErrorReporting("lines", translate);
$("discard-lines").onclick = discard;
on("speaker", () => {
  translations.clear();
  clearError("lines");
  cancel();
});
on("task", cancel);
on("edit", draw);
