// Implements a menu of the server's voices, with a button that plays a sample of the one that is shown.
import { blob, formData, json, retryAfterOutage, server } from "./api.js";
import { element, emit, whileBusy } from "./dom.js";
import { clearError, showError } from "./errors.js";
import { capitalized, languageName, withoutRegion } from "./format.js";

export const MATCHED_VOICE = { value: "match", label: "Most like the speaker" };

const SAMPLE_TEXTS = {
  de: "Guten Tag. So klingt meine Stimme.",
  en: "Hello. This is how I sound.",
  es: "Hola. Así suena mi voz.",
  fr: "Bonjour. Voici le son de ma voix.",
  hi: "नमस्ते। मेरी आवाज़ ऐसी है।",
  it: "Ciao. Questa è la mia voce.",
  nl: "Hallo. Zo klinkt mijn stem.",
  pt: "Olá. Esta é a minha voz.",
  ru: "Здравствуйте. Так звучит мой голос.",
  zh: "你好。这是我的声音。",
};
const SAMPLE_IN_ANY_LANGUAGE = "1, 2, 3, 4, 5.";
const REGION_NAMES = new Intl.DisplayNames("en", { type: "region", style: "short" });

const samples = new Map(); // Maps a voice's name to the URL of its sample.
const samplePlayer = new Audio(); // All menus share it, so only one sample plays at a time.
let voices = null; // The list is asked for only when a menu is first shown.
let isLoading = false;

const findVoice = (name) => voices?.find((voice) => voice.name === name);
const serviceVoice = () => voices?.find(({ family }) => family === "service");
const defaultVoice = () => serviceVoice()?.name ?? server.options.properties.voice.default;

async function loadVoices() {
  if (voices || isLoading) return;
  isLoading = true;
  // After a failure the menus still have the default voice, and the next edit asks again.
  const listing = await retryAfterOutage(() => json("v1/voices")).catch(() => null);
  isLoading = false;
  if (!listing) return;
  voices = listing.data;
  emit("edit");
}

/** Returns a voice's name for people to read. */
export function voiceLabel(name) {
  if (name === MATCHED_VOICE.value && !serviceVoice()) return "the voice most like the speaker";
  return findVoice(name)?.label ?? "the default voice";
}

function choiceOf({ name, label, sex, language }) {
  const code = language?.match(/-([a-z]{2})$/i)?.[1].toUpperCase();
  const region = code && REGION_NAMES.of(code);
  return new Option([label, sex, region].filter(Boolean).join(", "), name);
}

/** Returns the voices as a group of choices for each language. The default voice's group is first. */
function groupsOf(offered) {
  const titleOf = ({ language, group }) => (language ? languageName(withoutRegion(language)) : capitalized(group));
  const first = findVoice(defaultVoice()) && titleOf(findVoice(defaultVoice()));
  const titles = [...new Set(offered.map(titleOf))].sort((a, b) => (b === first) - (a === first) || a.localeCompare(b));
  return titles.map((label) =>
    element("optgroup", { label }, ...offered.filter((voice) => titleOf(voice) === label).map(choiceOf)),
  );
}

export class VoiceMenu {
  select = element("select");
  wanted = ""; // The user's choice is remembered while the menu does not offer it.
  #listen = element("button", { type: "button", className: "listen" }, "Listen");
  #hasAutomatic = false;
  #drawn = ""; // This describes the choices that the menu holds.
  root = element("div", { className: "row voice" }, this.select, this.#listen);

  constructor() {
    this.select.addEventListener("input", () => {
      this.wanted = this.select.value;
      samplePlayer.pause();
      this.#drawButton();
    });
    this.#listen.onclick = () => whileBusy(this.#listen, "Loading…", () => this.#playSample());
  }

  /** The value for a request, which is "" where the server would choose the same by itself. */
  get value() {
    return !this.#hasAutomatic && this.select.value === defaultVoice() ? "" : this.select.value;
  }

  /** Offers the voices of `language`, or all of them. `automatic` is a { value, label } for the first choice. */
  offer({ language = "", automatic = null } = {}) {
    loadVoices();
    if (serviceVoice()) automatic = null;
    const description = JSON.stringify([language, automatic, defaultVoice(), Boolean(voices)]);
    if (description !== this.#drawn) {
      this.#drawn = description;
      this.#hasAutomatic = Boolean(automatic);
      const speaks = (voice) =>
        !language || !voice.language || withoutRegion(voice.language) === withoutRegion(language);
      const unlisted = findVoice(defaultVoice()) ? [] : [new Option("The default voice", defaultVoice())];
      const first = automatic ? [new Option(automatic.label, automatic.value)] : unlisted;
      this.select.replaceChildren(...first, ...groupsOf(voices?.filter(speaks) ?? []));
    }
    const isOffered = this.wanted && [...this.select.options].some(({ value }) => value === this.wanted);
    const value = isOffered ? this.wanted : (automatic?.value ?? defaultVoice());
    if (this.select.value !== value) this.select.value = value;
    this.#drawButton();
  }

  #drawButton() {
    this.#listen.hidden = this.#hasAutomatic && this.select.selectedIndex === 0;
  }

  async #playSample() {
    const [name, field] = [this.select.value, this.root.closest("[data-field]").dataset.field];
    clearError(field);
    try {
      if (!samples.has(name)) {
        const text = SAMPLE_TEXTS[withoutRegion(findVoice(name)?.language ?? "en")] ?? SAMPLE_IN_ANY_LANGUAGE;
        const sound = await blob("v1/speech", { method: "POST", body: formData({ text, voice: name }) });
        samples.set(name, URL.createObjectURL(sound));
      }
      if (this.select.value !== name) return;
      samplePlayer.src = samples.get(name);
      await samplePlayer.play();
    } catch (error) {
      if (error.name !== "AbortError" && this.select.value === name) showError(field, error);
    }
  }
}
