// Every running serve, with its children.
/** @import { Report } from "../types.mjs" */
import { memory, sessionName, statePill } from "../activity.mjs";
import { get, pathOf, remove } from "../api.mjs";
import { h } from "../dom.mjs";
import { count } from "../format.mjs";
import { confirm, empty, heading, pill, prose, table, when } from "../parts.mjs";
import { button } from "../view.mjs";

export const sessions = () => ({
  title: "Sessions",
  live: true,
  load: () => get("/status"),
  /** @param {Report[]} reports */
  draw: (reports) => [
    heading("Sessions", prose("Each harness runs its own `paddock serve`, with its own children. This page has one too, and so has each client of a token.")),
    reports.map(session),
    reports.length === 0 && h("div.card", {}, empty("Nothing is running", "`paddock connect` adds Paddock to a harness.")),
  ],
});

/** @param {Report} report */
function session(report) {
  const children = report.children ?? [];
  const used = children.filter((child) => child.state !== "stopped" || child.calls + child.crashes > 0);
  const rows = used.map((child) => [
    [h("a", { href: `#${pathOf(child.plugin)}` }, child.plugin), " ", h("span.muted", {}, child.child)],
    statePill([child]), child.pid ?? "–", memory([child]), count(child.calls), count(child.failures), count(child.crashes),
  ]);
  const unused = children.length - used.length;
  return h("section.card", { key: report.id },
    h("header", {}, h("div.grow", {}, h("h2", {}, sessionName(report)), h("p", {}, report.workspace || "No workspace"), report.notice && h("p", {}, report.notice)),
      report.token && pill("info", `Token ${report.token}`), report.profile && pill("quiet", `Profile ${report.profile}`),
      h("small", {}, `Process ${report.pid}, started `, when(report.started)), (report.client || report.token) && button("End", () => end(report), { style: "danger" })),
    rows.length > 0 && table(["Plugin", "State", "Process", "Memory", "Calls", "Failed", "Crashes"], rows),
    (unused > 0 || rows.length === 0) && h(rows.length > 0 ? "footer.muted" : "div.row.muted", {},
      unused > 0 ? `${count(unused)}${rows.length > 0 ? " more" : ""} will start at first use.` : "It serves no plugins."));
}

/** @param {Report} report */
async function end(report) {
  const next = report.token ? "The token can open another, until you revoke it." : "The harness has none of Paddock's tools until it connects again.";
  await confirm(`End this session of ${report.token ?? sessionName(report)}?`, h("p", {}, `Its calls and children stop. ${next}`), "End it");
  await remove("/sessions", report.id);
  return "Ended the session.";
}
