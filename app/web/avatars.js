// Saves, lists, chooses and deletes avatars.
import { call, retryAfterOutage, post, readList } from "./api.js";
import { $, emit, on, setText, whileBusy } from "./dom.js";
import { clearError, withErrorReporting, showError } from "./errors.js";
import { speakerRequest } from "./form.js";
import { pickers } from "./pickers.js";
import { nameOfAvatar, saved } from "./speaker.js";
import { when } from "./format.js";

let avatars = [];
let version = 0; // Each local change increments it, so that a stale response cannot undo the change.

export function avatarName(id) {
  const avatar = avatars.find((each) => each.id === id);
  return avatar ? nameOfAvatar(avatar) : "A deleted avatar";
}

export async function refreshAvatars() {
  const asked = version;
  const { entries } = await readList("v1/avatars", Infinity);
  if (asked !== version) return;
  avatars = entries;
  const selected = saved.avatar;
  if (selected && !(saved.avatar = avatars.find(({ id }) => id === selected.id))) {
    choose(null);
    showError("avatar", new Error(`The avatar ${nameOfAvatar(selected)} has been deleted.`));
  }
  draw();
}

async function choose(avatar, info = null) {
  clearError("avatar");
  if (avatar) pickers.speaker.set(null);
  Object.assign(saved, { avatar, info });
  emit("edit");
  if (!avatar || info || avatar.error) return;
  const found = await retryAfterOutage(() => post("v1/previews/file", { avatar: avatar.id })).catch((error) => error);
  if (saved.avatar?.id !== avatar.id) return;
  if (found instanceof Error) return showError("avatar", found);
  saved.info = found;
  emit("edit");
}

function stateOf({ status, progress, notice, error }) {
  if (status === "failed") return `It could not be prepared. ${error.message}`;
  if (status === "ready") return "";
  return notice ?? `Being prepared, ${Math.round(100 * progress)}%. You can make a video already.`;
}

function draw() {
  const ids = ["", ...avatars.map(({ id }) => id)];
  if (ids.join() !== [...$("avatar").options].map(({ value }) => value).join() || !$("avatar").length) {
    const choices = avatars.map((each) => new Option(`${nameOfAvatar(each)} (${when(each.created_at)})`, each.id));
    $("avatar").replaceChildren(new Option("None", ""), ...choices);
  }
  const id = saved.avatar?.id ?? "";
  if ($("avatar").value !== id) $("avatar").value = id;
  $("avatar-list").hidden = !avatars.length;
  $("save-avatar").hidden = !pickers.speaker.file;
  $("delete-avatar").hidden = !saved.avatar;
  setText($("avatar-state"), saved.avatar ? stateOf(saved.avatar) : "");
}

const save = withErrorReporting("avatar", async () => {
  const { file, info } = pickers.speaker;
  const avatar = await post("v1/avatars", speakerRequest());
  version++;
  avatars = [avatar, ...avatars.filter(({ id }) => id !== avatar.id)];
  if (pickers.speaker.file !== file) return draw(); // The user chose another file during the upload.
  choose(avatar, info);
  $("avatar").focus();
});

$("save-avatar").onclick = () => whileBusy($("save-avatar"), "Saving…", save);
$("avatar").onchange = () => choose(avatars.find(({ id }) => id === $("avatar").value) ?? null);
$("delete-avatar").onclick = withErrorReporting("avatar", async () => {
  const { avatar } = saved;
  if (!confirm(`Delete the avatar ${nameOfAvatar(avatar)} for good? Its finished videos stay.`)) return;
  await call(`v1/avatars/${avatar.id}`, { method: "DELETE" });
  version++;
  avatars = avatars.filter(({ id }) => id !== avatar.id);
  choose(null);
  pickers.speaker.input.focus();
});
on("edit", draw);
on("key", () => {
  version++;
  avatars = [];
  choose(null);
});
