// The audit trail.
/** @import { Entry } from "../types.mjs" */
import { get } from "../api.mjs";
import { h } from "../dom.mjs";
import { baseName, clock, count, duration } from "../format.mjs";
import { empty, heading, pill, searchBox, select, table } from "../parts.mjs";
import { reload } from "../view.mjs";

const pageSize = 30;

export function audit(plugin = "") {
  const filter = { plugin, kind: "", subject: "", limit: pageSize };
  /** Where each page that the person has turned begins. @type {number[]} */
  let pages = [];
  /** @param {Partial<typeof filter>} changes */
  const narrow = (changes) => (Object.assign(filter, changes), (pages = []), reload());

  /** @param {Entry[]} entries */
  const draw = (entries) => [
    heading("Audit", "Calls, refusals and changes, newest first. No call's arguments are kept."),
    h("div.card", {},
      h("header", {},
        searchBox("Search tools, capabilities, paths and hosts", (subject) => narrow({ subject })),
        h("input", { value: plugin, size: 14, placeholder: "Any plugin", "aria-label": "Plugin", oninput: (event) => narrow({ plugin: event.target.value.trim() }) }),
        select({ "aria-label": "Kind", onchange: (event) => narrow({ kind: event.target.value }) },
          [["", "Everything"], ["call", "Calls"], ["refusal", "Refusals"], ["change", "Changes"]])),
      entries.length > 0
        ? table(["Time", "Plugin", "What", "Subject", "Count", "Mean", "Workspace"], entries.map(cells))
        : empty("Nothing of that kind is recorded", "Calls, refusals, approvals and changes of grants appear here."),
      (pages.length > 0 || entries.length === pageSize) && h("footer.line.end", {},
        h("button", { disabled: pages.length === 0, onclick: () => (pages.pop(), reload()) }, "Newer"),
        h("button", { disabled: entries.length < pageSize, onclick: () => (pages.push(entries[pageSize - 1].id), reload()) }, "Older"))),
  ];
  return { title: "Audit", live: true, load: () => get("/audit", { ...filter, before: pages.at(-1) }), draw };
}

/** @param {Entry} entry */
function cells({ time, plugin, kind, outcome, subject, count: times, micros, workspace }) {
  const tone = outcome === "failed" ? "bad" : kind === "refusal" ? "warn" : kind === "call" ? "good" : "info";
  return [
    h("time.muted", { title: time }, clock(time)), plugin || "–", pill(tone, kind === "call" ? `call ${outcome}` : outcome),
    h("code.wrap", {}, subject?.replace(/\b([0-9a-f]{12})[0-9a-f]{52}$/, "$1")), count(times), micros ? duration(micros / times) : "",
    h("span.muted", { title: workspace }, workspace ? baseName(workspace) : "all"),
  ];
}
