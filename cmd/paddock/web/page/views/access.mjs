// What a plugin may do, and what it was refused.
/** @import { Description, Refusal } from "../types.mjs" */
import { h } from "../dom.mjs";
import { plural } from "../format.mjs";
import { capability, change } from "../offers.mjs";
import { card, empty, pill, row, when } from "../parts.mjs";
import { button, form, submit, toggle } from "../view.mjs";
import { reach } from "./plugin.mjs";

/** @param {Description} p @param {string} text */
export async function grant(p, text, on = true) {
  await change(p.name, on ? "grant" : "revoke", { capability: text, ...reach(p) });
  return `${on ? "Granted" : "Revoked"} \`${text}\`.`;
}

export const access = () => ({
  /** @param {Description} p */
  draw: (p) => [
    card("Capabilities", `A change holds for ${reach(p).workspace ? "this workspace" : "every workspace"}, and reaches every session within a second.`,
      h("div", {}, p.capabilities.map((c) =>
        h("div.row", { key: c.capability }, h("div.grow", {}, capability(p.name, c)), c.added && pill("quiet", "Added by you"),
          toggle(`Grant ${c.capability}`, c.granted, (on) => grant(p, c.capability, on))))),
      p.capabilities.length === 0 && empty("It asks for nothing", "It cannot even offer tools."),
      h("footer", {}, form("line", (values) => grant(p, values("capability").trim()),
        h("input.grow", { name: "capability", required: true, "aria-label": "Another capability", placeholder: "Another path or host, such as fs:read:~/notes or net:example.com" }),
        submit("Grant", "")))),
    card("Recent refusals", "", p.refusals.map((refusal) => refusalRow(p, refusal)),
      p.refusals.length === 0 && empty("Nothing was refused", "When the sandbox stops this plugin, the path or host appears here.")),
  ],
});

/** @param {Description} p @param {Refusal} refusal */
function refusalRow(p, { child, act, target, needs, why, count, last, grant: grantable }) {
  const line = row([
    h("div", {}, `${child} was refused ${act} `, h("code", {}, target)),
    h("small", {}, `${plural(count, "time")}, last `, when(last), " · ", why || ["needs ", h("code", {}, needs)]),
  ], grantable && needs && button("Grant", () => grant(p, needs)));
  line.setAttribute("key", `${child} ${act} ${target}`); // so that a button never comes to grant something else
  return line;
}
