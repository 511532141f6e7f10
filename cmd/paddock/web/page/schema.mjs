// Reads a tool's input schema as far as a form needs it.
/** @import { Schema } from "./types.mjs" */

/**
 * Follows a reference, and takes "or null" out of a choice of types.
 * @param {Schema | undefined} schema
 * @param {Schema} root
 * @returns {Schema}
 */
export function simplified(schema, root, depth = 0) {
  if (typeof schema !== "object" || !schema || depth > 8) return {};
  const { $ref, anyOf, oneOf, allOf, ...own } = schema;
  const parts = [anyOf ?? oneOf ?? allOf ?? []].flat().filter((part) => part?.type !== "null");
  const target = typeof $ref === "string" ? $ref.split("/").slice(1).reduce((/** @type {any} */ at, name) => at?.[name], root) : parts.length === 1 && parts[0];
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  if (own.type) own.type = types.length === 1 ? types[0] : undefined;
  return { ...(target && simplified(target, root, depth + 1)), ...own };
}

/**
 * Writes the shape of a value, such as [{"path": "text", "line": 0}].
 * @param {Schema | undefined} schema
 * @param {Schema} root
 * @returns {string}
 */
export function shapeOf(schema, root, depth = 0) {
  const { type, items, properties, enum: choices } = simplified(schema, root);
  if (Array.isArray(choices)) return JSON.stringify(choices[0]) ?? "…";
  if (type === "array") return `[${depth < 4 ? shapeOf(items, root, depth + 1) : "…"}]`;
  if (type === "object" || properties) {
    const members = depth < 3 ? Object.entries(properties ?? {}).slice(0, 8) : [];
    return `{${members.map(([name, member]) => `${JSON.stringify(name)}: ${shapeOf(member, root, depth + 1)}`).join(", ") || "…"}}`;
  }
  return { string: '"text"', number: "0.5", integer: "0", boolean: "true" }[String(type)] ?? "…";
}
