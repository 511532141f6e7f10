// A plugin's settings and limits, and its own settings page.
/** @import { Configuration, Description, Key, Setting } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, may, pathOf } from "../api.mjs";
import { askToGrant, change } from "../changes.mjs";
import { h } from "../dom.mjs";
import { sentence } from "../format.mjs";
import { frame, frameBase } from "../frame.mjs";
import { card, field, notice, select, textArea } from "../parts.mjs";
import { button, form, submit } from "../view.mjs";
import { secretField, secrets, secretValue } from "./secrets.mjs";

const limitTitles = new Map([
  ["mcp_memory_mb", "Memory, in MiB"],
  ["disk_mb", "Disk, in MiB"],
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
  draw(p, [config, base]) {
    const plain = config.settings.filter((setting) => setting.type !== "secret");
    const isSecret = (/** @type {Key} */ entry) => config.settings.some(({ key }) => entry.key === `env.${key}` && entry.value === `\${settings.${key}}`);
    return [
      config.lacks.map((question) =>
        notice("warn", `A setting names a path that is not granted. With it, ${sentence(name, question.sentence)}.`, button("Grant", () => askToGrant(p, question.capability)))),
      base && p.settings_page && card("Its own settings page", "It can use only this plugin's settings and tools.", frame(name, base, p.settings_page)),
      plain.length > 0 && card("Settings", "", settingsForm(name, plain)),
      secrets(name, config),
      keysCard(name, "Server", config.keys.filter((key) => key.type === "server" && !isSecret(key)), config),
      keysCard(name, "Limits", config.keys.filter((key) => key.type === "limit")),
    ];
  },
});

/** @param {string} name @param {Setting[]} all @param {() => Promise<void>} [saved] */
export function settingsForm(name, all, saved) {
  /** @param {Values} values */
  async function save(values) {
    const changed = all.filter(({ key, value }) => values(key) !== (value ?? ""));
    if (changed.length === 0) return "Nothing has changed.";
    const typed = changed.map(({ key, type }) => [key, (type === "secret" ? secretValue(values(key)) : values(key)) || null]);
    const said = await change(name, "settings", { values: Object.fromEntries(typed) }, "Saved.");
    await saved?.();
    return said;
  }
  return form("padded.stack", save, all.map(settingField), h("div.line", {}, submit("Save")));
}

/** @param {Setting} setting */
function settingField({ key, type, title, description, required, value, choices, multiple, default: usual }) {
  const attributes = { name: key, placeholder: usual };
  let control = h("input", { ...attributes, value, inputmode: type === "number" && "decimal" });
  if (type === "secret") {
    control = secretField({ name: key });
  } else if (multiple || value?.includes("\n")) {
    control = textArea(attributes, value ?? "");
  } else if (type === "choice" || type === "boolean") {
    const options = (choices ?? ["true", "false"]).map((choice) => /** @type {[string, string]} */ ([choice, choice]));
    control = select({ name: key }, [["", usual ? `Default (${usual})` : "Not set"], ...options], value);
  }
  const remarks = [title && key, type === "secret" && "secret", multiple && "one to a line", required && "required"];
  return field([title || key, h("small", {}, remarks.filter(Boolean).join(", "))], control, description);
}

/** @param {string} name @param {string} title @param {Key[]} keys @param {Partial<Configuration>} server */
function keysCard(name, title, keys, { added, args = [] } = {}) {
  const saved = (/** @type {Key} */ entry) => (entry.key === "args" ? args.join("\n") : entry.default ? "" : entry.value ?? "");
  /** @param {Values} values */
  async function save(values) {
    const changed = keys.filter((entry) => values(entry.key) !== saved(entry))
      .map(({ key }) => [key, (key === "args" ? values(key).split("\n") : [values(key)]).filter(Boolean)]);
    if (values("env")) changed.push(["env", [values("env").trim()]]);
    return changed.length > 0 ? change(name, "config", { keys: Object.fromEntries(changed) }, "Saved.") : "Nothing has changed.";
  }
  const fields = keys.map((entry) => entry.key === "args"
    ? field(["args", h("small", {}, "one to a line")], textArea({ name: "args" }, saved(entry)))
    : field(limitTitles.get(entry.key) ?? entry.key,
      h("input", { name: entry.key, value: saved(entry), placeholder: entry.default && entry.value }), entry.description));
  return keys.length > 0 && card(title, "An empty field has the default.",
    form("padded.stack", save,
      h("div.fields", {}, fields, added && field("Add a variable", h("input", { name: "env", placeholder: "NAME=VALUE" }), "For a token, add a secret instead.")),
      h("div.line", {}, submit("Save", ""))));
}
