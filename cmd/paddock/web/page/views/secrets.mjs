// A plugin's secrets: their values, and the hosts that they are bound to.
/** @import { Attributes } from "../dom.mjs" */
/** @import { Configuration, Setting } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { change } from "../changes.mjs";
import { h } from "../dom.mjs";
import { words } from "../format.mjs";
import { card, confirm, field, icon, pill, prose, textArea, tick } from "../parts.mjs";
import { button, form, submit } from "../view.mjs";

/** A field that hides its text. A password field would drop the line breaks of a pasted key. @param {Attributes} attributes */
export function secretField(attributes) {
  /** @param {KeyboardEvent & { target: HTMLTextAreaElement }} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    event.target.form?.querySelector("button[type=submit]")?.dispatchEvent(new MouseEvent("click"));
  }
  return textArea({ rows: 1, "data-secret": true, autocomplete: "off", onkeydown, ...attributes }, "");
}

/** Leaves out the line break that copying puts after a value, as `paddock secret` does. @param {string} text */
export const secretValue = (text) => text.replace(/\n+$/, "");

/** @param {string} name @param {Configuration} config */
export function secrets(name, { settings, added, secrets: stored = {} }) {
  const all = settings.filter((setting) => setting.type === "secret");
  return (all.length > 0 || added) && card("Secrets", "They are never shown again. One that is bound to hosts stays with Paddock, and the plugin gets a stand-in.",
    all.map((setting) => secretRow(name, setting, stored[setting.key])),
    added && h("details", { key: " new" }, h("summary.row", {}, icon("chevron"), h("strong", {}, "Add a secret")), secretForm(name)));
}

/** @typedef {{ file?: boolean, bound?: boolean }} Stored */

/** @param {string} name @param {Setting} setting @param {Stored} [stored] */
function secretRow(name, setting, stored) {
  const { key, title, required, custody, description } = setting;
  const state = stored?.bound ? pill("good", "Bound") : stored ? pill("info", "Set") : pill(required ? "warn" : "quiet", required ? "Required" : "Not set");
  return h("details", { key, open: required && !stored },
    h("summary.row", {}, icon("chevron"),
      h("div.grow", {}, h("strong", {}, title || key), " ", title && h("span.muted", {}, key), h("small", {}, custody ? prose(`Now ${custody.split("; to give")[0]}.`) : description)), state),
    secretForm(name, setting, stored));
}

/** @param {string} name @param {Setting} [setting] none for a new one @param {Stored} [stored] */
function secretForm(name, setting, stored) {
  const hosts = !stored || stored.bound ? setting?.hosts?.join(", ") ?? "" : "";
  /** @param {Values} values */
  function save(values) {
    const [key, file] = [setting?.key ?? values("key").trim(), Boolean(values("file"))];
    const typed = words(values("hosts"));
    const binding = typed.join(", ") === hosts ? {} : { hosts: typed, held: typed.length === 0 };
    return change(name, "secret", { key, value: file ? values("value") : secretValue(values("value")), file, ...binding }, `Saved ${key}.`);
  }
  /** @param {string} key */
  async function discard(key) {
    await confirm(`Remove ${key}?`, h("p", {}, `Its value cannot be brought back.${setting?.required ? ` ${name} needs it to start.` : ""}`), "Remove");
    return change(name, "settings", { values: { [key]: null } }, `Removed ${key}.`);
  }
  return form("padded.stack.close", save,
    !setting && field("Variable", h("input", { name: "key", required: true, placeholder: "GITHUB_TOKEN" })),
    field("Value", secretField({ name: "value", required: !stored, placeholder: stored && "Leave it empty to keep the stored one" }), stored && setting?.description),
    field(["Bound to", h("small", {}, "optional")], h("input", { name: "hosts", value: hosts, placeholder: "api.example.com" }),
      "The hosts that may get it; they are granted too. With none, the plugin holds the value."),
    tick({ name: "file", checked: stored?.file }, "Give it as the path of a private file"),
    h("div.line", {}, submit("Save"), setting && stored && button("Remove", () => discard(setting.key), { style: "danger" })));
}
