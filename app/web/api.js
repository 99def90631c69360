// Makes calls to the server. Paths are relative, so the page also works behind a proxy under a sub-path.
import { next } from "./dom.js";
import { authorization, handleRefusal } from "./key.js";

const MAX_ATTEMPTS = 3; // A call is given up after this many failures, even if the server answers others.
const POLL_TIMEOUT_MILLISECONDS = 30_000; // A network that drops packets raises no error of its own.
const PAGE_ENTRIES = 100;
const OUTAGE_CODES = ["stopping", "database_unavailable", "storage_unavailable"];

const idempotencyKeys = new Map(); // Maps a path to the key of a request that has not succeeded yet.

/** Holds the latest answer from /v1/capabilities. It is empty until the first answer. */
export const server = {};

/** An outage is a temporary failure, so the same call may work once the server is back. */
export class Outage extends Error {
  constructor(message = "The server cannot be reached.") {
    super(message);
  }
}

function asOutage(error) {
  throw error.name === "AbortError" ? error : new Outage();
}

/** Returns the response if it is a success. An error response is thrown with the fields of its problem document. */
export async function call(path, options = {}) {
  const headers = { ...options.headers, ...authorization() };
  const signal = options.isPoll ? AbortSignal.timeout(POLL_TIMEOUT_MILLISECONDS) : options.signal;
  const response = await fetch(path, { ...options, headers, signal }).catch(asOutage);
  if (response.ok) return response;
  if (response.status === 401) handleRefusal();
  const problem = await response.json().catch(() => ({}));
  if (!problem.code && response.status > 500) throw new Outage(); // This is a proxy's error page.
  if (OUTAGE_CODES.includes(problem.code)) throw new Outage(problem.detail);
  const message = problem.detail ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), problem, { status: response.status });
}

export const json = async (path, options) => (await call(path, options)).json().catch(asOutage);
export const blob = async (path, options) => (await call(path, options)).blob().catch(asOutage);

/** Returns a multipart form of the fields that have a value. A list repeats its field. */
export function formData(fields) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value || value === 0) body.append(name, value);
  }
  return body;
}

export async function post(path, fields, options) {
  const body = formData(fields);
  await checkFiles([...body.values()].filter((value) => value instanceof File));
  return json(path, { method: "POST", ...options, body });
}

/** Posts a request that creates something. If its response is lost, sending it again creates nothing more. */
export async function postOnce(path, fields) {
  const renewKey = () => idempotencyKeys.set(path, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const send = () => post(path, fields, { headers: { "Idempotency-Key": idempotencyKeys.get(path) } });
  if (!idempotencyKeys.has(path)) renewKey();
  const created = await send().catch((error) => {
    if (error.code !== "idempotency_conflict") throw error;
    renewKey(); // The earlier request did arrive, and this one asks for something else.
    return send();
  });
  idempotencyKeys.delete(path);
  return created;
}

/** Deletes something. It is no error if it has gone already. */
export async function remove(path) {
  await call(path, { method: "DELETE" }).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

/** Rejects oversized and unreadable files early, because `fetch` would report them as a network failure. */
async function checkFiles(files) {
  const limit = server.max_upload_bytes;
  if (files.reduce((sum, file) => sum + file.size, 0) > limit) {
    const what = files.length > 1 ? "Together the files are" : `${files[0].name} is`;
    throw new Error(`${what} larger than this server's limit of ${Math.round(limit / 2 ** 20)} MB.`);
  }
  for (const file of files) {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new Error(`Cannot read ${file.name}: it is a folder, or has moved or changed. Choose it again.`);
      });
  }
}

/** Runs `work`, and runs it again when the server is back from an outage. Use it only for idempotent calls. */
export async function retryAfterOutage(work, onWait = () => {}) {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      if (tries === MAX_ATTEMPTS) throw new Error("The connection to the server keeps breaking. Try again.");
      onWait();
      await next("answer");
    }
  }
}

/** Returns up to `count` entries of a paginated list, and whether the list has more. */
export async function readList(path, count, filter = {}) {
  const entries = [];
  let after = "";
  do {
    const limit = Math.min(count - entries.length, PAGE_ENTRIES);
    const query = new URLSearchParams({ ...filter, limit, ...(after && { after }) });
    const page = await json(`${path}?${query}`, { isPoll: true });
    entries.push(...page.data);
    after = page.next;
  } while (after && entries.length < count);
  return { entries, hasMore: Boolean(after) };
}

/** Decodes one of the server's data: URIs into a file. */
export function fileOf(uri, name) {
  const bytes = Uint8Array.from(atob(uri.slice(uri.indexOf(",") + 1)), (character) => character.charCodeAt(0));
  return new File([bytes], name);
}
