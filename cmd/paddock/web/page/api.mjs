// Requests to the API, and the token that they carry.
/** @import { Identity } from "./types.mjs" */

const tokenKey = "paddock.token";

/** Who is signed in. @type {Identity} */
export const me = { scope: "", workspace: "", version: "" };

/** @param {"call" | "admin"} scope */
export const may = (scope) => me.scope === "admin" || me.scope === scope;

export class Failure extends Error {
  /**
   * @param {number} status zero if the server did not answer
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Hears "changed" when the person has changed something, "signedout", and "jobs" when those have changed. */
export const events = new EventTarget();

/** This tab's token. A new tab starts with the one that last signed in. */
export const keptToken = () => sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey) ?? "";

/** Keeps a token, once the server has accepted it. @param {string} token */
export async function signInWith(token) {
  const identity = await (await send("GET", "/me", token)).json();
  if (identity.error) throw new Failure(401, identity.error);
  Object.assign(me, { token: undefined, profile: undefined }, identity);
  for (const storage of token === keptToken() ? [sessionStorage] : [sessionStorage, localStorage]) storage.setItem(tokenKey, token);
}

export function forgetToken() {
  const token = keptToken();
  for (const storage of [sessionStorage, localStorage]) if (storage.getItem(tokenKey) === token) storage.removeItem(tokenKey);
  me.scope = "";
}

/** @param {string} method @param {string} target @param {string} token @param {BodyInit} [body] @param {AbortSignal} [signal] */
function send(method, target, token, body, signal) {
  // A slow request becomes a job, and gives its connection back: a browser has only six for all its tabs.
  const headers = { Authorization: `Bearer ${token}`, Prefer: "respond-async" };
  return fetch(`/api/v1${target}`, { method, headers, body, signal }).catch(() => {
    signal?.throwIfAborted();
    throw new Failure(0, "Paddock does not answer. Is `paddock ui` still running?");
  });
}

/** @typedef {{ key: number, label: string, cancel: () => void }} Job */

/** The acts that are taking long, which the person can cancel. @type {Set<Job>} */
export const jobs = new Set();
const jobDelay = 1000;
let [readings, lastJob] = [0, 0];

/** Cancels the reads that are under way, since newer ones take their place. */
export const supersede = () => void readings++;

/**
 * @param {string} method
 * @param {string} path
 * @param {Record<string, unknown>} query
 * @param {BodyInit} [body]
 * @param {string} [label] what the person is told of it, if it is slow
 * @returns {Promise<any>}
 */
export async function request(method, path, query, body, label = labelOf(path)) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value) search.append(name, String(value));
  }
  const [token, reading, stop] = [keptToken(), readings, new AbortController()];
  const job = { key: ++lastJob, label, cancel: () => stop.abort(new Error("It was cancelled; what it had done by then stays done.")) };
  const slow = setTimeout(() => method !== "GET" && jobs.add(job) && events.dispatchEvent(new Event("jobs")), jobDelay);
  try {
    // The server makes no job of an upload, so only closing its connection stops it.
    let response = await send(method, `${path}?${search}`, token, body, body instanceof File ? stop.signal : undefined);
    const unwanted = () => stop.signal.aborted || (method === "GET" && reading !== readings);
    if (response.status === 202) response = await follow((await response.json()).job, token, unwanted);
    const answer = await response.json().catch(() => ({ error: response.statusText }));
    if (!response.ok) throw new Failure(response.status, answer.error);
    return answer;
  } finally {
    clearTimeout(slow);
    if (jobs.delete(job)) events.dispatchEvent(new Event("jobs"));
  }
}

/**
 * Asks about a job of the server's until it has ended. One that is cancelled still says how it ended.
 * @param {string} id @param {string} token @param {() => boolean} unwanted
 */
async function follow(id, token, unwanted) {
  for (const began = Date.now(); ; ) {
    if (unwanted()) await send("DELETE", `/jobs/${id}`, token);
    await new Promise((resolve) => setTimeout(resolve, Math.min(400, 40 + (Date.now() - began) / 8)));
    const response = await send("GET", `/jobs/${id}`, token);
    if (response.status !== 202) return response;
  }
}

/** @param {string} path */
function labelOf(path) {
  const [, section, name = "", operation] = path.split("/");
  const verb = { call: "Calling a tool of", build: "Building", review: "Reading", try: "Starting", update: "Fetching" }[operation];
  if (section === "sessions") return "Ending the session";
  if (name) return `${verb ?? "Changing"} ${decodeURIComponent(name)}`;
  return { plugins: "Installing", servers: "Installing", uploads: "Uploading", outdated: "Looking for newer versions" }[section] ?? "Working";
}

/** @param {string} path */
export const get = (path, query = {}) => request("GET", path, query);

/** @param {string} path */
export const post = (path, body = {}) => request("POST", path, {}, JSON.stringify(body));

/** Puts an item in a list, such as "/profiles". @param {string} list @param {string} name @param {object} item */
export const put = (list, name, item) => request("PUT", `${list}/${encodeURIComponent(name.trim())}`, {}, JSON.stringify(item));

/** @param {string} list @param {string} name */
export const remove = (list, name) => request("DELETE", `${list}/${encodeURIComponent(name)}`, {});

/** The path of a plugin, in the API and after the page's "#". @param {string} name */
export const pathOf = (name) => `/plugins/${encodeURIComponent(name)}`;
