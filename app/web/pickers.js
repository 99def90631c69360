// The fields that take a file. The server checks each file when it is chosen; a bad one changes nothing.
import { patiently, post } from "./api.js";
import { $, emit, setText } from "./dom.js";
import { clearError, placeOf, showError } from "./errors.js";
import { duration } from "./words.js";

class Picker {
  file = null;
  about = null; // what the server found in the file
  waiting = null; // a file that is being checked
  settled = Promise.resolve(true); // whether the last file was taken, once that is known
  onChange = () => {};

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
      if (this.input.files[0]) this.offer(this.input.files[0]);
      this.input.value = ""; // so that the same file can be chosen again
    };
    this.remove.onclick = () => {
      this.set(null);
      this.input.focus();
    };
    this.draw();
  }

  /** Takes the file if the server finds it fit. During an outage it is kept until the server is back. */
  offer(file) {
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
      const send = () => post("/v1/previews/file", { [this.role]: file }, { signal });
      const about = await patiently(send, () => isWanted() && this.draw("Waiting for the server…"));
      if (isWanted()) this.set(file, about);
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
    showError(placeOf({ field: this.role }) ?? this.field, new Error(message + kept));
  }

  set(file, about = null) {
    this.checking?.abort();
    Object.assign(this, { file, about, waiting: null, settled: Promise.resolve(true) });
    clearError(this.field);
    this.onChange();
    this.draw();
    emit("edit");
  }

  draw(note = describe(this.about)) {
    const shown = this.waiting ?? this.file;
    this.root.classList.toggle("filled", Boolean(shown));
    this.name.textContent = shown?.name ?? this.prompt;
    setText(this.note, note);
    Object.assign(this.remove, { hidden: !shown, title: "Remove", ariaLabel: `Remove ${shown?.name}` });
  }
}

function describe(about) {
  if (about?.field === "image")
    return about.boxes.length > 1 ? `${about.boxes.length} faces. Pick the one that speaks.` : "One face found.";
  if (!about?.seconds) return "";
  return `${about.field === "video" ? "Footage, " : ""}${duration(about.seconds)}`;
}

/** By role. */
export const pickers = Object.fromEntries(
  [...document.querySelectorAll("[data-file]")].map((root) => [root.dataset.file, new Picker(root)]),
);
