// Tracks who speaks: a photo, footage or a saved avatar, and which person in it.
import { post, retryAfterOutage } from "./api.js";
import { $, emit, on, setText } from "./dom.js";
import { clearError, fieldError, showError } from "./errors.js";
import { duration } from "./format.js";
import { pickers } from "./pickers.js";
import { needsFootage } from "./task.js";
import "./tiles.js";

const picker = pickers.speaker;
const who = $("maker").elements.who;
// This is the avatar in use, what the server found in it once that is known, and the file if it was just saved.
const saved = { avatar: null, info: null, file: null };
let announced = null; // The last "speaker" event was about this file or avatar's id.
let people = null; // These are the people in the footage, once they have been looked for.
let search = new AbortController();

export const chosenAvatar = () => saved.avatar;
export const nameOfAvatar = ({ name, inputs }) => name ?? inputs.image ?? inputs.video;
export const speakerFile = () => (saved.avatar ? saved.file : picker.file);
export const speakerName = () => (saved.avatar ? nameOfAvatar(saved.avatar) : picker.file?.name);
export const speakerInfo = () => (saved.avatar ? saved.info : picker.info);
export const isFootage = () => (saved.avatar ? saved.avatar.kind === "dub" : picker.info?.field === "video");

/** Returns how the person in footage is chosen: "automatic", "face" or "photo". */
export const personChoice = () => (isFootage() && !saved.avatar ? who.value : "automatic");

/** Returns the number of the chosen face, or null if no face is chosen by its number. */
export function chosenFace() {
  const isByFace = picker.file && (!isFootage() || personChoice() === "face");
  return isByFace && $("faces").value ? Number($("faces").value) : null;
}

/** Makes an avatar the speaker, or with null stops using one. */
export function useAvatar(avatar, { info = null, file = null } = {}) {
  Object.assign(saved, { avatar, info, file });
  if (avatar) return picker.set(null);
  announceSpeaker();
  emit("edit");
}

/** Records newer facts about the avatar that is in use. */
export const updateAvatar = (facts) => Object.assign(saved, facts);

/** Says why the speaker does not suit the task, or returns "" if it does. */
export function speakerFault() {
  return needsFootage() && speakerName() && !isFootage() ? `${speakerName()} is a photo. Choose a video.` : "";
}

/** Returns the fields that say who speaks. Throws if something is missing. */
export function speakerRequest() {
  const missing = needsFootage() ? "Choose a video first." : "Choose a photo or footage first.";
  if (!speakerName() || speakerFault()) throw fieldError("speaker", missing);
  if (saved.avatar) return { avatar: saved.avatar.id };
  if (!isFootage()) return { image: picker.file, face: chosenFace() };
  if (personChoice() === "face" && chosenFace() === null) throw fieldError("faces", "No face is chosen yet.");
  const person = personChoice() === "photo" ? pickers.person.file : null;
  if (personChoice() === "photo" && !person) throw fieldError("person", "Choose a photo of the person.");
  return { video: picker.file, face: chosenFace(), person };
}

/** Describes which of several people has been chosen. */
export function whichPerson() {
  if (saved.avatar) return "a saved avatar";
  const count = $("faces").children.length;
  const face = chosenFace() === null ? "a face not yet chosen" : `face ${chosenFace() + 1} of ${count}`;
  if (!isFootage()) return count > 1 ? face : "";
  const photo = pickers.person.file ? `the person in ${pickers.person.file.name}` : "a person not yet chosen";
  return { automatic: "whoever speaks", face, photo }[personChoice()];
}

/** Returns the number of the chosen person's face in the frame that stands for the footage, or null. */
export function faceInStill() {
  if (chosenFace() === null) return null;
  const [left, top, right, bottom] = people[chosenFace()].box;
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const index = picker.info.boxes.findIndex((box) => box[0] < x && x < box[2] && box[1] < y && y < box[3]);
  return index < 0 ? null : index;
}

const faceTile = (picture, index) => ({ value: String(index), label: `Face ${index + 1}`, picture });

/** Has the server track the whole footage, so that someone who enters late is offered too. */
async function findPeople() {
  const { signal } = (search = new AbortController());
  setText($("faces-state"), "Looking for everyone in the video…");
  const ask = () => post("v1/previews/people", { video: picker.file }, { signal });
  const found = await retryAfterOutage(ask).catch((error) => error);
  if (signal.aborted) return;
  setText($("faces-state"), "");
  if (found.data?.length) showPeople(found.data);
  else who.value = "automatic";
  emit("edit");
  if (!people) showError("faces", found instanceof Error ? found : new Error("Nobody was found in the video."));
}

function showPeople(found) {
  people = found;
  clearError("faces");
  $("faces").show(
    people.map(({ portrait, face, seconds, clear_seconds: clearSeconds }) => ({
      ...faceTile(portrait, face),
      note: clearSeconds ? duration(seconds) : "Mouth hidden",
      disabled: !clearSeconds,
    })),
  );
  $("faces").value = String(people.find((person) => person.main_speaker && person.clear_seconds)?.face);
}

function stopSearch() {
  search.abort();
  setText($("faces-state"), "");
  clearError("faces");
}

/** Emits "speaker" if the speaker has changed. Saving a file as an avatar does not change it. */
function announceSpeaker() {
  const current = speakerFile() ?? saved.avatar?.id ?? null;
  if (current === announced) return;
  announced = current;
  emit("speaker");
}

// A person is chosen among those of one file, so the choice ends with that file.
picker.onChange = () => {
  if (picker.file) Object.assign(saved, { avatar: null, info: null, file: null });
  stopSearch();
  people = null;
  who.value = "automatic";
  $("faces").show(picker.info?.field === "image" ? picker.info.heads.map(faceTile) : []);
  $("faces").value = "0";
  announceSpeaker();
  pickers.person.set(null);
};
for (const radio of who) {
  radio.onchange = () => {
    stopSearch();
    if (who.value === "face" && !people) findPeople();
    emit("edit");
  };
}
$("faces").onchange = () => emit("edit");
on("edit", () => {
  $("faces").hidden = isFootage() ? personChoice() !== "face" || !people : $("faces").children.length < 2;
  setText($("speaker-fault"), speakerFault());
});
