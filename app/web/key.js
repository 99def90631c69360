// The API key. It is kept in this tab, and travels in a header, never in a URL or a cookie.
import { $, emit } from "./dom.js";

let asking = null;

export const currentKey = () => sessionStorage.getItem("key") ?? "";

function setKey(key) {
  if (key === currentKey()) return;
  sessionStorage.setItem("key", key);
  $("change-key").hidden = !key;
  emit("key");
}

function ask(complaint) {
  $("key-error").textContent = complaint;
  $("sign-in").returnValue = "";
  $("sign-in").showModal();
  return new Promise((resolve) => {
    $("sign-in").onclose = () => {
      if ($("sign-in").returnValue) setKey($("key").value.trim());
      $("key").value = "";
      asking = null;
      resolve();
    };
  });
}

/** Resolves when there is another key to try than the one that the server refused. */
export function replaceKey(refused) {
  if (refused !== currentKey()) return asking;
  setKey("");
  return (asking ??= ask(refused ? "That key was not accepted." : ""));
}

$("change-key").hidden = !currentKey();
$("change-key").onclick = () => (asking ??= ask(""));
