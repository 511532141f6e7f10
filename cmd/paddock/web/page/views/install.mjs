// The ways in. Each ends at the plugin's approval.
/** @import { Listing, Summary } from "../types.mjs" */
import { get, may, pathOf, post, request } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, empty, field, heading, icon, pill, row, searchBox } from "../parts.mjs";
import { button, form, go, perform, redraw, submit } from "../view.mjs";

const mostListed = 20;

/** @param {Promise<Summary>} installing */
export async function approveNext(installing) {
  const plugin = await installing;
  const current = plugin.approved && !plugin.update;
  go(current ? pathOf(plugin.name) : `${pathOf(plugin.name)}/approve`);
  return current ? `${plugin.name} is up to date.` : undefined;
}

export function install() {
  let search = "";
  /** A catalog may be slow to answer, and the other ways in do not wait for it. @type {{ packages: Listing[], problem?: string } | undefined} */
  let found;
  /** @param {string} text */
  async function find(text) {
    search = text;
    const answer = await get("/catalog", { search }).catch((error) => ({ packages: [], problem: error.message }));
    if (text === search) found = answer;
    redraw();
  }
  find("");
  const draw = () => h("div.narrow.stack", {},
    heading("Install a plugin", "Installing runs none of its code. You read what it is and what it asks for first."),
    card("From a file", "", h("label.drop.empty", {}, icon("install"), h("strong", {}, "Choose a file, or drop one here"),
      h("small", {}, "A .zip, .mcpb, .dxt or server.json"), uploader())),
    card("From a URL or registry", "", sourceForm()),
    h("section.card", {},
      h("header", {}, h("h2.grow", {}, "From a catalog"), searchBox("Search the catalogs", find)),
      found?.problem && row(h("span.toned.warn", {}, found.problem)),
      h("div", {}, found?.packages.slice(0, mostListed).map(listing)),
      found && found.packages.length > mostListed && h("footer.muted", {}, `Search to find the other ${found.packages.length - mostListed}.`),
      found?.packages.length === 0 && empty(search ? "No package matches" : "No catalog lists a package", "`paddock catalog add` adds a signed index of packages.")));
  return { title: "Install", load: async () => null, draw };
}

const sourceForm = () =>
  form("padded.stack", (values) =>
    approveNext(post("/plugins", { source: values("source").trim(), sha256: values("sha256").trim(), name: values("name").trim() })),
  field("Source", h("input", { name: "source", required: true, placeholder: "https://example.com/plugin.zip" }), "Or npm:PACKAGE, pypi:PACKAGE, or a path on this machine."),
  h("div.fields.pair", {},
    field(["Name", h("small", {}, "optional")], h("input", { name: "name" })),
    field(["SHA-256", h("small", {}, "optional")], h("input", { name: "sha256" }))),
  h("div.line", {}, submit("Install")));

/** @param {Listing} entry */
const listing = ({ catalog, name, version, description, publisher }) =>
  row([h("div", {}, h("strong", {}, name), " ", h("span.muted", {}, `${version} · ${catalog}`)), h("small", {}, description)],
    publisher && pill("info", "Signed"), button("Install", () => approveNext(post("/plugins", { source: `catalog:${catalog}/${name}` }))));

/** A file input, for a label to show. @param {string} [name] the plugin that the file is an update of */
export function uploader(name) {
  /** @param {{ currentTarget: HTMLInputElement }} event */
  async function onchange({ currentTarget: input }) {
    const file = input.files?.[0];
    if (file) await perform(input.parentElement ?? input, () => approveNext(request("POST", "/uploads", { file: file.name, name, update: Boolean(name) }, file)));
    input.value = "";
  }
  return h("input", { type: "file", accept: ".zip,.mcpb,.dxt,.json", disabled: !may("admin"), onchange });
}
