// Saves, lists, names, chooses and deletes avatars.
import { blob, post, postOnce, readList, remove, retryAfterOutage } from "./api.js";
import { $, emit, on, setText, whileBusy } from "./dom.js";
import { clearError, showError, withErrorReporting } from "./errors.js";
import { pickers } from "./pickers.js";
import { chosenAvatar, chosenFace, nameOfAvatar, speakerRequest, updateAvatar, useAvatar } from "./speaker.js";
import { needsFootage } from "./task.js";

const MAX_DEFAULT_NAME_CHARACTERS = 60;
const portraits = new Map(); // Maps an avatar's id to its thumbnail's URL, which is null until it has arrived.
let avatars = [];
let version = 0; // Each local change increments it, so that a stale response cannot undo the change.
let shownName = {}; // The name field was last filled from this avatar.

export const findAvatar = (id) => avatars.find((avatar) => avatar.id === id);

export function avatarName(id) {
  return findAvatar(id) ? nameOfAvatar(findAvatar(id)) : "A deleted avatar";
}

export async function refreshAvatars() {
  const asked = version;
  const { entries } = await readList("v1/avatars", Infinity);
  if (asked !== version) return;
  avatars = entries;
  const chosen = chosenAvatar();
  if (chosen && findAvatar(chosen.id)) updateAvatar({ avatar: findAvatar(chosen.id) });
  else if (chosen) {
    useAvatar(null);
    showError("avatar", new Error(`The avatar ${nameOfAvatar(chosen)} has been deleted.`));
  }
  draw();
}

export async function chooseAvatar(avatar) {
  clearError("avatar");
  useAvatar(avatar);
  if (avatar.error) return;
  const info = await retryAfterOutage(() => post("v1/previews/file", { avatar: avatar.id })).catch((error) => error);
  if (chosenAvatar()?.id !== avatar.id) return;
  if (info instanceof Error) return showError("avatar", info);
  updateAvatar({ info });
  emit("edit");
}

// The server works to make each thumbnail, so it is asked only for those that come into view.
const tilesInView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    tilesInView.unobserve(target);
    loadPortrait(target.dataset.value);
  }
});

async function loadPortrait(id) {
  portraits.set(id, null);
  const jpeg = await retryAfterOutage(() => blob(`v1/avatars/${id}/portrait`)).catch(() => null);
  if (jpeg) portraits.set(id, URL.createObjectURL(jpeg)); // A tile without one still has its name.
  draw();
}

function stateOf({ status, progress, notice, error }) {
  if (status === "failed") return `It could not be prepared. ${error.message}`;
  if (status === "ready") return "";
  return notice ?? `Being prepared, ${Math.round(100 * progress)}%. You can make a video already.`;
}

function tileOf(avatar) {
  const note = { preparing: "Preparing…", failed: "Failed" }[avatar.status] ?? (avatar.kind === "dub" ? "Footage" : "");
  return { value: avatar.id, label: nameOfAvatar(avatar), note, picture: portraits.get(avatar.id) };
}

function draw() {
  const chosen = chosenAvatar();
  const offered = avatars.filter(({ id, kind }) => !needsFootage() || kind === "dub" || id === chosen?.id);
  $("avatar").show(offered.map(tileOf));
  $("avatar").value = chosen?.id ?? "";
  for (const { id, status } of offered) {
    if (status === "ready" && !portraits.has(id)) tilesInView.observe($("avatar").tileOf(id));
  }
  $("avatar-list").hidden = !offered.length;
  $("save-avatar").hidden = !pickers.speaker.file;
  $("avatar-details").hidden = !chosen;
  setText($("avatar-state"), chosen ? stateOf(chosen) : "");
  // What the user is typing is replaced only by another avatar's name, or by a new one from the server.
  if (chosen && (chosen.id !== shownName.id || chosen.name !== shownName.name)) {
    shownName = chosen;
    $("avatar-name").value = nameOfAvatar(chosen);
  }
}

/** Names an avatar after its file and its face, so that two of one photo differ before they are renamed. */
function defaultName(file) {
  const stem = [...file.name.replace(/(?<=.)\.\w+$/, "")].slice(0, MAX_DEFAULT_NAME_CHARACTERS).join("");
  const isOneOfSeveral = chosenFace() !== null && $("faces").children.length > 1;
  return isOneOfSeveral ? `${stem}, face ${chosenFace() + 1}` : stem;
}

async function save() {
  const { file, info } = pickers.speaker;
  const avatar = await postOnce("v1/avatars", { ...speakerRequest(), name: defaultName(file) });
  version++;
  avatars = [avatar, ...avatars.filter(({ id }) => id !== avatar.id)];
  if (pickers.speaker.file !== file || pickers.speaker.waiting) return draw(); // Another was chosen meanwhile.
  useAvatar(avatar, { info, file });
  $("avatar-name").select();
  $("avatar-name").focus();
}

async function rename() {
  const [avatar, name] = [chosenAvatar(), $("avatar-name").value.trim()];
  if (!name) $("avatar-name").value = nameOfAvatar(avatar);
  if (!name || name === nameOfAvatar(avatar)) return;
  const renamed = await post(`v1/avatars/${avatar.id}`, { name }, { method: "PATCH" });
  version++;
  avatars = avatars.map((each) => (each.id === renamed.id ? renamed : each));
  if (chosenAvatar()?.id === renamed.id) updateAvatar({ avatar: renamed });
  emit("edit");
}

async function deleteChosen() {
  const avatar = chosenAvatar();
  if (!confirm(`Delete the avatar ${nameOfAvatar(avatar)} for good? Its finished videos stay.`)) return;
  await remove(`v1/avatars/${avatar.id}`);
  version++;
  avatars = avatars.filter(({ id }) => id !== avatar.id);
  if (![undefined, avatar.id].includes(chosenAvatar()?.id)) return draw(); // Another was chosen meanwhile.
  useAvatar(null);
  pickers.speaker.input.focus();
}

const reportedSave = withErrorReporting("avatar", save, "The avatar may not have been saved.");
const reportedRename = withErrorReporting("avatar", rename, "The name may not have been saved.");

$("save-avatar").onclick = () => whileBusy($("save-avatar"), "Saving…", reportedSave);
$("avatar").onchange = () => chooseAvatar(findAvatar($("avatar").value));
$("avatar-name").onchange = () => chosenAvatar() && reportedRename();
$("avatar-name").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault(); // Otherwise the form would be sent.
  reportedRename();
};
$("delete-avatar").onclick = withErrorReporting("avatar", deleteChosen, "The avatar may not have been deleted.");
on("edit", draw);
