// Which plugins have newer versions.
/** @import { Freshness } from "../types.mjs" */
import { pathOf, post, request } from "../api.mjs";
import { h } from "../dom.mjs";
import { plural } from "../format.mjs";
import { card, linkButton, prose, row } from "../parts.mjs";
import { button, remembered } from "../view.mjs";
import { approveNext } from "./install.mjs";

/** Nothing is looked up until the person asks, since that reaches registries and catalogs. */
export const lookForNewer = () => button("Check for updates", async () => {
  remembered("newer").found = await request("POST", "/outdated", {}, "{}", "Looking for newer versions");
});

export function newerVersions() {
  /** @type {Freshness[] | undefined} */
  const found = remembered("newer").found;
  if (!found) return null;
  const current = found.filter(({ newer, unchecked, problem }) => newer.length === 0 && !unchecked && !problem);
  return card("Newer versions", `Up to date: ${plural(current.length, "plugin")} of ${found.length}.`, found.filter((one) => !current.includes(one)).map(freshness));
}

/** @param {Freshness} found */
function freshness({ name, newer, unchecked, problem }) {
  const pins = Object.fromEntries(newer.filter((one) => one.pinned).map((one) => [one.package, one.newest]));
  return row({ key: name }, [
    h("strong", {}, name),
    ...newer.map((one) => h("small", {}, `${one.package ?? ""} ${one.installed} → ${one.newest}`)),
    unchecked && h("small", {}, prose(`Not checked: it ${unchecked}`)),
    problem && h("small.toned.warn", {}, prose(problem)),
  ], newer.length > 0 && (newer.every((one) => one.waiting)
    ? linkButton("Review", `${pathOf(name)}/approve`)
    : button("Fetch and review", () => approveNext(post(`${pathOf(name)}/update`, { pins })))));
}
