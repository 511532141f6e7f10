// Answers the tools in plugin.toml over MCP's stdio transport. Each note is a
// file of its own in HOME, so that two sessions can save at the same time.
import { createHash, randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** @typedef {{ title: string, text: string, saved: string }} Note */
/** @typedef {{ name: string, arguments?: object }} Call */

const folder = path.join(os.homedir(), "notes");
const mostShown = 20;

/** @param {string} title */
function fileOf(title) {
  return path.join(folder, createHash("sha256").update(title).digest("hex") + ".json");
}

/** @param {{ title: string, text: string }} note */
function save({ title, text }) {
  const draft = path.join(folder, randomUUID());
  fs.writeFileSync(draft, JSON.stringify({ title, text, saved: new Date().toISOString() }));
  fs.renameSync(draft, fileOf(title));
  return `Saved "${title}".`;
}

/** @param {{ words?: string }} query */
function search({ words = "" }) {
  const wanted = words.toLowerCase().split(/\s+/);
  const found = fs
    .readdirSync(folder)
    .filter((name) => name.endsWith(".json"))
    .map((name) => /** @type {Note} */ (JSON.parse(fs.readFileSync(path.join(folder, name), "utf8"))))
    .filter((note) => wanted.every((word) => `${note.title} ${note.text}`.toLowerCase().includes(word)))
    .sort((a, b) => b.saved.localeCompare(a.saved));
  const shown = found.slice(0, mostShown).map((note) => `# ${note.title} (${note.saved.slice(0, 10)})\n${note.text}`);
  if (found.length > mostShown) shown.push(`... and ${found.length - mostShown} more.`);
  return shown.join("\n\n") || "No note matches.";
}

/** @param {{ title: string }} note */
function forget({ title }) {
  if (!fs.existsSync(fileOf(title))) throw new Error(`No note is titled "${title}"; search shows the titles.`);
  fs.rmSync(fileOf(title));
  return `Forgot "${title}".`;
}

// Paddock checks the arguments against each tool's schema before they get here.
/** @type {Record<string, (args: any) => string>} */
const tools = { save, search, forget };

/** @param {Call} call */
function callTool(call) {
  try {
    return { content: [{ type: "text", text: tools[call.name](call.arguments ?? {}) }] };
  } catch (error) {
    return { content: [{ type: "text", text: String(error) }], isError: true };
  }
}

/**
 * @param {string} method
 * @param {Call} params
 */
function answer(method, params) {
  switch (method) {
    case "initialize":
      return {
        result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1.0.0" } },
      };
    case "ping":
      return { result: {} };
    case "tools/list":
      return { result: { tools: [] } }; // plugin.toml declares them
    case "tools/call":
      return { result: callTool(params) };
    default:
      return { error: { code: -32601, message: `unknown method ${method}` } };
  }
}

fs.mkdirSync(folder, { recursive: true });
// Only "\n" ends a message: node:readline may also split at U+2028 in a note.
let pending = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (pending + chunk).split("\n");
  pending = lines.pop() ?? "";
  for (const line of lines) {
    const { id, method, params } = JSON.parse(line);
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer(method, params) }));
  }
}
