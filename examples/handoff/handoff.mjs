// Answers the tools in plugin.toml, one call to a process.
import fs from "node:fs";

/**
 * The whole client of the host API.
 * @param {string} method
 * @param {object} params
 * @returns {any}
 */
function call(method, params = {}) {
  fs.writeFileSync(3, JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) + "\n");
  const chunks = [];
  while (chunks.at(-1)?.at(-1) !== 0x0a) {
    const chunk = Buffer.alloc(65536);
    chunks.push(chunk.subarray(0, fs.readSync(3, chunk)));
  }
  const { result, error } = JSON.parse(Buffer.concat(chunks).toString());
  if (error) throw Object.assign(new Error(error.message), { code: error.code });
  return result;
}

const notFound = -32002;

/** @param {{ summary: string }} args */
function save({ summary }) {
  call("fs.writeData", { path: "summary", text: summary });
  return "Saved.";
}

/** @returns {string | undefined} */
function saved() {
  try {
    return call("fs.read", { path: "summary", data: true }).text;
  } catch (error) {
    if (/** @type {{ code?: number }} */ (error).code !== notFound) throw error;
    return undefined;
  }
}

function resume() {
  return saved() ?? "Nothing has been saved in this workspace.";
}

/** @returns {{ id: string, name: string }[]} */
function otherAgents() {
  return call("agents.list").agents.filter((/** @type {{ current?: boolean }} */ agent) => !agent.current);
}

/** @param {string} id */
function lastWords(id) {
  try {
    return call("agents.transcript", { id, limit: 1 }).messages[0]?.text.slice(0, 500) ?? "(nothing yet)";
  } catch (error) {
    return `(${/** @type {Error} */ (error).message})`;
  }
}

function others() {
  const lines = otherAgents().map(({ id, name }) => `${name} is connected, and its conversation ends: ${lastWords(id)}`);
  for (const { harness, kind, name } of call("setup.layer", { layer: "project" }).items) {
    if (kind === "instructions") lines.push(`${harness} reads ${name}`);
  }
  return lines.join("\n") || "No other agent is connected.";
}

/** @param {{ to: "agents" | "composers" | "new" | "clipboard" }} args */
function pass({ to }) {
  const summary = saved();
  if (summary === undefined) throw new Error("Nothing has been saved in this workspace; call save first.");
  const text = `Please take up this work. ${summary}`;
  if (to === "new") call("agents.start", { prompt: text });
  else if (to === "clipboard") call("clipboard.write", { text });
  else return tellOthers(to === "agents" ? "agents.send" : "agents.attach", text);
  return "Passed on.";
}

/**
 * One agent that cannot be reached does not stop the rest.
 * @param {string} method
 * @param {string} text
 */
function tellOthers(method, text) {
  const [reached, missed] = /** @type {string[][]} */ ([[], []]);
  for (const { id, name } of otherAgents()) {
    try {
      call(method, { id, text });
      reached.push(`${name} has it.`);
    } catch (error) {
      missed.push(`${name} does not: ${/** @type {Error} */ (error).message}`);
    }
  }
  if (reached.length === 0) throw new Error(missed.join("\n") || "No other agent is connected.");
  return [...reached, ...missed].join("\n");
}

/** @type {Record<string, (args: any) => string>} */
const tools = { save, resume, others, pass };
try {
  console.log(tools[process.argv[2]](JSON.parse(fs.readFileSync(0, "utf8"))));
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
}
