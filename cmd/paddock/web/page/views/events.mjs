// What a plugin has reacted to, and the deliveries that failed.
/** @import { Delivery, Description, Reactions } from "../types.mjs" */
import { get, pathOf, post } from "../api.mjs";
import { h } from "../dom.mjs";
import { clock, count, plural } from "../format.mjs";
import { card, empty, icon, notice, pill, table, when } from "../parts.mjs";
import { button, reload } from "../view.mjs";

const pageSize = 20;

/** @param {string} name */
export function events(name) {
  const path = `${pathOf(name)}/events`;
  let most = pageSize;
  const replay = async (input = {}) => `Trying ${plural((await post(`${path}/replay`, input)).count, "event")} again.`;

  /** @param {Delivery} event */
  const failure = (event) =>
    h("details", { key: event.id },
      h("summary.row", {}, icon("chevron"),
        h("div.grow", {}, h("strong", {}, event.kind), " ", event.subject, h("small", {}, event.problem)), h("small", {}, when(event.time))),
      h("div.padded.stack.close", {}, h("pre.output", {}, JSON.stringify(event.data ?? {}, null, 2)),
        h("div.line", {}, button("Replay", () => replay({ id: event.id })),
          button("Replay, and repeat calls of unknown outcome", () => replay({ id: event.id, resend: true }), { style: "bare" }))));

  /** @param {Description} _ @param {[Reactions, Reactions]} data */
  function draw(_, [{ reacts, queue, events: recent }, { events: failed }]) {
    if (!reacts && recent.length === 0) return h("div.card", {}, empty("It reacts to no events", "A plugin subscribes with `[[on]]` in its manifest."));
    const handling = queue.pid ? `handled by process ${queue.pid}` : "nothing handles them now";
    return [
      Object.entries(queue.problems ?? {}).map(([part, problem]) => notice("warn", `${part}: ${problem}`)),
      failed.length > 0 && card("Failed deliveries", "A replay does not repeat the changes that were already made.", h("div", {}, failed.map(failure)),
        queue.failed > 1 && h("footer.line", {}, button(`Replay all ${count(queue.failed)}`, replay),
          queue.failed > failed.length && h("button.repeats", { onclick: () => ((most = Math.min(5000, most * 4)), reload()) }, "Show more"))),
      card("Recent events", `${count(queue.done)} done, ${count(queue.waiting)} waiting, ${count(queue.failed)} failed; ${handling}.`,
        recent.length > 0
          ? table(["Time", "Kind", "Subject", "Handler", "State"], recent.map(cells))
          : empty("Nothing has happened yet", queue.listening ? `It is listening to: ${queue.listening.join(", ")}.` : "Events in this workspace appear here.")),
    ];
  }
  return { load: () => Promise.all([get(path, { limit: pageSize }), get(path, { state: "failed", limit: most })]), draw };
}

/** @param {Delivery} event */
const cells = ({ time, kind, subject, handler, state }) => [
  h("time.muted", {}, clock(time)), kind, h("code.wrap", {}, subject), handler ?? "–",
  pill(state === "failed" ? "bad" : state === "done" ? "good" : "info", state),
];
