// Tracks who speaks: a photo, footage or a saved avatar, and which face in it.
import { fileOf } from "./api.js";
import { $, element, emit } from "./dom.js";
import { valueOf } from "./options.js";
import { pickers } from "./pickers.js";

const picker = pickers.speaker;

/** Holds the saved avatar in use, and what the server found in it once that is known. */
export const saved = { avatar: null, info: null };

export const nameOfAvatar = ({ inputs }) => inputs.image ?? inputs.video;
export const speakerName = () => (saved.avatar ? nameOfAvatar(saved.avatar) : picker.file?.name);
export const speakerInfo = () => (saved.avatar ? saved.info : picker.info);
export const isFootage = () => (saved.avatar ? saved.avatar.kind === "dub" : picker.info?.field === "video");

export const markedFace = () => Number($("faces").querySelector(":checked")?.value ?? 0);

/** Returns the fields of a request that say who speaks. */
export function speakerFields() {
  if (saved.avatar) return { avatar: saved.avatar.id };
  if (!picker.file) return null;
  if (!isFootage()) return { image: picker.file, face: markedFace() };
  const head = () => fileOf(picker.info.heads[markedFace()], `face ${markedFace() + 1}.jpg`);
  const person = { main: () => null, marked: head, photo: () => pickers.person.file }[$("who").value]();
  return { video: picker.file, person };
}

/** Describes which of several people has been selected. */
export function whichPerson() {
  if (saved.avatar) return "a saved avatar";
  const faces = picker.info.boxes.length;
  const marked = `face ${markedFace() + 1} of ${faces}`;
  if (!isFootage()) return faces > 1 ? marked : "";
  const photo = pickers.person.file ? `the person in ${pickers.person.file.name}` : "a person not yet chosen";
  const main = valueOf("face") ? `face number ${valueOf("face")}` : "whoever speaks most";
  return { main, marked, photo }[$("who").value];
}

function faceButton([left, top, right, bottom], index, [width, height]) {
  const button = element("input", { type: "radio", name: "face", value: index, ariaLabel: `Face ${index + 1}` });
  const x = (pixels) => (100 * Math.min(Math.max(pixels, 0), width)) / width;
  const y = (pixels) => (100 * Math.min(Math.max(pixels, 0), height)) / height;
  const place = { left: x(left), top: y(top), width: x(right) - x(left), height: y(bottom) - y(top) };
  for (const [name, percent] of Object.entries(place)) button.style[name] = `${percent}%`;
  return button;
}

/** Selects a face in a photo. In footage, a face is selected only while the speaker is chosen by face. */
function markDefault() {
  const buttons = [...$("faces").children];
  if (isFootage() && $("who").value !== "marked") for (const button of buttons) button.checked = false;
  else if (buttons.length) buttons[markedFace()].checked = true;
}

picker.onChange = () => {
  const { boxes = [], size, picture } = picker.info ?? {};
  if (picker.file) Object.assign(saved, { avatar: null, info: null });
  $("portrait").hidden = boxes.length < 2;
  if (boxes.length > 1) $("picture").src = picture;
  $("faces").replaceChildren(...boxes.map((box, index) => faceButton(box, index, size)));
  const byMark = $("who").querySelector("[value=marked]");
  byMark.hidden = byMark.disabled = boxes.length < 2;
  if (byMark.selected) $("who").value = "main";
  markDefault();
};
$("faces").onchange = () => {
  if (isFootage()) $("who").value = "marked";
  emit("edit");
};
$("who").onchange = () => {
  markDefault();
  emit("edit");
};
