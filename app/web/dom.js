// Provides small DOM helpers, and the event bus that connects the modules.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Sets a node's text only if it differs, because a screen reader announces every change. */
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

/** Runs `work` while the button shows `label` and ignores further clicks. */
export async function whileBusy(button, label, work) {
  if (button.ariaDisabled === "true") return; // The `disabled` attribute would drop the keyboard focus.
  const usual = button.textContent;
  Object.assign(button, { ariaDisabled: "true", textContent: label });
  try {
    await work();
  } finally {
    Object.assign(button, { ariaDisabled: "false", textContent: usual });
  }
}

// These are the events:
//   answer   The server has answered a poll.
//   edit     The form has changed. "draw" comes just before it, so its listeners find the right fields on show.
//   task     The user has chosen another thing to make.
//   speaker  Another photo, video or avatar has been chosen.
//   framing  The preview has changed.
//   job      The displayed job has changed.
const bus = new EventTarget();

export function emit(name) {
  if (name === "edit") emit("draw");
  bus.dispatchEvent(new Event(name));
}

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
