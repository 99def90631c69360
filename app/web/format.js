// Formats values for display.
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function excerpt(text, length = 50) {
  const characters = [...text.trim().replace(/\s+/g, " ")];
  return `“${characters.slice(0, length).join("")}${characters.length > length ? "…" : ""}”`;
}
