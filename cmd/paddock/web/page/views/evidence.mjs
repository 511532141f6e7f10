// What is known of a version before any of it runs: who signed it, what a scan found, and what an update changes.
/** @import { Review, Signature, Update } from "../types.mjs" */
import { h } from "../dom.mjs";
import { plural } from "../format.mjs";
import { changeTones, finding } from "../offers.mjs";
import { card, facts, icon, notice, pill, prose, row } from "../parts.mjs";

/** @param {Signature} signature */
export function signedBy({ publisher, trusted, trusted_as }) {
  if (trusted) return [pill("good", "Trusted"), ` Signed by ${trusted_as}`];
  return publisher ? [pill("info", "Signed"), " by a key that you have not trusted. ",
    h("a", { href: `#/trust/${encodeURIComponent(publisher)}` }, "Trust it"), h("div", {}, h("code.muted", {}, publisher))] : pill("warn", "Unsigned");
}

/** @param {string} [hash] */
export const pinnedAs = (hash) => (hash ? ["Pinned as ", h("code", { title: hash }, hash.slice(0, 12))] : ["Not pinned"]);

/** @param {Review} review */
export function evidence({ source, author, hash, commands, notes, signature, scanned, findings = [], update }) {
  const alarms = findings.filter((found) => found.level === "alarm");
  const remarks = findings.filter((found) => found.level !== "alarm");
  const verdict = alarms.length > 0 ? pill("bad", plural(alarms.length, "alarm")) : pill("good", "No alarm");
  return [
    ...(update?.cautions ?? []).map((caution) => notice("warn", caution)),
    card("What it is", "", h("div.padded", {}, facts([
      ["Source", source],
      ["Author", author && [author, h("span.muted", {}, " (not verified)")]],
      ["Signature", signature && signedBy(signature)],
      ["Code", [pinnedAs(hash), hash && update?.hash && [", in place of ", h("code", {}, update.hash.slice(0, 12))]]],
      ["Scan", scanned ? verdict : "It has no package to scan"],
      ["Runs", commands?.map((command) => h("div", {}, h("code", {}, command)))],
      ["Note", notes?.map((note) => h("div", {}, prose(`It ${note}.`)))],
    ]))),
    findings.length > 0 && card("What the scan found", "A scan proves nothing. The sandbox is what confines it.", alarms.map(finding),
      remarks.length > 0 && h("details", {}, h("summary.row", {}, icon("chevron"), plural(remarks.length, "note")), remarks.map(finding))),
    update && difference(update),
  ];
}

/** @param {Update} update */
function difference({ files = [], drops, more_files, installed_files }) {
  const remarks = [
    drops && `It no longer asks for ${drops.join(", ")}.`,
    installed_files && `${plural(installed_files, "file")} changed in what is installed for it.`,
    more_files && `${plural(more_files, "more file")} changed; \`paddock approve --diff\` shows all.`,
  ].flatMap((remark) => (remark ? row({}, h("p", {}, prose(remark))) : []));
  return files.length + remarks.length > 0 && card("What changed", "The approved version is served until you approve this one.",
    files.map(({ path, how, patch }) => h("details", { open: files.length <= 5 && how === "changed" },
      h("summary.row", {}, icon("chevron"), h("code.grow", {}, path), pill(changeTones[how], how)),
      patch ? h("div.patch", { tabindex: 0 }, hunks(patch)) : h("div.padded.muted", {}, "Its lines are not shown: it is large, or not text."))),
    remarks);
}

/** A patch, as runs of lines that begin alike. @param {string} patch */
const hunks = (patch) =>
  [...patch.matchAll(/(?=([^]))(?:\1[^\n]*\n?)+/g)].map(([lines, mark]) => h(`pre.${{ "+": "diff.good", "-": "diff.bad", "@": "muted" }[mark] ?? ""}`, {}, lines));
