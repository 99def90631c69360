// Reads and writes the WebVTT in which a translation goes to and from the server.
// A translation is { language, voices, lines }, and each line is { start, end, speaker, text }.
import { parseTime } from "./format.js";

const NOTE = /^NOTE talkface (.*)$/m;
const CUE = /^(?<start>\S+) --> (?<end>\S+).*\n(?:<v (?<speaker>[^>]*)>)?(?<text>.*(?:\n.+)*)/gm;

const escape = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const unescape = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const timestamp = (seconds) => new Date(Math.round(1000 * seconds)).toISOString().slice(11, -1);

/** Reads subtitles that the server wrote. */
export function parseTranslation(subtitles) {
  const { language, voices } = JSON.parse(subtitles.match(NOTE)[1]);
  const lines = [...subtitles.matchAll(CUE)].map(({ groups: { start, end, speaker, text } }) => ({
    start: parseTime(start),
    end: parseTime(end),
    speaker: speaker ? unescape(speaker) : null,
    text: unescape(text),
  }));
  return { language, voices, lines };
}

/** Writes the lines that have text. The note tells the server that they need no translating. */
export function formatTranslation({ language, voices, lines }) {
  const note = JSON.stringify({ version: 1, language, voices }).replaceAll(">", "\\u003e");
  const cues = lines
    .filter(({ text }) => text.trim())
    .map(({ start, end, speaker, text }) => {
      const name = speaker ? `<v ${escape(speaker)}>` : "";
      return `${timestamp(start)} --> ${timestamp(end)}\n${name}${escape(text.trim().replace(/\s+/g, " "))}`;
    });
  return ["WEBVTT", `NOTE talkface ${note}`, ...cues].join("\n\n") + "\n";
}
