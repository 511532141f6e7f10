// One plugin: its heading, toolbar and tabs.
/** @import { Child } from "../dom.mjs" */
/** @import { ChildReport, Description, Report } from "../types.mjs" */
import { childrenOf, statePill } from "../activity.mjs";
import { get, pathOf, post } from "../api.mjs";
import { result } from "../caller.mjs";
import { change, reach, requests } from "../changes.mjs";
import { h } from "../dom.mjs";
import { capitalized } from "../format.mjs";
import { frame, frameBase } from "../frame.mjs";
import { ask, heading, linkButton, notice, pill } from "../parts.mjs";
import { button, toggle } from "../view.mjs";
import { access } from "./access.mjs";
import { events } from "./events.mjs";
import { log } from "./log.mjs";
import { overview } from "./overview.mjs";
import { settings } from "./settings.mjs";
import { tools } from "./tools.mjs";

/**
 * @typedef {object} Tab
 * @property {(plugin: Promise<Description>) => Promise<any>} [load]
 * @property {(plugin: Description, data: any, sessions: Report[]) => Child} draw
 */

/** @type {[title: string, (name: string) => Tab][]} */
const tabs = [["Overview", overview], ["Access", access], ["Tools", tools], ["Settings", settings], ["Log", log], ["Events", events]];

/** @param {string} name @param {string} [part] */
export function plugin(name, part) {
  const [title, open] = tabs.find(([candidate]) => candidate.toLowerCase() === part) ?? tabs[0];
  const tab = open(name);
  function load() {
    const described = get(pathOf(name));
    return Promise.all([described, get("/status"), tab.load?.(described)]);
  }
  /** @param {[Description, Report[], unknown]} data */
  const draw = ([p, sessions, data]) => [
    heading([p.name, h("small", {}, p.version), statePill(childrenOf(sessions, name), p)], p.description, p.approved && toolbar(p)),
    h("div.stack.close.notices", {}, notices(p, sessions)),
    requests(p.requests),
    h("nav.tabs", { "aria-label": name }, tabs.map(([label]) =>
      h("a", { href: `#${pathOf(name)}/${label.toLowerCase()}`, "aria-current": label === title && "page" },
        label, label === "Access" && p.refusals.length > 0 && pill("warn", p.refusals.length)))),
    h("div.stack", { key: title }, tab.draw(p, data, sessions)),
  ];
  return { title: name, key: pathOf(name), live: true, load, draw };
}

/** @param {Description} p */
function toolbar(p) {
  const actions = (p.enabled ? p.actions ?? [] : []).map((action) => button(action.title, async () => {
    ask(action.title, result(await post(`${pathOf(p.name)}/call`, { tool: action.tool, arguments: action.arguments })));
  }, { needs: "call" }));
  return [
    actions,
    p.enabled && button("Restart", () => change(p.name, "restart", {}, `${p.name} starts afresh at its next call.`)),
    h("label.line.switch", { key: "enabled" }, "Enabled",
      toggle("Enabled", p.enabled, (on) => change(p.name, on ? "enable" : "disable", reach(p)))),
  ];
}

/** @param {Description} p @param {Report[]} sessions */
function notices(p, sessions) {
  const review = linkButton("Review", `${pathOf(p.name)}/approve`, "primary");
  const held = p.children.flatMap((child) => child.held ?? []).map((definition) => definition.name ?? definition.kind);
  const failing = childrenOf(sessions, p.name).find((child) => child.state === "cut off" || child.state === "restarting");
  if (p.forbidden) return notice("bad", `${p.name} ${p.off}.`);
  return [
    !p.approved && notice("warn", "None of its code runs until you approve it.", review),
    p.update && notice("info", "An update waits for approval. The approved version is served meanwhile.", review),
    held.length > 0 && notice("warn", `These changed after approval, and are held back from agents: ${held.join(", ")}.`, review),
    held.length === 0 && p.held_in && notice("warn", `Definitions that changed after approval are held back in ${p.held_in.join(", ")}.`, review),
    failing && notice("bad", crash(failing), linkButton("Read the log", `${pathOf(p.name)}/log`)),
    p.problem && notice("warn", capitalized(p.problem)),
    ...(p.troubles ?? []).map(({ kind, text }) => (kind === "calls" || kind === "events") && notice("bad", text)),
    ...(p.off_parts ?? []).map(({ part, why }) => notice("warn", `Off: ${part} ${why}.`)),
  ];
}

/** @param {ChildReport} child */
function crash({ child, reason = "", state }) {
  const cause = reason.split("\n")[0].replace(/\.?( The end of its stderr:)?$/, "");
  return `Its ${child} ${cause}. ${state === "cut off" ? "It crashed too often, and stays off until you restart it." : "It is being started again."}`;
}

/** One of the pages that a plugin lists in the sidebar. @param {string} name @param {string} file */
export function ownPage(name, file) {
  /** @param {[Description, string]} data */
  const draw = ([p, base]) => [
    heading(p.pages?.find((page) => page.file === file)?.title ?? file,
      ["A page of ", h("a", { href: `#${pathOf(name)}` }, name), ". It can use only that plugin's settings and tools."]),
    h("div.card", {}, frame(name, base, file, "whole")),
  ];
  return { title: name, live: true, load: () => Promise.all([get(pathOf(name)), frameBase(name)]), draw };
}
