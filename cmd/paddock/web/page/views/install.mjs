// The ways in. Each ends at the plugin's approval.
/** @import { Catalog, Listing, Summary } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, may, pathOf, post, request, supersede } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, empty, field, heading, icon, linkButton, pill, row, searchBox, textArea } from "../parts.mjs";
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
  /** What each catalog has answered. One may be slow, and nothing waits for it. @type {Map<string, { packages: Listing[], problem?: string } | undefined>} */
  let answers = new Map();
  /** @param {string} text @param {string[]} names */
  function find(text, names = [...answers.keys()]) {
    supersede();
    const mine = (answers = new Map(names.map((name) => [name, undefined])));
    search = text.trim();
    for (const catalog of names) {
      get("/catalog", { search, catalog }).catch((error) => ({ packages: [], problem: error.message }))
        .then((answer) => (mine.set(catalog, answer), mine === answers && redraw()));
    }
  }
  async function load() {
    /** @type {Catalog[]} */
    const known = await get("/catalogs");
    find(search, known.map(({ name }) => name));
    return null;
  }
  function catalogs() {
    const found = [...answers.values()].flatMap((answer) => answer?.packages ?? []);
    const unanswered = [...answers].filter(([, answer]) => !answer || answer.problem);
    return h("section.card", { key: "catalogs" },
      h("header", {}, h("h2.grow", {}, "From a catalog"), searchBox("Search the catalogs", (text) => (find(text), redraw()))),
      h("div", {}, found.slice(0, mostListed).map(listing),
        unanswered.map(([name, answer]) => row({ key: name }, answer ? h("span.toned.warn", {}, answer.problem) : h("span.muted", {}, `Waiting for ${name}…`)))),
      found.length > mostListed && h("footer.muted", {}, `Search to find the other ${found.length - mostListed}.`),
      found.length + unanswered.length === 0 && empty(search ? "No package matches" : "No catalog lists a package", "A catalog is a signed index of packages.",
        linkButton("Add a catalog", "/trust")));
  }
  const draw = () => h("div.narrow.stack", {},
    heading("Install a plugin", "Installing runs none of its code. You read what it is and what it asks for first."),
    card("From a file", "", h("label.drop.empty", {}, icon("install"), h("strong", {}, "Choose a file, or drop one here"),
      h("small", {}, "A .zip, .mcpb, .dxt or server.json"), uploader())),
    card("From a URL or registry", "", sourceForm()),
    card("From a command or a remote server", "An MCP server that you already use. It needs no manifest.", commandForm()),
    catalogs());
  return { title: "Install", load, draw };
}

const sourceForm = () =>
  form("padded.stack", (values) =>
    approveNext(post("/plugins", { source: values("source").trim(), sha256: values("sha256").trim(), name: values("name").trim() })),
  field("Source", h("input", { name: "source", required: true, placeholder: "https://example.com/plugin.zip" }), "Or npm:PACKAGE, pypi:PACKAGE, or a path on this machine."),
  h("div.fields.pair", {},
    field(["Name", h("small", {}, "optional")], h("input", { name: "name" })),
    field(["SHA-256", h("small", {}, "optional")], h("input", { name: "sha256" }))),
  h("div.line", {}, submit("Install")));

const commandForm = () =>
  form("padded.stack", addServer,
    h("div.fields.pair", {},
      field("Name", h("input", { name: "server", required: true, placeholder: "files" })),
      field("Command or URL", h("input", { name: "line", required: true, placeholder: "npx -y @modelcontextprotocol/server-filesystem ." }))),
    h("div.fields", {},
      field("It also needs", textArea({ name: "allow", rows: 2, placeholder: "net:api.github.com" }, ""), "Capabilities, one to a line."),
      field("Variables", textArea({ name: "env", rows: 2, placeholder: "KEY=VALUE" }, ""), "One to a line, and no secret."),
      field("Secret variables", textArea({ name: "secrets", rows: 2, placeholder: "GITHUB_TOKEN" }, ""), "Their names; for a URL, those of headers. Values come next.")),
    h("div.line", {}, submit("Add the server")));

/** @param {Values} values */
async function addServer(values) {
  const lines = (/** @type {string} */ name) => values(name).split("\n").map((line) => line.trim()).filter(Boolean);
  const env = lines("env").map((line) => line.match(/^([^=]+)=(.*)$/)?.slice(1) ?? []);
  if (env.some((pair) => pair.length === 0)) throw new Error("Write each variable as KEY=VALUE.");
  const line = values("line").trim();
  const server = /^https?:\/\//.test(line) ? { url: line, headers: lines("secrets") } : { line, secrets: lines("secrets") };
  return approveNext(post("/servers", {
    name: values("server").trim(), ...server, allow: lines("allow"), env: Object.fromEntries(env),
  }));
}

/** @param {Listing} entry */
const listing = ({ catalog, name, version, description, publisher }) =>
  row({ key: `${catalog}/${name}` }, [h("div", {}, h("strong", {}, name), " ", h("span.muted", {}, `${version} · ${catalog}`)), h("small", {}, description)],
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
