// A form that calls one tool, and its result.
/** @import { Child } from "./dom.mjs" */
/** @import { Result, Schema } from "./types.mjs" */
/** @import { Values } from "./view.mjs" */
import { request } from "./api.mjs";
import { h } from "./dom.mjs";
import { controlsIn, fill } from "./drafts.mjs";
import { duration } from "./format.mjs";
import { field, icon, pill, select, textArea } from "./parts.mjs";
import { shapeOf, simplified } from "./schema.mjs";
import { form, perform, redraw, remembered, submit } from "./view.mjs";

/** @typedef {{ name: string, title: string, description?: string, schema?: Schema, callable: boolean }} Callable */
/** @typedef {{ open?: boolean, asJSON?: boolean, result?: Result, took?: number }} Attempt */

/**
 * @param {string} route that takes the call
 * @param {Callable} tool
 * @param {Child} [mark] beside its name
 * @param {Child} [control] beside Run
 */
export function toolRow(route, tool, mark, control) {
  /** @type {Attempt} */
  const attempt = remembered(tool.name);
  /** Each open copy that a redraw makes hears this too, and must not start another. @param {{ target: HTMLDetailsElement }} event */
  function ontoggle({ target }) {
    if (!target.isConnected || target.open === Boolean(attempt.open)) return;
    attempt.open = target.open;
    redraw();
  }
  return h("details", { key: tool.name, open: attempt.open, ontoggle },
    h("summary.row", {}, icon("chevron"), h("div.grow", {}, h("strong", {}, tool.title), h("small", {}, tool.description)), mark),
    attempt.open && callForm(route, tool, attempt, control));
}

/** @param {string} route @param {Callable} tool @param {Attempt} attempt @param {Child} control */
function callForm(route, tool, attempt, control) {
  const root = tool.schema ?? {};
  const { properties: members, required } = simplified(root, root);
  const properties = new Map(Object.entries(members ?? {}).map(([key, schema]) => [key, simplified(schema, root)]));

  /** @param {Values} values */
  async function run(values) {
    const input = attempt.asJSON ? checkedJSON("The arguments", values("json") || "{}") : argumentsOf(properties, values);
    const began = performance.now();
    attempt.result = undefined;
    redraw();
    // The arguments stay text, since parsing them would round a large number.
    attempt.result = await request("POST", route, {}, `{"tool":${JSON.stringify(tool.name)},"arguments":${input}}`, `Calling ${tool.name}`);
    attempt.took = (performance.now() - began) * 1000;
  }

  /** Carries what was typed over to the other way of typing it. @param {Element} element the form */
  async function switchMode(element) {
    const controls = new Map(controlsIn(element).map((one) => [one.name, one]));
    const values = (/** @type {string} */ name) => controls.get(name)?.value ?? "";
    const texts = attempt.asJSON ? fieldsOf(properties, values("json") || "{}") : [["json", argumentsOf(properties, values)]];
    for (const [name, text] of texts) fill(/** @type {HTMLTextAreaElement} */ (controls.get(name)), text);
    attempt.asJSON = !attempt.asJSON;
    redraw(); // at once, since Run sends the fields that are shown
  }

  /** @param {boolean | undefined} shown @param {Child} fields */
  const mode = (shown, fields) => h("fieldset.stack.close", { hidden: !shown, disabled: !shown }, fields);
  return form("padded.stack.close.keeps", run,
    mode(!attempt.asJSON, [...properties].map(([key, schema]) => argument(key, schema, root, Array.isArray(required) && required.includes(key)))),
    mode(attempt.asJSON, field("Arguments", textArea({ name: "json", rows: 5 }, ""), ["Like ", h("code", {}, shapeOf(root, root))])),
    h("div.line", { key: "controls" }, tool.callable && submit("Run", "primary", "call"),
      h("button.bare", { type: "button", onclick: ({ currentTarget }) => perform(currentTarget, () => switchMode(currentTarget.form)) },
        attempt.asJSON ? "Use the form" : "Write JSON"),
      h("span.grow"), control),
    attempt.result && result(attempt.result, attempt.took));
}

/** @param {Schema} schema */
const isText = (schema) => schema.type === "string" && !schema.enum;

/** @param {string} key @param {Schema} schema @param {Schema} root @param {boolean} required */
function argument(key, schema, root, required) {
  const attributes = { name: `.${key}`, required, placeholder: schema.default === undefined || schema.default === null ? null : JSON.stringify(schema.default) };
  const choices = Array.isArray(schema.enum) ? schema.enum : schema.type === "boolean" && [true, false];
  const titled = (kind = "") => [key, h("small", {}, [kind, required && "required"].filter(Boolean).join(", "))];
  if (choices) {
    const options = choices.map((choice) => /** @type {[string, string]} */ ([JSON.stringify(choice), String(choice)]));
    return field(titled(), select(attributes, [["", ""], ...options]), schema.description);
  }
  if (isText(schema)) return field(titled(), h("textarea.text", { ...attributes, rows: 1 }), schema.description);
  if (schema.type === "number" || schema.type === "integer") return field(titled(schema.type), h("input", { ...attributes, inputmode: "decimal" }), schema.description);
  const shape = shapeOf(schema, root);
  return field(titled("JSON"), textArea({ ...attributes, rows: 2 }, ""), [schema.description, shape !== "…" && h("div", {}, "Like ", h("code", {}, shape))]);
}

/** @param {Map<string, Schema>} properties @param {Values} values */
function argumentsOf(properties, values) {
  const members = [...properties].filter(([key]) => values(`.${key}`) !== "").map(([key, schema]) => {
    const text = values(`.${key}`);
    return `${JSON.stringify(key)}:${isText(schema) ? JSON.stringify(text) : checkedJSON(key, text)}`;
  });
  return `{${members.join(",")}}`;
}

/** Undoes argumentsOf. @param {Map<string, Schema>} properties @param {string} json */
function fieldsOf(properties, json) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exactly = (_, value, context) => (typeof value === "number" ? Reflect.get(JSON, "rawJSON")(context?.source) : value);
  const given = new Map(Object.entries(JSON.parse(checkedJSON("The arguments", json), exactly) ?? {}));
  for (const [key, value] of given) {
    const schema = properties.get(key);
    if (!schema || (isText(schema) && (typeof value !== "string" || value === ""))) throw new Error(`The form has no place for ${key} as it is written.`);
  }
  return [...properties].map(([key, schema]) => [`.${key}`, (isText(schema) ? given.get(key) : JSON.stringify(given.get(key))) ?? ""]);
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
  const structured = structuredContent !== undefined;
  const output = (/** @type {Child} */ parts) => h("div.output.stack.close", { tabindex: 0 }, parts);
  return h("div.stack.close.result", { key: "result", role: "status" },
    h("div.line", {}, isError ? pill("bad", "Failed") : pill("good", "Done"), micros !== undefined && h("small", {}, `in ${duration(micros)}`)),
    (blocks.length > 0 || !structured) && output(blocks.length > 0 ? blocks : "It returned nothing."),
    structured && [h("small", {}, "Structured content"), output(shortened(JSON.stringify(structuredContent, null, 2)))]);
}

const mostShown = 200_000;

/** @param {string} text */
const shortened = (text) =>
  h("pre", {}, text.slice(0, mostShown), text.length > mostShown && h("em.muted", {}, `\n… and ${text.length - mostShown} more characters`));
