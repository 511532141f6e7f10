// Every plugin, with what it is doing.
/** @import { Hour, Report, Request, Summary } from "../types.mjs" */
import { childrenOf, measures, memory, stateOf, statePill } from "../activity.mjs";
import { get, pathOf } from "../api.mjs";
import { requests } from "../changes.mjs";
import { h } from "../dom.mjs";
import { count, plural } from "../format.mjs";
import { empty, heading, linkButton, pill, searchBox } from "../parts.mjs";
import { filters } from "../places.mjs";
import { reload } from "../view.mjs";
import { lookForNewer, newerVersions } from "./newer.mjs";

const pageSize = 15;

export function plugins() {
  const [filter, setFilter] = filters({ search: "" });
  let most = pageSize;

  async function load() {
    /** @type {[Summary[], Report[], Request[]]} */
    const [all, sessions, waiting] = await Promise.all([get("/plugins"), get("/status"), get("/requests")]);
    const rows = all.map((plugin) => {
      const children = childrenOf(sessions, plugin.name);
      const [tone, state] = stateOf(children, plugin);
      return { plugin, children, state, pressing: tone === "bad" || tone === "warn" || plugin.update || waiting.some((request) => request.plugin === plugin.name) };
    });
    const found = rows.filter(({ plugin, state }) => `${plugin.name} ${plugin.description ?? ""} ${state}`.toLowerCase().includes(filter.search.trim().toLowerCase()));
    // What needs the person must not hide behind "Show more".
    const listed = found.filter((entry, i) => i < most || entry.pressing).slice(0, 2 * most);
    /** @type {Record<string, Hour>} */
    const figures = await get("/figures", { plugin: listed.map(({ plugin }) => plugin.name) });
    return { rows, waiting, listed, figures, hidden: found.length - listed.length };
  }

  /** @param {Awaited<ReturnType<typeof load>>} data */
  function draw({ rows, waiting, listed, figures, hidden }) {
    const install = linkButton("Install a plugin", "/install", "primary");
    if (rows.length === 0) {
      return [heading("Plugins", ""), h("div.card", {}, empty("Nothing is installed yet",
        "Each plugin runs in a sandbox, with only what you approve. To bring in the servers that your harness already has, run `paddock import`.", install))];
    }
    const running = rows.filter(({ children }) => children.some((child) => child.state === "running")).length;
    const pressing = rows.filter((entry) => entry.pressing).length;
    const about = [`${count(rows.length)} installed · ${count(running)} running`,
      pressing > 0 && [" · ", h("span.toned.warn", {}, `${count(pressing)} ${pressing === 1 ? "needs" : "need"} you`)]];
    const box = searchBox("Filter plugins", (search) => (setFilter({ search }), reload()), filter.search);
    return [
      heading("Plugins", about, box, lookForNewer(), install),
      requests(waiting),
      newerVersions(),
      h("div.card", {},
        h("div.plugin-row.labels", { "aria-hidden": "true" }, ["Plugin", "State", "Memory", "Calls, 1 h", "Latency", "Crashes"].map((label) => h("div", {}, label))),
        listed.map(({ plugin, children }) => pluginRow(plugin, children, figures[plugin.name])),
        listed.length === 0 && empty("No plugin matches", "The filter looks at names, descriptions and states."),
        hidden > 0 && h("footer.line", {}, h("span.grow.muted", {}, `${plural(hidden, "more plugin")}`),
          h("button", { onclick: () => ((most *= 4), reload()) }, "Show more"))),
    ];
  }
  return { title: "Plugins", live: true, load, draw };
}

/** @param {Summary} plugin @param {ReturnType<typeof childrenOf>} children @param {Hour} hour */
function pluginRow(plugin, children, hour) {
  const { total, latency, callsChart, latencyChart, crashesChart } = measures(hour, 20);
  /** @param {string} text @param {string} unit @param {Element} chart */
  const figure = (text, unit, chart) =>
    h("div.figure", {}, h(`span.${text === "0" || text === "–" ? "muted" : ""}`, {}, text), h("span.unit.muted", {}, unit), chart);
  return h(`div.plugin-row.${total.calls + total.crashes > 0 || children.some((child) => child.pid) ? "" : "still"}`, { key: plugin.name },
    h("div", {}, h("a", { href: `#${pathOf(plugin.name)}` }, plugin.name), h("small", {}, plugin.version), " ", plugin.update && pill("info", "Update waits"),
      h("p", {}, plugin.description)),
    h("div", {}, statePill(children, plugin)),
    memory(children),
    figure(count(total.calls), " calls", callsChart()),
    figure(latency, "", latencyChart()),
    figure(count(total.crashes), " crashes", crashesChart()));
}
