// Whose word counts: the machine's policy, publishers' keys, and the catalogs that are searched.
/** @import { Catalog, Policy, Publisher } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, put, remove } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, confirm, field, heading, row } from "../parts.mjs";
import { button, form, submit } from "../view.mjs";
import { policy } from "./policy.mjs";

/** @param {string} [offered] a key to fill in */
export const trust = (offered) => ({
  title: "Trust",
  live: true,
  load: () => Promise.all([get("/publishers"), get("/catalogs"), get("/policy")]),
  /** @param {[Publisher[], Catalog[], Policy]} data */
  draw: ([publishers, catalogs, rules]) => h("div.narrow.stack", {},
    heading("Trust", "A signature says who made a package. It grants no capability."),
    policy(rules),
    card("Publishers", "Their packages are shown under the name that you give, and their Wasm modules may run. Compare a key with the one that its owner publishes.",
      publishers.map((publisher) => entry("/publishers", publisher, "Its packages are no longer shown as trusted, and Wasm modules that rely on that stop.")),
      form("padded.stack", addPublisher,
        h("div.fields.pair", {}, nameField("publisher"), field("Public key", h("input", { name: "key", required: true, value: offered, placeholder: "RW…" }))),
        h("div.line", {}, submit("Trust it")))),
    card("Catalogs", "Signed indexes of packages, which Install searches. What came from one stays when it is removed.",
      catalogs.map((catalog) => entry("/catalogs", catalog, "Its pinned key is forgotten. What came from it stays, but a module that only this key vouches for stops.")),
      form("padded.stack", addCatalog,
        h("div.fields.pair", {}, nameField("catalog"), field("URL or folder", h("input", { name: "location", required: true }))),
        field(["Public key", h("small", {}, "optional")], h("input", { name: "key" }), "Without one, the key that signed it now is pinned."),
        h("div.line", {}, submit("Add the catalog"))))),
});

/** @param {string} name */
const nameField = (name) => field("Name", h("input", { name, required: true, placeholder: "acme" }));

/** @param {string} list @param {Publisher & Partial<Catalog>} item @param {string} consequence of removing it */
function entry(list, { name, key, location }, consequence) {
  async function discard() {
    await confirm(`Remove ${name}?`, h("p", {}, consequence), "Remove");
    await remove(list, name);
    return `Removed ${name}.`;
  }
  return row({ key: name }, [h("strong", {}, name), location && h("small", {}, location), h("small", {}, h("code", {}, key))], button("Remove", discard, { style: "danger" }));
}

/** @param {Values} values */
async function addPublisher(values) {
  await put("/publishers", values("publisher"), { key: values("key") });
  return `You now trust ${values("publisher")}.`;
}

/** @param {Values} values */
async function addCatalog(values) {
  await put("/catalogs", values("catalog"), { location: values("location").trim(), key: values("key").trim() });
  return `Added ${values("catalog")}, and pinned its key, which is now trusted for its modules.`;
}
