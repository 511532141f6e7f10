// Answers the tools in plugin.toml, one call to a process.
import { json } from "node:stream/consumers";
import * as paddock from "./paddock.mjs";

/** @param {{ summary: string }} args */
async function save({ summary }) {
  await paddock.fs.writeData({ path: "summary", text: summary });
  return "Saved.";
}

async function saved() {
  try {
    return (await paddock.fs.read({ path: "summary", data: true })).text;
  } catch (error) {
    if (error instanceof paddock.HostError && error.code === paddock.NOT_FOUND) return undefined;
    throw error;
  }
}

async function resume() {
  return (await saved()) ?? "Nothing has been saved in this workspace.";
}

async function otherAgents() {
  return (await paddock.agents.list()).agents.filter((agent) => !agent.current);
}

/** @param {paddock.Agent} agent */
async function describe({ id, name }) {
  const lastWords = await paddock.agents.transcript({ id, limit: 1 }).then(
    ({ messages }) => messages[0]?.text.slice(0, 500) ?? "(nothing yet)",
    (error) => `(${error.message})`,
  );
  return `${name} is connected, and its conversation ends: ${lastWords}`;
}

async function others() {
  const lines = await Promise.all((await otherAgents()).map(describe));
  for (const { harness, kind, name } of (await paddock.setup.layer({ layer: "project" })).items) {
    if (kind === "instructions") lines.push(`${harness} reads ${name}`);
  }
  return lines.join("\n") || "No other agent is connected.";
}

/** @param {{ to: "agents" | "composers" | "new" | "clipboard" }} args */
async function pass({ to }) {
  const summary = await saved();
  if (summary === undefined) throw new Error("Nothing has been saved in this workspace; call save first.");
  const text = `Please take up this work. ${summary}`;
  if (to === "new") await paddock.agents.start({ prompt: text });
  else if (to === "clipboard") await paddock.clipboard.write({ text });
  else return tellOthers(to === "agents" ? paddock.agents.send : paddock.agents.attach, text);
  return "Passed on.";
}

/**
 * One agent that cannot be reached does not stop the rest.
 * @param {(message: { id: string, text: string }) => Promise<unknown>} tell
 * @param {string} text
 */
async function tellOthers(tell, text) {
  const [reached, missed] = /** @type {string[][]} */ ([[], []]);
  for (const { id, name } of await otherAgents()) {
    try {
      await tell({ id, text });
      reached.push(`${name} has it.`);
    } catch (error) {
      missed.push(`${name} does not: ${/** @type {Error} */ (error).message}`);
    }
  }
  if (reached.length === 0) throw new Error(missed.join("\n") || "No other agent is connected.");
  return [...reached, ...missed].join("\n");
}

/** @type {Record<string, (args: any) => Promise<string>>} */
const tools = { save, resume, others, pass };
try {
  console.log(await tools[process.argv[2]](await json(process.stdin)));
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
}
