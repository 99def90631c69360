// The control for each kind of option. Each has its `nodes`, the `input` that its label is for, and a
// `value`, as text, that is empty while the server's default holds. Its `draw`, if any, follows every edit.
import { element } from "./dom.js";
import { fillVoices } from "./voices.js";
import { capitalized } from "./words.js";

const SLIDER_STEP = 0.05;
export const BACKDROP = "file"; // the background's value while a file takes its place

const sentence = (value) => capitalized(value.replaceAll("_", " "));

/** Of an input whose text is the value, and which shows `standard` for the default. */
function plain(input, standard = "", nodes = [input]) {
  return {
    input,
    nodes,
    get value() {
      return input.value === standard ? "" : input.value;
    },
    set value(text) {
      input.value = text || standard;
      if (input.selectedIndex < 0) input.value = standard; // a menu that no longer has it
    },
  };
}

function menu(about, unset, label = sentence) {
  const values = new Set([...(about.examples ?? about.enum), about.default ?? []].flat());
  const choices = [...values].map((value) => new Option(label(value), value));
  return element("select", {}, ...(about.default ? [] : [new Option(unset, "")]), ...choices);
}

/** A menu whose choice `label` reveals the `own` input, for a value that the menu lacks. */
function menuOrOwn(select, label, own, standard) {
  const choice = new Option(label, "own");
  select.append(choice);
  const reveal = () => (own.hidden = !choice.selected);
  select.addEventListener("input", reveal);
  return {
    input: select,
    nodes: [select, own],
    get value() {
      return choice.selected ? own.value : select.value === standard ? "" : select.value;
    },
    set value(text) {
      select.value = text || standard;
      if (select.selectedIndex < 0) [choice.selected, own.value] = [true, text];
      reveal();
    },
  };
}

const CONTROLS = {
  string: (about) => plain(element("input", { type: "text", placeholder: about.default ?? "" })),
  lines: (about) => plain(element("textarea", { rows: 5, placeholder: about.default ?? "" })),

  number(about) {
    const step = about.multipleOf ?? (about.type === "integer" ? 1 : "any");
    const input = element("input", { type: "number", step, placeholder: about.default ?? "" });
    for (const [name, bound] of [
      ["min", about.minimum],
      ["max", about.maximum],
    ])
      if (bound !== undefined) input[name] = bound;
    return plain(input);
  },

  slider(about) {
    const input = element("input", { type: "range", min: about.minimum, max: about.maximum, step: SLIDER_STEP });
    const shown = element("span", { ariaHidden: "true" });
    const control = plain(input, String(about.default), [element("div", { className: "row slider" }, input, shown)]);
    control.draw = () => (shown.textContent = input.value);
    return control;
  },

  boolean(about) {
    const input = element("input", { type: "checkbox" });
    return {
      input,
      nodes: [input],
      get value() {
        return input.checked === about.default ? "" : String(input.checked);
      },
      set value(text) {
        input.checked = text ? text === "true" : about.default;
      },
    };
  },

  enum(about) {
    const isFileType = ["format", "captions"].includes(about.name);
    const unset = about.name === "captions" ? "None" : "Automatic";
    return plain(menu(about, unset, isFileType ? (value) => value.toUpperCase() : sentence), about.default ?? "");
  },

  languages(about) {
    const names = new Intl.DisplayNames("en", { type: "language" });
    const name = (code) => names.of(code.replace("_", "-"));
    const examples = [...about.examples].sort((a, b) => name(a).localeCompare(name(b)));
    return plain(menu({ ...about, examples }, "Detect it", name), about.default ?? "");
  },

  voices(about) {
    const select = element("select", {}, new Option(about.default));
    const control = plain(select, about.default);
    control.draw = () => select.closest("[hidden]") || fillVoices(select);
    return control;
  },

  size(about) {
    function label(size) {
      const [width, height] = size.split("x").map(Number);
      return `${width} × ${height}, ${width > height ? "wide" : width < height ? "tall" : "square"}`;
    }
    const own = element("input", { type: "text", ariaLabel: "Width x height", placeholder: about.examples[0] });
    return menuOrOwn(menu(about, "Automatic", label), "Other…", own, about.default ?? "");
  },

  background(about) {
    const select = menu(about, "As it is");
    const colour = element("input", { type: "color", ariaLabel: "Colour", value: "#ffffff" });
    const control = menuOrOwn(select, "A colour…", colour, about.default ?? "");
    select.append(new Option("A picture or video…", BACKDROP));
    return control;
  },
};

/** `kind` is a key of CONTROLS. Without it, the option's type decides. */
export function makeControl(about, kind) {
  return CONTROLS[kind ?? (about.enum ? "enum" : about.type === "integer" ? "number" : about.type)](about);
}
