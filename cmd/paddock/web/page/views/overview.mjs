// A plugin's last hour, its children in every session, and its versions.
/** @import { Description, Hour, Report } from "../types.mjs" */
import { childrenOf, measures, memory, sessionName, statePill } from "../activity.mjs";
import { get, may, pathOf, post, request } from "../api.mjs";
import { change } from "../changes.mjs";
import { h } from "../dom.mjs";
import { baseName, count, plural, size } from "../format.mjs";
import { ask, card, confirm, empty, facts, linkButton, row, table, tick, when } from "../parts.mjs";
import { button, go } from "../view.mjs";
import { pinnedAs, signedBy } from "./evidence.mjs";
import { approveNext, uploader } from "./install.mjs";

/** @param {string} name */
export const overview = (name) => ({
  load: async () => (await get("/figures", { plugin: name }))[name],
  /** @param {Description} p @param {Hour} hour @param {Report[]} sessions */
  draw: (p, hour, sessions) => [charts(hour), running(p, sessions), about(p), manage(p)],
});

/** @param {Hour} hour */
function charts(hour) {
  const { total, latency, callsChart, latencyChart, crashesChart } = measures(hour, 60);
  /** @param {string} label @param {string} value @param {Element} chart */
  const tile = (label, value, chart, remark = "") =>
    h("div.card.tile", {}, h("small", {}, label), h("div", {}, h("strong", {}, value), " ", h("small.toned.bad", {}, remark)), chart,
      h("small.axis", {}, h("span", {}, "1 h ago"), h("span", {}, "now")));
  return h("div.tiles", {},
    tile("Calls", count(total.calls), callsChart(), total.failures ? `${count(total.failures)} failed` : ""),
    tile("Mean latency", latency, latencyChart()),
    tile("Crashes", count(total.crashes), crashesChart()));
}

/** @param {Description} p @param {Report[]} sessions */
function running(p, sessions) {
  const rows = childrenOf(sessions, p.name).map((child) => [
    [sessionName(child.session), h("span.muted", { title: child.session.workspace }, child.session.workspace && ` in ${baseName(child.session.workspace)}`)],
    child.child, statePill([child]), memory([child]), count(child.calls), count(child.failures), count(child.crashes),
  ]);
  return card("Sessions", "", rows.length > 0
    ? table(["Session", "Child", "State", "Memory", "Calls", "Failed", "Crashes"], rows)
    : empty("No session serves it", "A plugin that is approved and enabled starts when an agent first calls it."));
}

/** @param {Description} p */
const about = (p) =>
  card("About", "", h("div.padded", {}, facts([
    ["Source", p.source],
    ["Signature", p.hash && p.source && signedBy(p.signature)],
    ["Code", pinnedAs(p.hash)],
    ["Remote", p.children.some((child) => child.url) && p.children.map((child) => h("div", {}, h("code", {}, child.url)))],
    ["Packages", p.installed?.join(", ")],
    ["Runs", p.children.some((child) => child.command) && p.children.map((child) => h("div", {}, h("code", {}, child.command?.join(" "))))],
    ["Installed", when(p.installed_at)],
    ["Approved", p.approved_at && when(p.approved_at)],
    ["Note", p.notes.length > 0 && p.notes.map((note) => h("div", {}, `It ${note}.`))],
  ])));

/** @param {Description} p */
function manage(p) {
  /** @param {string} title @param {string} text */
  const says = (title, text) => [h("strong", {}, title), h("small", {}, text)];
  return card("Manage", "",
    p.children.filter((child) => child.url).map((child) =>
      row({}, says(child.signed_in ? "Signed in" : "Sign-in", `To ${child.url}, for every harness.`),
        child.signed_in && button("Forget the sign-in", async () => (await post(`${pathOf(p.name)}/logout`, { server: child.name }), "Signed out.")),
        button(child.signed_in ? "Sign in again" : "Sign in", () => signIn(p.name, child.name)))),
    row({}, says("Audit trail", "Its calls, refusals and changes of grants."), linkButton("Open", `/audit/${p.name}`)),
    (p.source || p.installed) && row({}, says("Update", "You read what changed before the new version is served."),
      p.source && !p.linked && may("admin") && h("label.button", {}, "Upload a version", uploader(p.name)),
      !p.source?.startsWith("upload:") && button("Check for an update", () => approveNext(post(`${pathOf(p.name)}/update`)))),
    p.approved && may("admin") && row({}, says("Approve again", "Find its programs again, and reconsider what you refused."), linkButton("Review", `${pathOf(p.name)}/approve`)),
    (p.update || p.previous) && row({}, says("Roll back", p.update ? "Drop the update that waits." : `Serve ${p.previous} again. Its data stays as it is.`),
      button("Roll back", () => rollBack(p))),
    row({}, says("Uninstall", "Remove it with its grants, settings, secrets and log."), button("Uninstall", () => uninstall(p), { style: "danger" })));
}

/** The person follows the link themselves, since a browser blocks a window that opens late. @param {string} name @param {string} server */
async function signIn(name, server) {
  const { url } = await post(`${pathOf(name)}/login`, { server });
  if (!url) return "Signed in.";
  await ask(`Sign in to ${name}`, [
    h("p", {}, "Its provider asks you to approve Paddock. Close this when you have."),
    h("a.button.primary", { href: url, target: "_blank", rel: "noopener noreferrer" }, `Continue at ${new URL(url).host}`),
  ]);
}

/** @param {Description} p */
async function rollBack(p) {
  if (p.update) await confirm(`Drop the update of ${p.name}?`, h("p", {}, "The approved version goes on serving."), "Drop it");
  else await confirm(`Roll ${p.name} back?`, h("p", {}, `Every session then serves ${p.previous}. Its data stays as it is.`), "Roll back");
  return change(p.name, "rollback", {}, p.update ? "Dropped the update." : `Rolled ${p.name} back to ${p.previous}.`);
}

/** @param {Description} p */
async function uninstall(p) {
  /** @type {{ data_files: number, data_bytes: number, secrets: string[] | null }} */
  const has = await get(`${pathOf(p.name)}/belongings`);
  const form = await confirm(`Uninstall ${p.name}?`, [
    h("p", {}, "This deletes its grants, settings and log.", has.secrets && ` It deletes its secrets: ${has.secrets.join(", ")}.`,
      has.data_files > 0 && ` It deletes its data, ${plural(has.data_files, "file")} of ${size(has.data_bytes)}, unless you keep that.`,
      p.linked && " Its linked folder stays as it is."),
    has.data_files > 0 && tick({ name: "keep" }, "Keep its data for a later install from the same source"),
  ], "Uninstall");
  await request("DELETE", pathOf(p.name), { keep_data: form.has("keep") });
  go("/");
  return `Uninstalled ${p.name}.`;
}
