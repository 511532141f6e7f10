// Tools, each with a form to try it: a plugin's, or those of a token's profile.
/** @import { Description, Schema, Tool } from "../types.mjs" */
import { get, me, pathOf } from "../api.mjs";
import { toolRow } from "../caller.mjs";
import { change, reach } from "../changes.mjs";
import { h } from "../dom.mjs";
import { empty, heading, pill } from "../parts.mjs";
import { toggle } from "../view.mjs";

export const tools = () => ({
  /** @param {Description} p */
  draw: (p) => h("div.card", {}, p.tools.map((tool) => ownRow(p, tool)),
    p.tools.length === 0 && empty("It offers no tools", p.approved ? p.off_parts?.map(({ part, why }) => `Off: ${part} ${why}.`).join(" ") ?? "" : "Its tools are known once it is approved.")),
});

/** @param {Description} p @param {Tool} tool */
const ownRow = (p, { name, own_name, description, input_schema, enabled }) =>
  toolRow(`${pathOf(p.name)}/call`, { name, title: own_name, description, schema: input_schema, callable: p.enabled && enabled },
    !enabled && pill("quiet", "Disabled"),
    h("label.line.switch", {}, h("small", {}, "Offered as ", h("code", {}, name)),
      toggle(`Offer ${own_name}`, enabled, (on) => change(p.name, on ? "enable" : "disable", { tool: name, ...reach(p) }))));

/** All that a token which is tied to a profile can see. */
export const profileTools = () => ({
  title: "Tools",
  live: true,
  load: () => get("/tools"),
  /** @param {{ name: string, description?: string, inputSchema?: Schema }[]} all */
  draw: (all) => [
    heading("Tools", `Your token is tied to the profile ${me.profile}, so it reaches these and nothing else.`),
    h("div.card", {}, all.map(({ name, description, inputSchema }) => toolRow("/call", { name, title: name, description, schema: inputSchema, callable: true })),
      all.length === 0 && empty("The profile has no tools here", "Its plugins may be disabled, or approved only for another project.")),
  ],
});
