// A plugin's log, as it grows.
/** @import { Description, LogLine } from "../types.mjs" */
import { get, pathOf } from "../api.mjs";
import { h } from "../dom.mjs";
import { clock } from "../format.mjs";
import { empty, searchBox } from "../parts.mjs";
import { reload } from "../view.mjs";

const [firstLines, mostLines] = [60, 5000];

/** @param {string} name */
export function log(name) {
  let [search, limit, paused] = ["", firstLines, false];
  /** @type {Promise<LogLine[]> | undefined} */
  let lines;
  /** @param {() => unknown} adjust */
  const again = (adjust) => (adjust(), (lines = undefined), reload());

  /** @param {LogLine[]} entries */
  function listing(entries) {
    /** @type {Map<string, number>} */
    const seen = new Map();
    return entries.map(({ time, source, text }) => {
      const key = time + source + text;
      seen.set(key, (seen.get(key) ?? 0) + 1);
      return h("p", { key: `${seen.get(key)} ${key}` },
        h("time", {}, clock(time)), h(`b.${source === "paddock" ? "good" : "info"}`, {}, source), h("span", {}, marked(text, search)));
    });
  }

  return {
    load: () => (lines = paused && lines ? lines : get(`${pathOf(name)}/log`, { search, limit })),
    /** @param {Description} _ @param {LogLine[]} entries */
    draw: (_, entries) => h("div.card", {},
      h("header", {}, searchBox("Search the log", (text) => again(() => (search = text.trim()))),
        h("div.line", {},
          entries.length === limit && limit < mostLines && h("button", { onclick: () => again(() => (limit = Math.min(mostLines, limit * 5))) }, "Show earlier"),
          h("button", { onclick: () => again(() => (paused = !paused)) }, paused ? "Resume" : "Pause"))),
      entries.length > 0 && h("div.log", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Log" }, h("div", {}, listing(entries))),
      entries.length === 0 && (search ? empty("No line matches", "The search ignores case.") : empty("The log is empty", "Its stderr, calls, crashes and refusals appear here."))),
  };
}

/** @param {string} text @param {string} search */
function marked(text, search) {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, i) => (i % 2 ? h("mark", {}, part) : part));
}
