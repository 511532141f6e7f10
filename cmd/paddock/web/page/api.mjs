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

/** @param {string} token empty to forget it */
export function keepToken(token) {
  if (token) localStorage.setItem(tokenKey, token);
  else localStorage.removeItem(tokenKey);
}

export const hasToken = () => localStorage.getItem(tokenKey) !== null;

/**
 * @param {string} method
 * @param {string} path
 * @param {Record<string, unknown>} query
 * @param {BodyInit} [body]
 * @returns {Promise<any>}
 */
export async function request(method, path, query, body) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value) search.append(name, String(value));
  }
  const headers = { Authorization: `Bearer ${localStorage.getItem(tokenKey) ?? ""}` };
  const response = await fetch(`/api/v1${path}?${search}`, { method, headers, body }).catch(() => {
    throw new Failure(0, "Paddock does not answer. Is `paddock ui` still running?");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Failure(response.status, answer.error);
  return answer;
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
