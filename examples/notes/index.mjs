// Answers the tools in plugin.toml. Each note is a
// file of its own in HOME, so that two sessions can save at the same time.
import { createHash, randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { serve } from "./paddock.mjs";

/** @typedef {{ title: string, text: string, saved: string }} Note */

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

fs.mkdirSync(folder, { recursive: true });
// Paddock checks the arguments against each tool's schema before they get here.
serve({ tools: { save, search, forget } });
