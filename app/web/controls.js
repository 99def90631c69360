// Builds the control for each kind of option. A control has its `nodes`, the `input` that its label is for, and a
// text `value` that is empty while the server's default applies. Its optional `draw` runs after every edit.
import { server } from "./api.js";
import { element } from "./dom.js";
import { capitalized, languageName } from "./format.js";
import { VoiceMenu } from "./voices.js";

const SLIDER_STEP = 0.05;
export const BACKGROUND_FILE = "file"; // The background option has this value while the background is a file.

const sentence = (value) => capitalized(value.replaceAll("_", " "));

/** Makes a control whose value is the input's text. The input shows `defaultText` when no value is set. */
function plain(input, defaultText = "", nodes = [input]) {
  return {
    input,
    nodes,
    get value() {
      return input.value === defaultText ? "" : input.value;
    },
    set value(text) {
      input.value = text || defaultText;
      if (input.selectedIndex < 0) input.value = defaultText; // The menu no longer offers that value.
    },
  };
}

function menu(schema, unset, label = sentence) {
  const values = new Set([...(schema.examples ?? schema.enum), schema.default ?? []].flat());
  const choices = [...values].map((value) => new Option(label(value), value));
  return element("select", {}, ...(schema.default ? [] : [new Option(unset, "")]), ...choices);
}

/** Adds a choice called `label` to a menu. It reveals the `customInput` input, for values that the menu lacks. */
function menuWithCustomValue(select, label, customInput, defaultText) {
  const choice = new Option(label, "custom");
  select.append(choice);
  const reveal = () => (customInput.hidden = !choice.selected);
  select.addEventListener("input", reveal);
  return {
    input: select,
    nodes: [select, customInput],
    get value() {
      return choice.selected ? customInput.value : select.value === defaultText ? "" : select.value;
    },
    set value(text) {
      select.value = text || defaultText;
      if (select.selectedIndex < 0) [choice.selected, customInput.value] = [true, text];
      reveal();
    },
  };
}

function languageMenu(schema, codes, unset) {
  const examples = [...codes].sort((a, b) => languageName(a).localeCompare(languageName(b)));
  return plain(menu({ ...schema, examples }, unset, languageName), schema.default ?? "");
}

const CONTROLS = {
  string: (schema) => plain(element("input", { type: "text", placeholder: schema.default ?? "" })),
  time: () => plain(element("input", { type: "text", placeholder: "0:00.00" })),
  lines: (schema) => plain(element("textarea", { rows: 4, dir: "auto", placeholder: schema.default ?? "" })),

  array(schema) {
    return plain(element("textarea", { rows: 2, placeholder: schema.default?.join("\n") || "One on each line" }));
  },

  number(schema) {
    const step = schema.multipleOf ?? (schema.type === "integer" ? 1 : "any");
    const input = element("input", { type: "number", step, placeholder: schema.default ?? "" });
    for (const [name, bound] of [
      ["min", schema.minimum],
      ["max", schema.maximum],
    ])
      if (bound !== undefined) input[name] = bound;
    return plain(input);
  },

  slider(schema) {
    const input = element("input", { type: "range", min: schema.minimum, max: schema.maximum, step: SLIDER_STEP });
    const shown = element("span", { ariaHidden: "true" });
    const control = plain(input, String(schema.default ?? 1), [
      element("div", { className: "row slider" }, input, shown),
    ]);
    control.draw = () => (shown.textContent = input.value);
    return control;
  },

  boolean(schema) {
    // A checkbox cannot leave the choice to the server, so an option without a default gets a menu.
    if (typeof schema.default !== "boolean") {
      const choices = [new Option("Automatic", ""), new Option("Yes", "true"), new Option("No", "false")];
      return plain(element("select", {}, ...choices));
    }
    const input = element("input", { type: "checkbox" });
    return {
      input,
      nodes: [input],
      get value() {
        return input.checked === schema.default ? "" : String(input.checked);
      },
      set value(text) {
        input.checked = text ? text === "true" : schema.default;
      },
    };
  },

  enum(schema) {
    const isFileType = ["format", "captions"].includes(schema.name);
    const unset = schema.name === "captions" ? "None" : "Automatic";
    return plain(menu(schema, unset, isFileType ? (value) => value.toUpperCase() : sentence), schema.default ?? "");
  },

  languages: (schema) => languageMenu(schema, schema.examples, "Detect it"),
  translations: (schema) => languageMenu(schema, server.translation_languages, "Choose a language"),

  voices() {
    const voices = new VoiceMenu();
    return {
      menu: voices,
      input: voices.select,
      nodes: [voices.root],
      get value() {
        return voices.value;
      },
      set value(name) {
        voices.wanted = name;
      },
    };
  },

  size(schema) {
    function label(size) {
      const [width, height] = size.split("x").map(Number);
      return `${width} × ${height}, ${width > height ? "wide" : width < height ? "tall" : "square"}`;
    }
    const placeholder = schema.examples[0];
    const customInput = element("input", { type: "text", ariaLabel: "Width x height", placeholder });
    return menuWithCustomValue(menu(schema, "Automatic", label), "Other…", customInput, schema.default ?? "");
  },

  background(schema) {
    const select = menu(schema, "As it is");
    const colour = element("input", { type: "color", ariaLabel: "Colour", value: "#ffffff" });
    const control = menuWithCustomValue(select, "A colour…", colour, schema.default ?? "");
    select.append(new Option("A picture or video…", BACKGROUND_FILE));
    return control;
  },
};

/** Makes an option's control. `kind` is a key of CONTROLS. Without it, the option's type decides. */
export function makeControl(schema, kind) {
  return CONTROLS[kind ?? (schema.enum ? "enum" : schema.type === "integer" ? "number" : schema.type)](schema);
}
