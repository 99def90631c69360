// Manages the API key. It is kept in this tab, and is sent in a header, never in a URL or a cookie.
import { $, emit } from "./dom.js";

let pendingPrompt = null;

export const currentKey = () => sessionStorage.getItem("key") ?? "";

function setKey(key) {
  if (key === currentKey()) return;
  sessionStorage.setItem("key", key);
  $("change-key").hidden = !key;
  emit("key");
}

function ask(errorMessage) {
  $("key-error").textContent = errorMessage;
  $("sign-in").returnValue = "";
  $("sign-in").showModal();
  return new Promise((resolve) => {
    $("sign-in").onclose = () => {
      if ($("sign-in").returnValue) setKey($("key").value.trim());
      $("key").value = "";
      pendingPrompt = null;
      resolve();
    };
  });
}

/** Asks for a key to replace the refused one, and resolves when the request can be retried. */
export function replaceKey(refused) {
  if (refused !== currentKey()) return pendingPrompt;
  setKey("");
  return (pendingPrompt ??= ask(refused ? "That key was not accepted." : ""));
}

$("change-key").hidden = !currentKey();
$("change-key").onclick = () => (pendingPrompt ??= ask(""));
