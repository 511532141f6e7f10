// A plugin's settings, secrets and limits, and its own settings page.
/** @import { Configuration, Description, Key, Setting } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, may, pathOf } from "../api.mjs";
import { h } from "../dom.mjs";
import { sentence } from "../format.mjs";
import { frame, frameBase } from "../frame.mjs";
import { change } from "../offers.mjs";
import { card, field, notice, select, textArea } from "../parts.mjs";
import { button, form, submit } from "../view.mjs";
import { grant } from "./access.mjs";

const limitTitles = new Map([
  ["mcp_memory_mb", "Memory, in MiB"],
  ["disk_mb", "Files in HOME and TMPDIR, in MiB"],
  ["start_seconds", "Seconds to start"],
  ["run_seconds", "Seconds for a run tool"],
  ["agent_starts", "Agent starts in ten minutes"],
  ["wasm_module_mb", "Wasm module, in MiB"],
  ["wasm_memory_mb", "Wasm memory, in MiB"],
  ["wasm_run_ms", "Milliseconds for a Wasm run"],
  ["wasm_host_calls", "Host calls in a Wasm run"],
]);

/** @param {string} name */
export const settings = (name) => ({
  /** @param {Promise<Description>} described */
  load: (described) => Promise.all([
    get(`${pathOf(name)}/config`),
    described.then((p) => (p.settings_page && p.approved && p.enabled && may("call") ? frameBase(name) : "")),
  ]),
  /** @param {Description} p @param {[Configuration, string]} data */
  draw: (p, [config, base]) => [
    config.lacks.map((question) =>
      notice("warn", `A setting names a path that is not granted. With it, ${sentence(name, question.sentence)}.`, button("Grant", () => grant(p, question.capability)))),
    base && p.settings_page && card("Its own settings page", "It can use only this plugin's settings and tools.", frame(name, base, p.settings_page)),
    config.settings.length > 0 && card("Settings and secrets", "", settingsForm(name, config.settings)),
    keysCard(p, "Server", config.keys.filter((key) => key.type === "server")),
    keysCard(p, "Limits", config.keys.filter((key) => key.type === "limit")),
  ],
});

/** @param {string} name @param {Setting[]} all @param {() => Promise<void>} [saved] */
export function settingsForm(name, all, saved) {
  /** @param {Values} values */
  async function save(values) {
    const changed = all.filter(({ key, type, value }) => values(key) !== (type === "secret" ? "" : value ?? ""));
    await change(name, "settings", { values: Object.fromEntries(changed.map(({ key }) => [key, values(key) || null])) });
    await saved?.();
    return "Saved.";
  }
  return form("padded.stack", save, all.map((setting) => settingField(name, setting)), h("div.line", {}, submit("Save")));
}

/** @param {string} name @param {Setting} setting */
function settingField(name, { key, type, title, description, required, value, choices, multiple, custody, default: usual }) {
  const attributes = { name: key, placeholder: usual };
  let control = h("input", { ...attributes, value, inputmode: type === "number" && "decimal" });
  if (type === "secret") {
    control = h("div.line", {},
      h("input.grow", { name: key, type: "password", autocomplete: "new-password", placeholder: value === null ? "Not set" : "Set; type to replace it" }),
      value !== null && button("Remove", async () => (await change(name, "settings", { values: { [key]: null } }), `Removed ${key}.`)));
  } else if (multiple || value?.includes("\n")) {
    control = textArea(attributes, value ?? "");
  } else if (type === "choice" || type === "boolean") {
    const options = (choices ?? ["true", "false"]).map((choice) => /** @type {[string, string]} */ ([choice, choice]));
    control = select({ name: key }, [["", usual ? `Default (${usual})` : "Not set"], ...options], value);
  }
  const remarks = [title && key, type === "secret" && "secret", multiple && "one to a line", required && "required"];
  return field([title || key, h("small", {}, remarks.filter(Boolean).join(", "))], control, [description, custody && `Now ${custody}.`].filter(Boolean).join(" "));
}

/** @param {Description} p @param {string} title @param {Key[]} keys */
function keysCard(p, title, keys) {
  const args = p.children.find((child) => child.command)?.command?.slice(1).join("\n") ?? "";
  const saved = (/** @type {Key} */ entry) => (entry.key === "args" ? args : entry.default ? "" : entry.value ?? "");
  /** @param {Values} values */
  async function save(values) {
    for (const { key } of keys.filter((entry) => values(entry.key) !== saved(entry))) {
      await change(p.name, "config", { key, values: (key === "args" ? values(key).split("\n") : [values(key)]).filter(Boolean) });
    }
    return "Saved.";
  }
  const fields = keys.map((entry) => entry.key === "args"
    ? field(["args", h("small", {}, "one to a line")], textArea({ name: "args" }, args))
    : field(limitTitles.get(entry.key) ?? entry.key,
      h("input", { name: entry.key, value: saved(entry), placeholder: entry.default && entry.value }), entry.description));
  return keys.length > 0 && card(title, "An empty field has the default.",
    form("padded.stack", save, h("div.fields", {}, fields), h("div.line", {}, submit("Save", ""))));
}
