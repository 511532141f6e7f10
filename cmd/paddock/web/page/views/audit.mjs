// The audit trail.
/** @import { Entry, Total } from "../types.mjs" */
import { get } from "../api.mjs";
import { h } from "../dom.mjs";
import { baseName, clock, count, duration, plural } from "../format.mjs";
import { empty, heading, pill, searchBox, select, table } from "../parts.mjs";
import { filters } from "../places.mjs";
import { redraw, reload } from "../view.mjs";

const pageSize = 30;
/** Counting reads the whole trail, so it is done less often than listing. */
const countInterval = 5000;

export function audit(plugin = "") {
  const [filter, setFilter] = filters({ plugin, kind: "", outcome: "", subject: "", from: "", to: "" });
  /** Where each page that the person has turned begins. @type {number[]} */
  let pages = [];
  /** The totals of every outcome, and which query they are for. @type {{ query?: string, at: number, totals?: Total[] }} */
  let counted = { at: 0 };

  /** @param {Partial<typeof filter>} changes */
  const narrow = (changes) => (setFilter(changes), (pages = []), reload());

  function load() {
    const { from, to, outcome, ...rest } = filter;
    const query = { ...rest, since: instant(from, "00:00"), until: instant(to, "23:59:59.999") };
    if (counted.query !== JSON.stringify(query) || Date.now() - counted.at > countInterval) {
      const asked = (counted = { query: JSON.stringify(query), at: Infinity, totals: counted.query === JSON.stringify(query) ? counted.totals : undefined });
      get("/audit/totals", query).then((totals) => (Object.assign(asked, { at: Date.now(), totals }), redraw()), () => (asked.at = 0));
    }
    return get("/audit", { ...query, outcome, limit: pageSize, before: pages.at(-1) });
  }

  /** @param {"from" | "to"} name @param {string} label */
  const day = (name, label) =>
    h("label.line", {}, label, h("input", { type: "date", value: filter[name], onchange: (event) => narrow({ [name]: event.target.value }) }));

  /** @param {Entry[]} entries */
  function draw(entries) {
    const outcomes = [...new Set([filter.outcome, ...(counted.totals ?? []).map((total) => total.outcome)])].filter(Boolean).sort();
    return [
      heading("Audit", "Calls, refusals and changes, newest first. No call's arguments are kept."),
      h("div.card", {},
        h("header.filters", {},
          searchBox("Search tools, capabilities, paths and hosts", (subject) => narrow({ subject }), filter.subject),
          h("input", { value: filter.plugin, size: 10, placeholder: "Any plugin", "aria-label": "Plugin", oninput: (event) => narrow({ plugin: event.target.value }) }),
          select({ name: "kind", "aria-label": "Kind", onchange: (event) => narrow({ kind: event.target.value }) },
            [["", "Everything"], ["call", "Calls"], ["refusal", "Refusals"], ["change", "Changes"]], filter.kind),
          select({ name: "outcome", "aria-label": "Outcome", onchange: (event) => narrow({ outcome: event.target.value }) },
            [["", "Any outcome"], ...outcomes.map((outcome) => /** @type {[string, string]} */ ([outcome, outcome]))], filter.outcome)),
        h("header.filters", {},
          h("span.grow.muted", {}, counted.totals && sum(counted.totals.filter((total) => !filter.outcome || total.outcome === filter.outcome))),
          day("from", "From"), day("to", "to")),
        entries.length > 0
          ? table(["Time", "Plugin", "What", "Subject", "Count", "Mean", "Workspace", "By"], entries.map(cells))
          : empty("Nothing of that kind is recorded", "Calls, refusals, approvals and changes of grants appear here."),
        (pages.length > 0 || entries.length === pageSize) && h("footer.line.end", {},
          h("button.repeats", { disabled: pages.length === 0, onclick: () => (pages.pop(), reload()) }, "Newer"),
          h("button.repeats", { disabled: entries.length < pageSize, onclick: () => (pages.push(entries[pageSize - 1].id), reload()) }, "Older"))),
    ];
  }
  return { title: "Audit", live: true, load, draw };
}

/** A time of a local day. A year that is still being typed gives none. @param {string} day @param {string} time */
const instant = (day, time) => /^[1-9]\d{3}-/.test(day) && new Date(`${day}T${time}`).toISOString();

/** @param {Total[]} totals */
function sum(totals) {
  const of = (/** @type {string} */ kind, outcome = "") =>
    totals.filter((total) => total.kind === kind && (!outcome || total.outcome === outcome)).reduce((all, total) => all + total.count, 0);
  return `In all: ${plural(of("call"), "call")} (${count(of("call", "failed"))} failed), ${plural(of("refusal"), "refusal")}, ${plural(of("change"), "change")}`;
}

/** @param {Entry} entry */
function cells({ time, plugin, kind, outcome, subject, count: times, micros, workspace, who }) {
  const tone = outcome === "failed" ? "bad" : outcome === "cancelled" ? "quiet" : kind === "refusal" ? "warn" : kind === "call" ? "good" : "info";
  return [
    h("time.muted", { title: time }, clock(time)), plugin || "–", pill(tone, kind === "call" ? `call ${outcome}` : outcome),
    h("code.wrap", {}, subject?.replace(/\b([0-9a-f]{12})[0-9a-f]{52}$/, "$1")), count(times), micros ? duration(micros / times) : "",
    h("span.muted", { title: workspace }, workspace ? baseName(workspace) : "all"), h("span.muted", {}, who),
  ];
}
