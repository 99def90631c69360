// Formats values for display.
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min${whole % 60 ? ` ${whole % 60} s` : ""}`;
}

/** Formats a time in a video as minutes and whole seconds, such as 1:05. */
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** Formats a time in a video to a hundredth of a second, such as 1:05.25. */
export function preciseClock(seconds) {
  const hundredths = Math.round(100 * seconds);
  return `${clock(hundredths / 100)}.${String(hundredths % 100).padStart(2, "0")}`;
}

/** Returns the seconds in a time such as 75.5 or 1:15.5, or NaN if it is not one. */
export function parseTime(text) {
  if (!/^\d{1,6}(:[0-5]\d){0,2}([.,]\d+)?$/.test(text.trim())) return NaN;
  const parts = text.replace(",", ".").split(":");
  return parts.reduce((seconds, part) => 60 * seconds + Number(part), 0);
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const withoutRegion = (code) => code.split(/[-_]/)[0].toLowerCase();

export function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code.replace("_", "-"));
  } catch {
    return code; // A voice in the models folder may give any code.
  }
}

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function excerpt(text, length = 50) {
  const characters = [...text.trim().replace(/\s+/g, " ")];
  return `“${characters.slice(0, length).join("")}${characters.length > length ? "…" : ""}”`;
}
