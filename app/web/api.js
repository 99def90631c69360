// Calls to the server. The key travels in a header, never in a URL or a cookie.
import { $ } from "./dom.js";

let signingIn = null;

/** The response, if it is a success. Asks for a key when the server wants one. */
export async function call(path, options = {}) {
  const key = sessionStorage.getItem("key");
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  if (response.status === 401) {
    await (signingIn ??= askForKey(Boolean(key)));
    return call(path, options);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const json = async (path, options) => (await call(path, options)).json();

export function post(path, fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) body.append(name, value);
  return json(path, { method: "POST", body });
}

/** Each server-sent event's JSON. EventSource cannot send the key. */
export async function* events(path, signal) {
  const reader = (await call(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** A URL that a player can load. It cannot send the key either, so with one the video is fetched first. */
export async function playable(path, signal) {
  if (!sessionStorage.getItem("key")) return path;
  return URL.createObjectURL(await (await call(path, { signal })).blob());
}

function askForKey(wasWrong) {
  $("key-error").textContent = wasWrong ? "That key was not accepted." : "";
  $("sign-in").showModal();
  return new Promise((resolve) => {
    $("sign-in").onclose = () => {
      sessionStorage.setItem("key", $("key").validity.valid ? $("key").value.trim() : "");
      $("key").value = "";
      signingIn = null;
      resolve();
    };
  });
}
