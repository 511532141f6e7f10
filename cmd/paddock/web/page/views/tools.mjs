// A plugin's tools, each with a form to try it.
/** @import { Description, Result, Schema, Tool } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { pathOf, request } from "../api.mjs";
import { h } from "../dom.mjs";
import { duration } from "../format.mjs";
import { change } from "../offers.mjs";
import { empty, field, icon, pill, select, textArea } from "../parts.mjs";
import { form, redraw, submit, toggle } from "../view.mjs";
import { reach } from "./plugin.mjs";

/** @param {string} name */
export function tools(name) {
  /** What the person has done with each tool that they opened. @type {Map<string, { asJSON?: boolean, result?: Result, took?: number }>} */
  const tries = new Map();

  /** @param {Description} p @param {Tool} tool */
  function toolRow(p, tool) {
    const open = () => tries.has(tool.name) || (tries.set(tool.name, {}), redraw());
    return h("details", { key: tool.name },
      h("summary.row", { onclick: () => void open() }, icon("chevron"),
        h("div.grow", {}, h("strong", {}, tool.own_name), h("small", {}, tool.description)), !tool.enabled && pill("quiet", "Disabled")),
      tries.has(tool.name) && trial(p, tool));
  }

  /** @param {Description} p @param {Tool} tool */
  function trial(p, tool) {
    const state = tries.get(tool.name) ?? {};
    const properties = Object.entries(tool.input_schema?.properties ?? {});
    /** @param {Values} values */
    async function run(values) {
      const input = state.asJSON ? checkedJSON("The arguments", values("json") || "{}") : argumentsOf(properties, values);
      const began = performance.now();
      // The arguments stay text, since parsing them would round a large number.
      state.result = await request("POST", `${pathOf(name)}/call`, {}, `{"tool":${JSON.stringify(tool.name)},"arguments":${input}}`);
      state.took = (performance.now() - began) * 1000;
    }
    return form("padded.stack.close.keeps", run,
      state.asJSON
        ? field("Arguments", textArea({ name: "json", rows: 5, placeholder: "{}" }, ""))
        : properties.map(([key, schema]) => argument(key, schema, tool.input_schema?.required?.includes(key))),
      h("div.line", { key: "controls" },
        p.enabled && tool.enabled && submit("Run", "primary", "call"),
        h("button.bare", { type: "button", onclick: () => ((state.asJSON = !state.asJSON), redraw()) }, state.asJSON ? "Use the form" : "Write JSON"),
        h("span.grow"),
        h("label.line.switch", {}, h("small", {}, "Offered as ", h("code", {}, tool.name)),
          toggle(`Offer ${tool.own_name}`, tool.enabled, async (on) => void (await change(name, on ? "enable" : "disable", { tool: tool.name, ...reach(p) }))))),
      state.result && result(state.result, state.took));
  }

  return {
    /** @param {Description} p */
    draw: (p) => h("div.card", {}, p.tools.map((tool) => toolRow(p, tool)),
      p.tools.length === 0 && empty("It offers no tools", p.approved ? p.off_parts?.map(({ part, why }) => `Off: ${part} ${why}.`).join(" ") ?? "" : "Its tools are known once it is approved.")),
  };
}

/** @param {string} key @param {Schema} schema @param {boolean} [required] */
function argument(key, schema, required) {
  const attributes = { name: `.${key}`, required, placeholder: schema?.default === undefined ? null : JSON.stringify(schema.default) };
  const choices = Array.isArray(schema?.enum) ? schema.enum : schema?.type === "boolean" && [true, false];
  let control = textArea({ ...attributes, rows: 2 }, "");
  if (choices) control = select(attributes, [["", ""], ...choices.map((choice) => /** @type {[string, string]} */ ([JSON.stringify(choice), String(choice)]))]);
  else if (schema?.type === "string") control = h("textarea.text", { ...attributes, rows: 1 });
  else if (schema?.type === "number" || schema?.type === "integer") control = h("input", { ...attributes, inputmode: "decimal" });
  const kind = choices || schema?.type === "string" ? "" : control.tagName === "INPUT" ? schema.type : "JSON";
  return field([key, h("small", {}, [kind, required && "required"].filter(Boolean).join(", "))], control, schema?.description);
}

/** @param {[string, Schema][]} properties @param {Values} values */
function argumentsOf(properties, values) {
  const members = properties.filter(([key]) => values(`.${key}`) !== "").map(([key, schema]) => {
    const text = values(`.${key}`);
    return `${JSON.stringify(key)}:${schema?.type === "string" && !schema.enum ? JSON.stringify(text) : checkedJSON(key, text)}`;
  });
  return `{${members.join(",")}}`;
}

/** @param {string} what @param {string} text */
function checkedJSON(what, text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} must be JSON: ${/** @type {Error} */ (error).message}`);
  }
  return text;
}

/** @param {Result} answer @param {number} [micros] */
export function result({ content, structuredContent, isError }, micros) {
  const blocks = (Array.isArray(content) ? content : []).map((block) => {
    if (block?.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(block.mimeType ?? "")) {
      return h("img", { src: `data:${block.mimeType};base64,${block.data}`, alt: "An image from the tool" });
    }
    return shortened(block?.type === "text" ? String(block.text) : JSON.stringify(block, null, 2));
  });
  return h("div.stack.close.result", { key: "result", role: "status" },
    h("div.line", {}, isError ? pill("bad", "Failed") : pill("good", "Done"), micros !== undefined && h("small", {}, `in ${duration(micros)}`)),
    h("div.output.stack.close", { tabindex: 0 }, blocks.length > 0 ? blocks : shortened(JSON.stringify(structuredContent, null, 2) ?? "It returned nothing.")));
}

const mostShown = 200_000;

/** @param {string} text */
const shortened = (text) =>
  h("pre", {}, text.slice(0, mostShown), text.length > mostShown && h("em.muted", {}, `\n… and ${text.length - mostShown} more characters`));
