// The ways in. Each ends at the plugin's approval.
/** @import { Summary } from "../types.mjs" */
import { get, pathOf, post, request } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, empty, field, heading, icon, pill, row, searchBox } from "../parts.mjs";
import { button, form, go, perform, reload, submit } from "../view.mjs";

/** @typedef {{ packages: { name: string, version: string, description?: string, catalog: string, source: string, publisher?: string }[], problems?: string[] }} Found */

/** @param {Promise<Summary>} installing */
async function approveNext(installing) {
  const plugin = await installing;
  const current = plugin.approved && !plugin.update;
  go(current ? pathOf(plugin.name) : `${pathOf(plugin.name)}/approve`);
  return current ? `${plugin.name} is already installed and approved.` : undefined;
}

export function install() {
  let search = "";
  /** @param {Found} found */
  const draw = (found) => h("div.narrow.stack", {},
    heading("Install a plugin", "Installing runs none of its code. You read what it is and what it asks for first."),
    card("From a file", "", upload()),
    card("From a URL or registry", "", form("padded.stack", (values) =>
      approveNext(post("/plugins", { source: values("source").trim(), sha256: values("sha256").trim(), name: values("name").trim() })),
    field("Source", h("input", { name: "source", required: true, placeholder: "https://example.com/plugin.zip" }), "Or npm:PACKAGE, pypi:PACKAGE, or a path on this machine."),
    h("div.fields", {},
      field(["Name", h("small", {}, "optional")], h("input", { name: "name" })),
      field(["SHA-256", h("small", {}, "optional")], h("input", { name: "sha256" }))),
    h("div.line", {}, submit("Install")))),
    h("section.card", {},
      h("header", {}, h("h2.grow", {}, "From a catalog"), searchBox("Search the catalogs", (text) => ((search = text), reload()))),
      (found.problems ?? []).map((problem) => row(h("span.toned.warn", {}, problem))),
      h("div", {}, found.packages.map((entry) => row(
        [h("div", {}, h("strong", {}, entry.name), " ", h("span.muted", {}, `${entry.version} · ${entry.catalog}`)), h("small", {}, entry.description)],
        entry.publisher && pill("good", "Signed"), button("Install", () => approveNext(post("/plugins", { source: entry.source })))))),
      found.packages.length === 0 && empty(search ? "No package matches" : "No catalog lists a package", "`paddock catalog add` adds a signed index of packages.")));
  return { title: "Install", load: () => get("/catalog", { search }).catch(() => ({ packages: [] })), draw };
}

function upload() {
  /** @param {{ currentTarget: HTMLInputElement }} event */
  async function onchange({ currentTarget: input }) {
    const file = input.files?.[0];
    if (file) await perform(input.parentElement ?? input, () => approveNext(request("POST", "/uploads", { file: file.name }, file)));
    input.value = "";
  }
  return h("label.drop.empty", {}, icon("install"), h("strong", {}, "Choose a file, or drop one here"), h("small", {}, "A .zip, .mcpb, .dxt or server.json"),
    h("input", { type: "file", accept: ".zip,.mcpb,.dxt,.json", onchange }));
}
