// Changes a plugin, and says what came of that.
/** @import { Description, Outcome, Question, Request } from "./types.mjs" */
/** @import { Said } from "./view.mjs" */
import { get, me, pathOf, post } from "./api.mjs";
import { h } from "./dom.mjs";
import { capability, definition, troubles } from "./offers.mjs";
import { ask, card, confirm, row, when } from "./parts.mjs";
import { button } from "./view.mjs";

/**
 * The workspace that a change is for: this one if the plugin has decisions of its own here, and otherwise all.
 * @param {Description} p
 */
export const reach = (p) => ({ workspace: p.workspaces?.includes(me.workspace) ? me.workspace : "" });

/**
 * Changes a plugin. If that changes what agents read of it, the person is shown how.
 * @param {string} name
 * @param {string} operation
 * @param {object} input
 * @param {string} [done] what to say if it has taken effect
 * @returns {Promise<Said>}
 */
export async function change(name, operation, input, done = "") {
  /** @type {Outcome} */
  const { offers = [], waits, remarks = [], lacks = [], granted = [] } = await post(`${pathOf(name)}/${operation}`, input);
  const news = offers.filter((offer) => offer.error || offer.changes);
  if (news.length > 0) {
    ask(`${name} was started again, to see what it offers now`,
      news.map((offer) => [...troubles(offer), offer.changes && h("div.card", {}, offer.changes.map(definition))]));
  }
  if (waits) return ["warn", `This is not in effect until you approve it; run \`paddock approve ${name}\`.`];
  const besides = [
    ...(operation === "grant" ? [] : granted.map((question) => `Granted \`${question.capability}\`.`)),
    ...remarks,
    ...lacks.map((question) => `It still lacks \`${question.capability}\`.`),
  ];
  return besides.length > 0 ? ["warn", [done, ...besides].join("\n").trim()] : done;
}

/** @param {Description} p @param {string} text */
export const revoke = (p, text) => change(p.name, "revoke", { capability: text, ...reach(p) }, `Revoked \`${text}\`.`);

/** Grants a capability once the person has read what it allows. @param {Description} p @param {string} text */
export async function askToGrant(p, text) {
  /** @type {Question} */
  const question = await get(`${pathOf(p.name)}/grant`, { capability: text, ...reach(p) });
  await confirm("Grant this?", h("div.row.question", {}, h("div.grow", {}, capability(p.name, question))), "Grant", Boolean(question.details));
  return change(p.name, "grant", { capability: text, ...reach(p) }, `Granted \`${text}\`.`);
}

/** What plugins needed during calls in which nobody could be asked. @param {Request[]} waiting */
export const requests = (waiting) => waiting.length > 0 && card("Requests that wait", "A call needed these when you could not be asked.", waiting.map(request));

/** @param {Request} waiting */
function request({ plugin, capability: text, workspace, question, lasting, time }) {
  /** @param {boolean} allow */
  async function answer(allow) {
    await post(`${pathOf(plugin)}/answer`, { capability: text, workspace, allow });
    return allow ? `Granted \`${text}\` to ${plugin}.` : `Refused \`${text}\`. ${plugin} will not ask for it again.`;
  }
  return row({ key: `${plugin} ${text} ${workspace}` },
    [h("div.lines", {}, question), h("small", {}, `If you allow it, ${lasting} Asked `, when(time), ".")],
    button("Refuse", () => answer(false)), button("Allow", () => answer(true)));
}
