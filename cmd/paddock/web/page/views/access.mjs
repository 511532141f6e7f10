// What a plugin may do, and what it was refused.
/** @import { Description, Refusal, Report } from "../types.mjs" */
import { sessionName } from "../activity.mjs";
import { askToGrant, reach, revoke } from "../changes.mjs";
import { h } from "../dom.mjs";
import { plural } from "../format.mjs";
import { capability } from "../offers.mjs";
import { card, empty, notice, pill, prose, row, when } from "../parts.mjs";
import { button, form, submit, toggle } from "../view.mjs";

export const access = () => ({
  /** @param {Description} p @param {unknown} _ @param {Report[]} sessions */
  draw: (p, _, sessions) => [
    p.exposure && notice("warn", `With these grants, ${p.exposure}.`),
    card("Capabilities", `A change holds for ${reach(p).workspace ? "this workspace" : "every workspace"}, and reaches every session within a second.`,
      h("div", {}, p.capabilities.map((c) =>
        row({ key: c.capability }, capability(p.name, c), c.added && pill("quiet", "Added by you"),
          c.denied ? pill("bad", "Denied by the policy") : toggle(`Grant ${c.capability}`, c.granted, (on) => (on ? askToGrant : revoke)(p, c.capability))))),
      p.capabilities.length === 0 && empty("It asks for nothing", "It cannot even offer tools."),
      h("footer", { key: "another" }, form("line", (values) => askToGrant(p, values("capability").trim()),
        h("input.grow", { name: "capability", required: true, "aria-label": "Another capability", placeholder: "Another path or host, such as fs:read:~/notes or net:example.com" }),
        submit("Grant", "")))),
    sessionGrants(p, sessions),
    card("Recent refusals", "", p.refusals.map((refusal) => refusalRow(p, refusal)),
      p.refusals.length === 0 && empty("Nothing was refused", "When the sandbox stops this plugin, the path or host appears here.")),
  ],
});

/** @param {Description} p @param {Report[]} sessions */
function sessionGrants(p, sessions) {
  const rows = sessions.flatMap((session) => (session.granted?.[p.name] ?? []).map((text) =>
    row({ key: `${session.id} ${text}` }, [h("code", {}, text), h("small", {}, `In ${sessionName(session)}, process ${session.pid}`)],
      button("Revoke", () => revoke(p, text)))));
  return rows.length > 0 && card("Allowed for one session", "You allowed these when a call asked. Each ends with its session.", rows);
}

/** @param {Description} p @param {Refusal} refusal */
const refusalRow = (p, { child, act, target, needs, why, count, last, grant }) =>
  row({ key: `${child} ${act} ${target}` }, [
    h("div", {}, `${child} was refused ${act} `, h("code", {}, target)),
    h("small", {}, `${plural(count, "time")}, last `, when(last), " · ", why ? prose(why) : ["needs ", h("code", {}, needs)]),
  ], grant && needs && button("Grant", () => askToGrant(p, needs)));
