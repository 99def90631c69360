// Manages the API key. It is kept in this tab, and is sent in a header, never in a URL or a cookie.
// The page is loaded again whenever the key changes, so nothing that was chosen under one key reaches the next.
import { $, whileBusy } from "./dom.js";

const key = sessionStorage.getItem("key") ?? "";
const wasWithdrawn = Boolean(sessionStorage.getItem("keyWasWithdrawn"));
sessionStorage.removeItem("keyWasWithdrawn");

export const hasKey = () => Boolean(key);

/** Returns the headers that carry a key. */
export const authorization = (sent = key) => (sent ? { Authorization: `Bearer ${sent}` } : {});

function restartWith(newKey) {
  sessionStorage.setItem("key", newKey);
  location.reload();
}

function openDialog(errorMessage = "") {
  $("key-error").textContent = errorMessage;
  $("sign-in").showModal();
}

/** Signs out after the server has refused a request for its key, and asks for another. */
export function handleRefusal() {
  if (key) {
    sessionStorage.setItem("keyWasWithdrawn", "true");
    return restartWith("");
  }
  if (!$("signed-out").hidden) return;
  $("signed-out").hidden = false;
  document.querySelector("main").hidden = true;
  openDialog(wasWithdrawn ? "Your key is no longer accepted." : "");
}

/** Tries the typed key. The current one stays in use unless the server accepts the new one. */
async function tryTypedKey() {
  const typed = $("key").value.trim();
  $("key-error").textContent = "";
  const response = await fetch("v1/capabilities", { headers: authorization(typed) }).catch(() => null);
  if (!$("sign-in").open) return;
  if (response?.ok) return typed === key ? $("sign-in").close() : restartWith(typed);
  const isRefused = response?.status === 401;
  $("key-error").textContent = isRefused ? "That key was not accepted." : "The server cannot be reached. Try again.";
  $("key").select();
}

for (const id of ["change-key", "sign-out", "key-warning"]) $(id).hidden = !key;
if (key) $("sign-in-title").textContent = "Use another key";
$("change-key").onclick = $("enter-key").onclick = () => openDialog();
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  whileBusy($("use-key"), "Checking…", tryTypedKey);
};
$("cancel-key").onclick = () => $("sign-in").close();
$("sign-out").onclick = () => restartWith("");
$("sign-in").onclose = () => ($("key").value = "");
