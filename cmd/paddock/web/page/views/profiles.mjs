// Named sets of plugins and tools.
/** @import { Description, Profile, Summary, Token, Tool } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, may, pathOf, put, remove } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, confirm, empty, field, heading, linkButton, pill, prose, row, select, tick } from "../parts.mjs";
import { button, form, go, reload, remembered, submit } from "../view.mjs";

/** @param {string} [edited] the name of the profile in the form */
export function profiles(edited) {
  async function load() {
    /** @type {[Profile[], Summary[]]} */
    const [all, plugins] = await Promise.all([get("/profiles"), get("/plugins")]);
    const old = all.find(({ name }) => name === edited);
    const partial = plugins.filter(({ name }) => partOf(name, old) === "some");
    /** @type {Description[]} */
    const described = await Promise.all(partial.map(({ name }) => get(pathOf(name))));
    return { all, plugins, old, tools: new Map(described.map((p) => [p.name, p.tools])) };
  }
  /** @param {Awaited<ReturnType<typeof load>>} data */
  const draw = (data) => h("div.narrow.stack", {},
    heading("Profiles", prose("Sets of plugins and tools, for `paddock serve --profile` and for tokens.")),
    h("div.card", {}, data.all.length > 0 ? data.all.map(entry) : empty("There are no profiles", "Every session is offered all that is enabled.")),
    may("admin") && editor(data));
  return { title: "Profiles", live: true, load, draw };
}

/** How much of a plugin the form holds: "", "all" or "some". @param {string} name @param {Profile} [old] @returns {string} */
function partOf(name, old) {
  const held = Object.hasOwn(old?.plugins ?? {}, name);
  return remembered("parts")[`.${name}`] ?? (held ? (old?.plugins?.[name]?.length ? "some" : "all") : "");
}

/** @param {Profile} profile */
function entry({ name, everything, read_only, plugins }) {
  const members = Object.entries(plugins ?? {}).map(([plugin, tools]) => (tools?.length ? `${plugin} (${tools.join(", ")})` : plugin));
  return row({ key: name }, [h("strong", {}, name), h("small", {}, [...members, ...(everything ? ["Every plugin"] : [])].join(" · ") || "Nothing")],
    read_only && pill("info", "Read-only"), may("admin") && linkButton("Edit", `/profiles/${name}`), button("Delete", () => discard(name), { style: "danger" }));
}

/** @param {{ all: Profile[], plugins: Summary[], old?: Profile, tools: Map<string, Tool[]> }} data */
function editor({ all, plugins, old, tools }) {
  const held = new Map(Object.entries(old?.plugins ?? {}));
  // A member that is not installed now stays a member.
  const names = [...new Set([...held.keys(), ...plugins.filter((p) => p.approved).map((p) => p.name)])].sort();
  /** @param {Values} values @param {FormData} data */
  async function save(values, data) {
    const name = old?.name ?? values("name").trim();
    if (!old && all.some((other) => other.name === name)) throw new Error(`There is a profile named ${name}; edit it, or choose another name.`);
    const members = names.filter((plugin) => values(`with.${plugin}`)).map((plugin) => {
      const chosen = data.getAll(`tools.${plugin}`);
      if (values(`with.${plugin}`) === "all") return [plugin, []];
      if (chosen.length === 0) throw new Error(`Choose some tools of ${plugin}, or leave it out.`);
      return [plugin, chosen];
    });
    await put("/profiles", name, { read_only: Boolean(values("read_only")), everything: Boolean(values("everything")), plugins: Object.fromEntries(members) });
    for (const plugin of names) delete remembered("parts")[`.${plugin}`];
    go("/profiles");
    return `Saved ${name}.`;
  }
  /** @param {string} plugin */
  function member(plugin) {
    const onchange = (/** @type {any} */ event) => ((remembered("parts")[`.${plugin}`] = event.target.value), reload());
    return h("div.stack.close", { key: plugin },
      h("label.line", {}, h("strong.grow", {}, plugin),
        select({ name: `with.${plugin}`, onchange }, [["", "Not in it"], ["all", "All of it"], ["some", "Some tools"]], partOf(plugin, old))),
      partOf(plugin, old) === "some" && h("div.fields.ticks", {}, toolTicks(plugin, tools.get(plugin) ?? [], held.get(plugin) ?? [])));
  }
  return card(old ? `Edit ${old.name}` : "New profile", "", form("padded.stack", save,
    !old && field("Name", h("input", { name: "name", required: true, placeholder: "review" })),
    tick({ name: "read_only", checked: old?.read_only }, "Read-only: only the tools that are marked so, and no grants to write"),
    tick({ name: "everything", checked: old?.everything }, "Every plugin, also those installed later"),
    h("div.stack.close", {}, names.map(member)),
    h("div.line", {}, submit("Save"), old && linkButton("Cancel", "/profiles"))));
}

/** Those that it offers now, and any other that the profile holds. @param {string} plugin @param {Tool[]} tools @param {string[]} held */
function toolTicks(plugin, tools, held) {
  const nameOf = (/** @type {Tool} */ tool) => (tools.some((other) => other !== tool && other.own_name === tool.own_name) ? tool.name : tool.own_name);
  const described = new Map(tools.map((tool) => [nameOf(tool), tool.description]));
  return [...new Set([...described.keys(), ...held])].map((name) =>
    h("div", { key: name, title: described.get(name) }, tick({ name: `tools.${plugin}`, value: name, checked: held.includes(name) }, name)));
}

/** @param {string} name */
async function discard(name) {
  /** @type {Token[]} */
  const tokens = await get("/tokens");
  const tied = tokens.filter((token) => token.profile === name).map((token) => token.name);
  await confirm(`Delete ${name}?`, h("p", {}, "Its sessions are left with no tools.", tied.length > 0 && ` Its tokens are revoked: ${tied.join(", ")}.`), "Delete");
  await remove("/profiles", name);
  return `Deleted ${name}.`;
}
