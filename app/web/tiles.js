// Defines <face-tiles>, a group of radio buttons that each show a thumbnail and a name.
import { $, setText } from "./dom.js";

class FaceTiles extends HTMLElement {
  /** The value of the chosen tile, or "" if there is none. */
  get value() {
    return this.querySelector(":checked")?.value ?? "";
  }

  set value(value) {
    for (const radio of this.querySelectorAll("input")) radio.checked = radio.value === value;
  }

  /** Shows a tile for each { value, label, note, picture, disabled }. A tile that stays keeps its focus. */
  show(choices) {
    const values = new Set(choices.map(({ value }) => value));
    for (const tile of [...this.children]) if (!values.has(tile.dataset.value)) tile.remove();
    choices.forEach(({ value, label, note = "", picture, disabled = false }, index) => {
      const tile = this.tileOf(value) ?? $("tile").content.firstElementChild.cloneNode(true);
      if (this.children[index] !== tile) this.insertBefore(tile, this.children[index] ?? null);
      tile.dataset.value = value;
      tile.title = label;
      Object.assign(tile.querySelector("input"), { name: this.id, value, disabled });
      setText(tile.querySelector("strong"), label);
      setText(tile.querySelector("small"), note);
      const image = tile.querySelector("img");
      if (picture && image.src !== picture) image.src = picture;
    });
  }

  tileOf(value) {
    return [...this.children].find((tile) => tile.dataset.value === value);
  }
}

customElements.define("face-tiles", FaceTiles);
