// What a plugin offers and what a scan found, as a person reads them before agreeing.
/** @import { Change, Finding, Offered, Question } from "./types.mjs" */
import { h } from "./dom.mjs";
import { sentence } from "./format.mjs";
import { icon, notice, pill, prose, row } from "./parts.mjs";

export const changeTones = /** @type {const} */ ({ added: "good", changed: "warn", removed: "bad" });

/** @param {string} name @param {Question} question */
export const capability = (name, question) => [
  h("div", {}, sentence(name, question.sentence)),
  ...(question.details ?? []).map((detail) => h("small.toned.warn", {}, prose(detail))),
  question.capability && h("small", {}, h("code", {}, question.capability)),
];

/** @param {Finding} found */
export const finding = (found) =>
  row({}, [found.text, h("small", {}, h("code", {}, found.line ? `${found.file}:${found.line}` : found.file))],
    found.level === "alarm" ? pill("bad", "Alarm") : pill("quiet", "Note"));

/** @param {any} definition */
const wording = (definition) => (typeof definition === "string" ? definition : String(definition?.description ?? ""));

/** @param {Change} change */
export function definition({ kind, name, how, before, after }) {
  const whole = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const summary = h("summary.row", {}, icon("chevron"),
    h("div.grow", {}, h("strong", {}, name ?? kind), " ", name && h("span.muted", {}, kind), h("div.wording", {}, wording(after ?? before))),
    pill(changeTones[how], how));
  return h("details", { key: `${kind} ${name}`, open: how === "changed" }, summary,
    h("div.padded", {}, how === "changed" ? difference(whole(before), whole(after)) : h("pre.output", {}, whole(after ?? before))));
}

/** The lines of two texts between their common start and end. @param {string} before @param {string} after */
function difference(before, after) {
  const [was, is] = [before.split("\n"), after.split("\n")];
  while (was.length && was[0] === is[0]) [was, is].forEach((lines) => lines.shift());
  while (was.length && was.at(-1) === is.at(-1)) [was, is].forEach((lines) => lines.pop());
  return [
    was.length > 0 && h("pre.diff.bad", {}, was.map((line) => `- ${line}`).join("\n")),
    is.length > 0 && h("pre.diff.good", {}, is.map((line) => `+ ${line}`).join("\n")),
  ];
}

/** What is wrong with a child's offer. @param {Offered} offer */
export const troubles = (offer) => [
  offer.error && notice("bad", [`${offer.child} ${offer.error}`, ...(offer.refusals ?? []).map((cause) => `It was refused ${cause}`)].join("\n")),
  ...(offer.problems ?? []).map((problem) => notice("warn", problem)),
];
