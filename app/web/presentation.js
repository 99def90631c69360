// Tracks what is presented: a deck, a Markdown script or a recording, with its slides and pictures.
import { castMembers, castRequest, nameCast } from "./cast.js";
import { fieldError } from "./errors.js";
import { pickers } from "./pickers.js";
import { speakerRequest } from "./speaker.js";

const { presentation: source, slides, pictures } = pickers;
const SLIDES_PROMPTS = {
  deck: "Export the deck as a PDF, and drop that here or choose it",
  markdown: "For slides, drop a PDF with a page for each heading, or choose one",
  recording: "To show a picture behind the speakers, drop it here or choose one",
};
let sourceName = null; // The slides, pictures and speakers were chosen for the file of this name.

/** Returns "deck", "markdown" or "recording", or undefined until a source is chosen. */
export const sourceKind = () => source.info?.source;

export const namesPictures = () => sourceKind() === "markdown" && source.info.slides > 0;
export const isConversation = () => castMembers().length > 0;

/** Returns the fields that say what is presented and by whom. Throws if something is missing. */
export function presentationRequest() {
  if (!source.file) throw fieldError("presentation", "Choose a deck, a script or a recording first.");
  if (sourceKind() === "deck" && !slides.file) throw fieldError("slides", "Add a PDF of the deck's slides.");
  if (namesPictures() && !pictures.files.length)
    throw fieldError("pictures", "Add the pictures that the script names.");
  const fields = { presentation: source.file, slides: slides.file, files: namesPictures() ? pictures.files : [] };
  if (!isConversation()) return { ...fields, ...speakerRequest() };
  const { files, options } = castRequest({ hasVoices: sourceKind() !== "recording" });
  return { ...fields, files: [...fields.files, ...files], options: JSON.stringify(options) };
}

// A source of the same name is an edit of the last one, so it keeps what was chosen for that.
source.onChange = () => {
  const isEdit = source.file?.name === sourceName;
  sourceName = source.file?.name ?? null;
  if (!isEdit) for (const picker of [slides, pictures]) picker.set(null);
  if (source.file) slides.setPrompt(SLIDES_PROMPTS[sourceKind()]);
  const names = source.info?.speakers ?? [];
  if (!isEdit || names.length) nameCast(names, { keepMembers: isEdit });
};
