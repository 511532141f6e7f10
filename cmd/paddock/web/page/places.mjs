// The page's addresses: who may open each, and which one does a command's job.
import { may, me, pathOf } from "./api.mjs";

/** @param {string} path after the "#" */
export function mayOpen(path) {
  if (!me.scope || me.profile) return path === "/";
  if (/^\/(install|tokens|plugins\/[^/]+\/approve)\b/.test(path)) return may("admin");
  return !/^\/plugins\/[^/]+\/pages\b/.test(path) || may("call");
}

/** The commands about one plugin, by the tab that does their job. */
const tabs = {
  review: ["approve"], Access: ["grant", "revoke"], Settings: ["config", "secret"], Log: ["logs"], Events: ["events"],
  Overview: ["show", "restart", "enable", "disable", "update", "rollback", "uninstall", "login", "logout"],
};
const sections = { Tokens: ["token"], Profiles: ["profile"], Trust: ["trust", "catalog", "policy"], Files: ["hide", "data"], Sessions: ["status"], Plugins: ["list", "outdated"] };

/**
 * Returns where the person can do what a command does, if they can on this page.
 * @param {string} command
 * @returns {{ path: string, label: string } | undefined}
 */
export function placeOf(command) {
  const [program, verb, name] = command.replace("events failed", "events").split(" ");
  const find = (/** @type {Record<string, string[]>} */ table) => Object.keys(table).find((title) => table[title].includes(verb));
  const [tab, section] = [find(tabs), find(sections)];
  let place;
  if (section) place = { path: `/${section.toLowerCase()}`, label: `the ${section} page` };
  else if (tab === "review" && name) place = { path: `${pathOf(name)}/approve`, label: `the review of ${name}` };
  else if (tab && name) place = { path: `${pathOf(name)}/${tab.toLowerCase()}`, label: `${name}'s ${tab} tab` };
  // A flag may choose a project or a key, which the page does not.
  return program === "paddock" && !/ --(?!host)/.test(command) && place && mayOpen(place.path) ? place : undefined;
}

/**
 * Keeps a view's filters in its address, so that Back and reloading find them again.
 * @template {Record<string, string>} T
 * @param {T} usual
 * @returns {[T, (changes: Partial<T>) => void]}
 */
export function filters(usual) {
  const [path, query] = location.hash.split("?");
  const given = new URLSearchParams(query);
  const current = /** @type {T} */ (Object.fromEntries(Object.entries(usual).map(([name, value]) => [name, given.get(name) ?? value])));
  return [current, (changes) => {
    const changed = new URLSearchParams(Object.entries(Object.assign(current, changes)).filter(([name, value]) => value !== usual[name]));
    history.replaceState(null, "", (path || "#/") + (changed.size > 0 ? `?${changed}` : ""));
  }];
}
