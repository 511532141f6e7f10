// Tokens for the API and for /mcp.
/** @import { Token } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, post, remove } from "../api.mjs";
import { h } from "../dom.mjs";
import { ask, card, confirm, empty, field, heading, pill, prose, select, table, when } from "../parts.mjs";
import { button, form, submit } from "../view.mjs";

export const tokens = () => ({
  title: "Tokens",
  live: true,
  load: () => Promise.all([get("/tokens"), get("/profiles")]),
  /** @param {[Token[], { name: string }[]]} data */
  draw: ([all, profiles]) => [
    heading("Tokens", prose(`For scripts, at \`${location.origin}/api/v1\`, and for harnesses that cannot launch a process, at \`${location.origin}/mcp\`.`)),
    h("div.card", {}, all.length > 0
      ? table(["Name", "Scope", "Profile", "Made", "Expires", ""], all.map(cells), all.map((token) => token.name))
      : empty("There are no tokens", "Only a browser that signed in by a link can use this server.")),
    card("New token", "", form("padded.stack", create,
      h("div.fields", {},
        field("Name", h("input", { name: "name", required: true, placeholder: "ci" })),
        field("Scope", select({ name: "scope" }, [["read", "read: changes nothing"], ["call", "call: also calls tools"], ["admin", "admin: also manages"]])),
        field("Profile", select({ name: "profile" }, [["", "None"], ...profiles.map(({ name }) => /** @type {[string, string]} */ ([name, name]))])),
        field("Expires", select({ name: "days" }, [["1", "In a day"], ["30", "In 30 days"], ["365", "In a year"], ["", "Never"]], "30"))),
      h("div.line", {}, submit("Create")))),
  ],
});

/** @param {Token} token */
const cells = ({ name, scope, profile, created, expires }) => [
  h("strong", {}, name), pill(scope === "admin" ? "warn" : scope === "call" ? "info" : "quiet", scope), profile ?? "–", when(created),
  !expires ? "Never" : Date.parse(expires) < Date.now() ? pill("bad", "Expired") : when(expires),
  h("div.line.end", {}, button("Revoke", () => revoke(name), { style: "danger" })),
];

/** @param {Values} values */
async function create(values) {
  const expires = values("days") ? new Date(Date.now() + Number(values("days")) * 86_400_000) : undefined;
  const { token } = await post("/tokens", { name: values("name").trim(), scope: values("scope"), profile: values("profile"), expires });
  ask("Copy the token now", [
    h("p", {}, "Only its hash is kept, so it cannot be shown again."),
    h("div.line", {}, h("pre.output.grow", {}, token), button("Copy", async () => (await navigator.clipboard.writeText(token), "Copied."))),
  ]);
}

/** @param {string} name */
async function revoke(name) {
  await confirm(`Revoke ${name}?`, h("p", {}, "Its calls and sessions end, with their children."), "Revoke");
  await remove("/tokens", name);
  return `Revoked ${name}.`;
}
