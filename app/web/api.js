// Calls to the server.
import { next } from "./dom.js";
import { currentKey, replaceKey } from "./key.js";

const TRIES = 3; // of a call that fails although the server answers others
const POLL_TIMEOUT_MILLISECONDS = 30_000; // a network that drops packets gives no error of its own
const PAGE_ENTRIES = 100;
const OUTAGE_CODES = ["stopping", "database_unavailable", "storage_unavailable"];

/** What the server last said of itself, from /v1/capabilities. It is empty until the first answer. */
export const server = {};

/** A failure that passes: the same call may work once the server is back. */
export class Outage extends Error {
  constructor(message = "The server cannot be reached.") {
    super(message);
  }
}

function asOutage(error) {
  throw error.name === "AbortError" ? error : new Outage();
}

/** The response, if it is a success. A refusal is thrown with the fields of its problem document. */
export async function call(path, options = {}) {
  const key = currentKey();
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const signal = options.isPoll ? AbortSignal.timeout(POLL_TIMEOUT_MILLISECONDS) : options.signal;
  const response = await fetch(path, { ...options, headers, signal }).catch(asOutage);
  if (response.ok) return response;
  if (response.status === 401) {
    await replaceKey(key);
    return call(path, options);
  }
  const problem = await response.json().catch(() => ({}));
  if (!problem.code && response.status > 500) throw new Outage(); // a proxy's own page
  if (OUTAGE_CODES.includes(problem.code)) throw new Outage(problem.detail);
  const message = problem.detail ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), problem, { status: response.status });
}

export const json = async (path, options) => (await call(path, options)).json().catch(asOutage);
export const blob = async (path, options) => (await call(path, options)).blob().catch(asOutage);

/** Sends the fields that have a value as a multipart form. */
export async function post(path, fields, options) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value || value === 0) body.append(name, value);
  await checkFiles([...body.values()].filter((value) => value instanceof File));
  return json(path, { ...options, method: "POST", body });
}

/** A browser reports both of these faults as it does a server that is down. */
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

/** Runs `work`, and after an outage runs it again when the server is back. For calls that change nothing. */
export async function patiently(work, onWait = () => {}) {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      if (tries === TRIES) throw new Error("The connection to the server keeps breaking. Try again.");
      onWait();
      await next("answer");
    }
  }
}

/** Up to `count` entries of a list that comes in pages, and whether it has more. */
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

/** The file in one of the server's data: URIs. */
export function fileOf(uri, name) {
  const bytes = Uint8Array.from(atob(uri.slice(uri.indexOf(",") + 1)), (character) => character.charCodeAt(0));
  return new File([bytes], name);
}
