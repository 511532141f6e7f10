// What plugins are doing: their state, memory and charts.
/** @import { ChildReport, Hour, Report, Summary } from "./types.mjs" */
/** @import { Tone } from "./parts.mjs" */
import { h } from "./dom.mjs";
import { capitalized, count, duration } from "./format.mjs";

/** A child's states, most pressing first. @type {[state: string, Tone, label: string][]} */
const states = [
  ["cut off", "bad", "Cut off"],
  ["restarting", "bad", "Restarting"],
  ["running", "good", "Running"],
  ["starting", "info", "Starting"],
  ["stopping", "quiet", "Stopping"],
  ["stopped", "quiet", "Idle"],
  ["off", "warn", "Off"],
];

/** @param {ChildReport[]} children @param {Summary} [plugin] @returns {[Tone, string]} */
export function stateOf(children, plugin) {
  if (plugin?.forbidden) return ["bad", "Forbidden"];
  if (plugin && !plugin.approved) return ["warn", "Needs approval"];
  if (plugin && !plugin.enabled) return ["quiet", "Disabled"];
  const found = states.find(([state]) => children.some((child) => child.state === state));
  const trouble = plugin?.troubles?.find(({ kind }) => kind !== "part");
  if (trouble && found?.[1] !== "bad") return [trouble.kind === "calls" || trouble.kind === "events" ? "bad" : "warn", capitalized(trouble.brief)];
  if (plugin?.held_in && found?.[1] !== "bad") return ["warn", "Tools changed"];
  if (found && found[0] !== "stopped") return [found[1], found[2]];
  return plugin?.troubles || children.some((child) => child.state === "off") ? ["info", "Partly off"] : ["quiet", "Idle"];
}

/** @param {ChildReport[]} children @param {Summary} [plugin] */
export function statePill(children, plugin) {
  const [tone, label] = stateOf(children, plugin);
  return h(`span.pill.state.${tone}`, {}, label);
}

/** A plugin's children in every session. @param {Report[]} sessions @param {string} name */
export const childrenOf = (sessions, name) =>
  sessions.flatMap((session) => (session.children ?? []).filter((child) => child.plugin === name).map((child) => ({ ...child, session })));

/** @param {Report} session */
export const sessionName = (session) => session.harness || (session.token ? "The API" : "Paddock");

/** The memory of all the running children, and how near its cap the fullest is. @param {ChildReport[]} children */
export function memory(children) {
  const share = (/** @type {ChildReport} */ child) => child.memory_mb / child.limit_mb;
  const running = children.filter((child) => child.state === "running").sort((a, b) => share(b) - share(a));
  const [fullest] = running;
  const total = running.reduce((sum, child) => sum + child.memory_mb, 0);
  const used = fullest ? share(fullest) : 0;
  return h("div.figure", {},
    fullest ? [count(total), h("span.muted", {}, running.length > 1 ? ` MiB in ${running.length}` : ` / ${fullest.limit_mb} MiB`)] : h("span.muted", {}, "–"),
    h(`svg.meter.${used > 0.9 ? "bad" : used > 0.7 ? "warn" : "good"}`, { "aria-hidden": "true" },
      h("rect", { width: `${fullest ? Math.max(2, used * 100) : 0}%`, height: "100%" })));
}

/**
 * The last hour's calls, latency and crashes, each with its total and a chart.
 * @param {Hour} hour
 * @param {number} bars how many the hour is cut into
 */
export function measures(hour, bars) {
  const zero = () => ({ calls: 0, failures: 0, micros: 0, crashes: 0 });
  const [total, spans] = [zero(), Array.from({ length: bars }, zero)];
  for (const key of /** @type {const} */ (["calls", "failures", "micros", "crashes"])) {
    for (const [minute, value] of hour[key].entries()) {
      for (const sum of [total, spans[Math.floor((minute * bars) / hour[key].length)]]) sum[key] += value;
    }
  }
  return {
    total,
    latency: total.calls ? duration(total.micros / total.calls) : "–",
    callsChart: () => chart(["good", spans.map((s) => s.calls)], ["bad", spans.map((s) => s.failures)]),
    latencyChart: () => chart(["info", spans.map((s) => s.micros / (s.calls || 1))]),
    crashesChart: () => chart(["bad", spans.map((s) => s.crashes)]),
  };
}

/** Bars on one scale. A later series is drawn over an earlier one. @param {[Tone, number[]][]} series */
function chart(...series) {
  const top = Math.max(...series.flatMap(([, values]) => values));
  const bar = (/** @type {number} */ value, /** @type {number} */ i) =>
    value ? `M${i + 0.15} 100v-${Math.max(6, (100 * value) / top).toFixed(1)}h.7V100z` : "";
  return h("svg.chart", { viewBox: `0 0 ${series[0][1].length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    series.map(([tone, values]) => h(`path.${tone}`, { d: values.map(bar).join("") })));
}
