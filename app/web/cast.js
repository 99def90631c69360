// Implements the speakers of a conversation, each of whom has a name, a photo and a voice.
import { $, emit } from "./dom.js";
import { clearError, fieldError } from "./errors.js";
import { addPicker } from "./pickers.js";
import { VoiceMenu } from "./voices.js";

const ORDINALS = ["First", "Second", "Third", "Fourth"];
const ANY_VOICE = { value: "", label: "Automatic" };

class Member {
  voice = new VoiceMenu();

  constructor(index) {
    this.number = index + 1;
    this.root = $("member").content.firstElementChild.cloneNode(true);
    [this.portrait, this.nameInput] = this.root.querySelectorAll("img, input");
    const [nameField, photoField, voiceField] = this.root.querySelectorAll(".field");
    this.root.querySelector("legend").textContent = `${ORDINALS[index]} speaker`;
    this.nameField = nameField.dataset.field = `name-${this.number}`;
    this.voiceField = voiceField.dataset.field = this.voice.select.id = `voice-${this.number}`;
    voiceField.querySelector("label").htmlFor = this.voice.select.id;
    voiceField.querySelector("label").after(this.voice.root);
    photoField.dataset.file = this.root.dataset.drop = `photo-${this.number}`;
    $("cast").append(this.root);

    this.photo = addPicker(photoField);
    this.photo.objectTo = ({ field }) => field !== "image" && "A conversation takes photos, and not footage.";
    this.photo.onChange = () => {
      this.portrait.hidden = !this.photo.file;
      if (this.photo.file) this.portrait.src = this.photo.info.heads[0];
    };
    for (const field of [nameField, voiceField]) {
      field.oninput = () => {
        clearError(field.dataset.field);
        emit("edit");
      };
    }
  }

  get name() {
    return this.nameInput.value.trim();
  }

  reset() {
    this.voice.wanted = "";
    this.photo.set(null);
  }
}

const members = ORDINALS.map((_, index) => new Member(index));

/** Returns the speakers of the conversation. There are none while one person presents. */
export const castMembers = () => members.slice(0, Number($("cast-size").value));

/** Gives the cast these names. With `keepMembers`, a speaker who keeps their name keeps their photo and voice. */
export function nameCast(names, { keepMembers }) {
  $("cast-size").value = String(names.length);
  $("cast-size").querySelector("[value='1']").hidden = names.length !== 1;
  members.forEach((member, index) => {
    const name = names[index] ?? `Speaker ${member.number}`;
    if (!keepMembers || member.name !== name) member.reset();
    member.nameInput.value = name;
  });
}

export function drawCast() {
  for (const member of members) {
    member.root.hidden = !castMembers().includes(member);
    if (!member.voice.root.closest("[hidden]")) member.voice.offer({ automatic: ANY_VOICE });
  }
}

/** Returns the speakers' photos, and the options that name them. Throws if something is missing. */
export function castRequest({ hasVoices }) {
  const [files, options] = [[], { speaker: [], speaker_voice: [] }];
  const names = new Set();
  for (const { name, number, nameField, photo, voice } of castMembers()) {
    if (!name || name.includes("=")) throw fieldError(nameField, "Give the name that starts this speaker's lines.");
    if (names.has(name.toLowerCase())) throw fieldError(nameField, "Another speaker has this name.");
    if (!photo.file) throw fieldError(photo.field, `Choose a photo of ${name}.`);
    names.add(name.toLowerCase());
    // The folder keeps two photos of one name apart. A browser would rewrite quotes in a file's name.
    const path = `speaker-${number}/${photo.file.name.replace(/[^\p{L}\p{N}.-]/gu, "_")}`;
    files.push(new File([photo.file], path));
    options.speaker.push(`${name}=${path}`);
    if (hasVoices && voice.value) options.speaker_voice.push(`${name}=${voice.value}`);
  }
  return { files, options };
}

$("cast-size").onchange = () => emit("edit");
nameCast([], { keepMembers: true });
