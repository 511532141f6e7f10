// The files that are hidden from every plugin, and the data that uninstalled ones have left.
/** @import { Hiding, Kept } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, me, post, remove, request } from "../api.mjs";
import { h } from "../dom.mjs";
import { baseName, plural, size } from "../format.mjs";
import { card, confirm, empty, heading, prose, row, select } from "../parts.mjs";
import { button, form, submit } from "../view.mjs";

export const files = () => ({
  title: "Files",
  live: true,
  load: () => Promise.all([get("/hidden"), get("/data")]),
  /** @param {[Hiding[], Kept[]]} data */
  draw: ([hidden, kept]) => h("div.narrow.stack", {},
    heading("Files", "What no plugin may see, and what uninstalled plugins have left."),
    card("Hidden files", prose("Files such as `.env` and private keys are always hidden. A pattern without a slash matches a name at any depth."),
      hidden.map(hiding),
      form("padded.line", hide,
        h("input.grow", { name: "pattern", required: true, "aria-label": "Pattern", placeholder: "*.sqlite or config/secrets.yml" }),
        me.workspace && select({ name: "workspace", "aria-label": "Where" }, [["", "Everywhere"], [me.workspace, `In ${baseName(me.workspace)}`]]),
        submit("Hide"))),
    card("Kept data", "It returns to a plugin of the same name and source, once you approve that.",
      kept.length > 0 ? kept.map(keptRow) : empty("No data is kept", "When you uninstall a plugin, you can choose to keep its data."))),
});

/** @param {Values} values */
async function hide(values) {
  const pattern = values("pattern").trim();
  await post("/hidden", { pattern, workspace: values("workspace") });
  return `What matches \`${pattern}\` is now hidden.`;
}

/** @param {Hiding} hidden */
function hiding({ pattern, workspace }) {
  async function unhide() {
    await confirm(`Stop hiding ${pattern}?`, h("p", {}, "Plugins that may read its folder can then read what matches."), "Stop hiding");
    await request("DELETE", "/hidden", { pattern, workspace });
    return `Removed the pattern \`${pattern}\`.`;
  }
  return row({ key: `${pattern} ${workspace}` }, [h("code", {}, pattern), h("small", {}, workspace ? `In ${workspace}` : "Everywhere")], button("Remove", unhide));
}

/** @param {Kept} kept */
function keptRow({ id, name, origin, data_files, data_bytes }) {
  const amount = `${plural(data_files, "file")} of ${size(data_bytes)}`;
  async function discard() {
    await confirm(`Delete the data of ${name}?`, h("p", {}, `That is ${amount}, which cannot be brought back.`), "Delete");
    await remove("/data", id);
    return `Deleted the data of ${name}.`;
  }
  return row({ key: id }, [h("strong", {}, name), h("small", {}, `${amount} · from ${origin}`)], button("Delete", discard, { style: "danger" }));
}
