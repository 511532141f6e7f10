// Named sets of plugins and tools.
/** @import { Profile, Summary } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, put, remove } from "../api.mjs";
import { h } from "../dom.mjs";
import { ask, card, empty, field, heading, linkButton, pill, prose, row } from "../parts.mjs";
import { button, form, go, submit } from "../view.mjs";

/** @param {string} [edited] the name of the profile in the form */
export const profiles = (edited) => ({
  title: "Profiles",
  live: true,
  load: () => Promise.all([get("/profiles"), get("/plugins")]),
  /** @param {[Profile[], Summary[]]} data */
  draw: ([all, plugins]) => h("div.narrow.stack", {},
    heading("Profiles", prose("Sets of plugins and tools, for `paddock serve --profile` and for tokens.")),
    h("div.card", {}, all.length > 0 ? all.map(entry) : empty("There are no profiles", "Every session is offered all that is enabled.")),
    editor(all, plugins, all.find(({ name }) => name === edited))),
});

/** @param {Profile} profile */
function entry({ name, everything, read_only, plugins }) {
  const members = Object.entries(plugins ?? {}).map(([plugin, tools]) => (tools?.length ? `${plugin} (${tools.join(", ")})` : plugin));
  return row([h("strong", {}, name), h("small", {}, [...members, ...(everything ? ["Every plugin"] : [])].join(" · ") || "Nothing")],
    read_only && pill("info", "Read-only"), linkButton("Edit", `/profiles/${name}`), button("Delete", () => discard(name), { style: "danger" }));
}

/** @param {Profile[]} all @param {Summary[]} plugins @param {Profile} [old] */
function editor(all, plugins, old) {
  const held = new Map(Object.entries(old?.plugins ?? {}));
  // A member that is not installed now stays a member.
  const names = [...new Set([...held.keys(), ...plugins.filter((p) => p.approved).map((p) => p.name)])].sort();
  /** @param {Values} values */
  async function save(values) {
    const name = old?.name ?? values("name").trim();
    if (!old && all.some((other) => other.name === name)) throw new Error(`There is a profile named ${name}; edit it, or choose another name.`);
    const members = names.filter((plugin) => values(`with.${plugin}`)).map((plugin) => [plugin, values(`tools.${plugin}`).split(/[\s,]+/).filter(Boolean)]);
    await put("/profiles", name, { read_only: Boolean(values("read_only")), everything: Boolean(values("everything")), plugins: Object.fromEntries(members) });
    go("/profiles");
    return `Saved ${name}.`;
  }
  /** @param {string} plugin */
  const member = (plugin) => h("div.fields.pair", { key: plugin }, tick(`with.${plugin}`, plugin, held.has(plugin)),
    h("input", { name: `tools.${plugin}`, value: held.get(plugin)?.join(", "), placeholder: "All its tools, or name some", "aria-label": `Tools of ${plugin}`,
      oninput: ({ target }) => void (target.form.elements[`with.${plugin}`].checked = true) }));
  return card(old ? `Edit ${old.name}` : "New profile", "", form("padded.stack", save,
    !old && field("Name", h("input", { name: "name", required: true, placeholder: "review" })),
    tick("read_only", "Read-only: only the tools that are marked so, and no grants to write", old?.read_only),
    tick("everything", "Every plugin, also those installed later", old?.everything),
    h("div.stack.close", {}, names.map(member)),
    h("div.line", {}, submit("Save"), old && linkButton("Cancel", "/profiles"))));
}

/** @param {string} name @param {string} label @param {boolean} [checked] */
const tick = (name, label, checked) => h("label.field.tick", {}, h("input", { type: "checkbox", name, checked }), label);

/** @param {string} name */
async function discard(name) {
  const { answer } = await ask(`Delete ${name}?`, h("p", {}, "Its sessions and tokens are left with no tools."), h("button.primary.danger", { value: "yes" }, "Delete"));
  if (answer) await remove("/profiles", name);
}
