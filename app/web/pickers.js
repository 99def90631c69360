// Implements the file fields. The server checks each file when it is chosen, and a bad one changes nothing.
import { retryAfterOutage, post } from "./api.js";
import { $, emit, setText } from "./dom.js";
import { clearError, fieldOf, showError } from "./errors.js";
import { counted, duration } from "./format.js";

class Picker {
  file = null;
  info = null; // This holds what the server found in the file.
  waiting = null; // This holds a file while the server checks it.
  settled = Promise.resolve(true); // It resolves to whether the last file was accepted.
  onOffer = () => {};
  onChange = () => {};
  objectTo = () => null; // It returns why a file that the server accepts does not suit this field.

  constructor(root) {
    this.role = root.dataset.file;
    this.field = root.dataset.field = this.role === "background" ? "background-file" : this.role;
    this.prompt = root.textContent.trim();
    root.replaceChildren($("picker").content.cloneNode(true));
    root.classList.add("field");
    [this.input, this.name, this.note, this.remove] = root.querySelectorAll("input, strong, span, button");
    this.root = root;
    root.querySelector(".error").id = `${this.field}-error`;
    Object.assign(this.input, { id: `${this.role}-file`, accept: root.dataset.accept });
    this.input.setAttribute("aria-describedby", `${this.field}-error`);
    this.input.onchange = () => {
      if (this.input.files.length) this.take([...this.input.files]);
      this.input.value = ""; // Clearing it lets the same file be chosen again.
    };
    this.remove.onclick = () => {
      this.set(null);
      this.input.focus();
    };
    this.draw();
  }

  setPrompt(prompt) {
    this.prompt = prompt;
    if (!this.waiting) this.draw();
  }

  /** Takes the files that the user has chosen or dropped. */
  take(files) {
    if (files.length > 1) this.refuse("Drop one file at a time.");
    else this.offer(files[0]);
  }

  /** Accepts the file if it passes the server's check. During an outage it waits until the server is back. */
  offer(file) {
    this.onOffer();
    this.waiting = file;
    clearError(this.field);
    clearError(this.role);
    this.draw("Checking…");
    emit("edit");
    return (this.settled = this.#check(file));
  }

  async #check(file) {
    const isWanted = () => this.waiting === file;
    this.checking?.abort();
    const { signal } = (this.checking = new AbortController());
    try {
      const send = () => post("v1/previews/file", { [this.root.dataset.check ?? this.role]: file }, { signal });
      const info = await retryAfterOutage(send, () => isWanted() && this.draw("Waiting for the server…"));
      if (this.objectTo(info)) throw new Error(this.objectTo(info));
      if (isWanted()) this.set(file, info);
    } catch (error) {
      if (!isWanted()) return true;
      this.waiting = null;
      this.draw();
      emit("edit");
      this.refuse(error.message);
      return false;
    }
    return true;
  }

  refuse(message) {
    const kept = this.file ? ` Still using ${this.file.name}.` : "";
    showError(fieldOf({ field: this.role }) ?? this.field, new Error(message + kept));
  }

  set(file, info = null) {
    this.checking?.abort();
    Object.assign(this, { file, info, waiting: null, settled: Promise.resolve(true) });
    clearError(this.field);
    this.onChange();
    this.draw();
    emit("edit");
  }

  draw(note = describe(this.info)) {
    const shown = this.waiting ?? this.file;
    this.root.classList.toggle("filled", Boolean(shown));
    this.name.textContent = shown?.name ?? this.prompt;
    setText(this.note, note);
    Object.assign(this.remove, { hidden: !shown, title: "Remove", ariaLabel: `Remove ${shown?.name}` });
  }
}

/** Collects any number of files, which the server checks only with the job. */
class MultiplePicker extends Picker {
  files = [];

  constructor(root) {
    super(root);
    this.input.multiple = true;
  }

  /** Adds the files. One with the name of an earlier file replaces it. */
  take(files) {
    const kept = this.files.filter(({ name }) => !files.some((file) => file.name === name));
    this.set([...kept, ...files]);
  }

  set(files) {
    this.files = files ?? [];
    super.set(files && { name: files.map(({ name }) => name).join(", ") });
  }

  draw() {
    super.draw(this.file ? `${counted(this.files.length, "file")}. You can add more.` : "");
  }
}

function describe(info) {
  if (info?.field === "image") return info.boxes.length > 1 ? `${info.boxes.length} faces found.` : "One face found.";
  if (info?.field === "slides") return counted(info.slides, "page");
  if (info?.source === "deck") return `${counted(info.slides, "slide")}. The speaker notes are the script.`;
  if (info?.source === "markdown") return info.slides ? `A script with ${counted(info.slides, "picture")}` : "A script";
  if (info?.source === "recording") return `A recording, ${duration(info.seconds)}`;
  if (!info?.seconds) return "";
  return `${info.field === "video" ? "Footage, " : ""}${duration(info.seconds)}`;
}

/** Maps each file's role to its picker. */
export const pickers = {};

/** Turns an element that has a data-file attribute into a picker. */
export function addPicker(root) {
  return (pickers[root.dataset.file] = "multiple" in root.dataset ? new MultiplePicker(root) : new Picker(root));
}

document.querySelectorAll("[data-file]").forEach(addPicker);
