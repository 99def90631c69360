export const $ = (id) => document.getElementById(id);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function setBadge(badge, kind, text = kind) {
  badge.className = `badge ${kind}`;
  if (badge.textContent !== text) badge.textContent = text; // or a screen reader would repeat it
}

/** Wraps an event handler, so that its failure is shown in the element with this id. */
export const reportingTo = (id, handler) => async (...values) => {
  $(id).textContent = "";
  try {
    await handler(...values);
  } catch (error) {
    if (error.name !== "AbortError") $(id).textContent = error.message;
  }
};

/** Points a player at a new source, and frees the old one if it was a blob. */
export function setSource(player, url) {
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  if (url) player.src = url;
  player.load();
  player.hidden = !url;
}
