// Small helpers for the document, and the events by which the modules hear of each other.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves the same text alone, or a screen reader would repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setBadge(badge, kind, text = kind) {
  badge.className = `badge ${kind}`;
  setText(badge, text);
}

/** Points a player at a new source, and frees the old one if it was a blob. */
export function setSource(player, url) {
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  if (url) player.src = url;
  player.load();
  player.hidden = !url;
}

/** Runs one `work` at a time for the button, which says `label` meanwhile. */
export async function whileBusy(button, label, work) {
  if (button.ariaDisabled === "true") return; // not `disabled`, which would drop the keyboard's focus
  const usual = button.textContent;
  Object.assign(button, { ariaDisabled: "true", textContent: label });
  try {
    await work();
  } finally {
    Object.assign(button, { ariaDisabled: "false", textContent: usual });
  }
}

// "answer": the server has answered a poll. The others say what has changed: "edit" the form, "framing" the
// preview, "job" the job on show, and "key" the API key.
const bus = new EventTarget();
export const emit = (name) => bus.dispatchEvent(new Event(name));
export const on = (name, listener) => bus.addEventListener(name, listener);
export const next = (name) => new Promise((resolve) => bus.addEventListener(name, resolve, { once: true }));

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The first click of a double click changes the page, so the second would land on something else.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest?.("button, a")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
