// The machine's policy, and what it takes from the installed plugins.
/** @import { Policy } from "../types.mjs" */
import { pathOf } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, facts, notice, prose, row } from "../parts.mjs";

/** @param {string[] | undefined} items none if there is no such rule */
const listed = (items) => items && (items.length > 0 ? items.map((item) => h("div", {}, h("code", {}, item))) : "None");

/** @param {Policy} policy */
export function policy({ file, problem, rules, effects }) {
  if (problem) return notice("bad", `Nothing runs until the machine's policy is fixed: ${problem}`);
  const limits = rules.limits && Object.entries(rules.limits).filter(([, value]) => value).map(([key, value]) => `${key} = ${value}`);
  return file && card("The machine's policy", prose(`Its administrator keeps it in \`${file}\`. Nothing on this page lifts it.`),
    row({}, facts([
      ["Denied", listed(rules.deny)],
      ["Allowed sources", listed(rules.sources)],
      ["Allowed publishers", listed(rules.publishers)],
      ["Signatures", rules.require_signatures && "Required"],
      ["Hidden files", listed(rules.hide)],
      ["Ceilings", listed(limits)],
      ["Questions", rules.no_questions && "None is asked during a call"],
    ])),
    effects.map(({ part, why }) => row({}, h("p", {}, h("a", { href: `#${pathOf(part)}` }, part), " ", prose(why)))));
}
