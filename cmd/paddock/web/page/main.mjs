// The page's start: signing in, the sidebar, and which view an address means.
/** @import { Failure } from "./api.mjs" */
/** @import { Summary } from "./types.mjs" */
import { events, forgetToken, get, keptToken, may, me, pathOf, post, signInWith } from "./api.mjs";
import { byID, h, patch } from "./dom.mjs";
import { baseName } from "./format.mjs";
import { brand, empty, field, icon, linkButton, notice, prose } from "./parts.mjs";
import { mayOpen } from "./places.mjs";
import { applyTheme, switchTheme } from "./theme.mjs";
import { form, show } from "./view.mjs";
import { approval } from "./views/approval.mjs";
import { audit } from "./views/audit.mjs";
import { files } from "./views/files.mjs";
import { graph } from "./views/graph.mjs";
import { install } from "./views/install.mjs";
import { ownPage, plugin } from "./views/plugin.mjs";
import { plugins } from "./views/plugins.mjs";
import { profiles } from "./views/profiles.mjs";
import { sessions } from "./views/sessions.mjs";
import { tokens } from "./views/tokens.mjs";
import { profileTools } from "./views/tools.mjs";
import { trust } from "./views/trust.mjs";

/** @type {Summary[]} */
let installed = [];

const forbidden = () => ({
  title: "Not for this token", load: async () => null,
  draw: () => h("div.card", {}, empty("Your token cannot open this", `Its scope is ${me.scope}.`, linkButton("Go to the plugins", "/"))),
});

/** @param {string} path */
function viewAt(path) {
  if (me.profile) return profileTools();
  if (!mayOpen(path)) return forbidden();
  const [, section, name, part, ...rest] = path.split("/").map((text) => new URLSearchParams(`=${text}`).get("") ?? "");
  if (section === "plugins" && name) {
    if (part === "approve") return approval(name);
    return part === "pages" ? ownPage(name, rest.join("/")) : plugin(name, part);
  }
  if (section === "install") return install();
  if (section === "sessions") return sessions();
  if (section === "graph") return graph(name);
  if (section === "audit") return audit(name);
  if (section === "profiles") return profiles(name);
  if (section === "files") return files();
  if (section === "trust") return trust(name);
  return section === "tokens" ? tokens() : plugins();
}

const currentPath = () => location.hash.slice(1).split("?")[0] || "/";

async function route() {
  const code = location.hash.match(/^#code=(\w+)/)?.[1];
  try {
    if (code) await redeem(code);
    else if (!keptToken()) return signIn();
    else if (!me.scope) await signInWith(keptToken());
  } catch (error) {
    const { status, message } = /** @type {Failure} */ (error);
    return status === 401 && !code ? signedOut() : signIn(message);
  }
  drawSidebar();
  await show(viewAt(currentPath()));
  loadSidebar();
}

/** @param {string} code */
async function redeem(code) {
  history.replaceState(null, "", "/");
  try {
    await signInWith((await post("/sign-in", { code })).token);
  } catch (error) {
    await signInWith(keptToken()).catch(() => Promise.reject(error)); // a used link is no fault in the browser that used it
  }
}

/** Another tab may have signed in since this one's token ended. */
function signedOut() {
  forgetToken();
  if (keptToken()) route();
  else signIn("You are no longer signed in.");
}

function signIn(problem = "") {
  me.scope = "";
  byID("side").replaceChildren();
  const withToken = form("stack.close", async (values) => {
    await signInWith(values("token").trim());
    await route();
  }, field("Or use a token", h("input", { name: "token", type: "password", required: true, placeholder: "paddock_…", pattern: "\\s*\\w+\\s*" })),
  h("button", {}, "Sign in"));
  show({
    title: "Sign in", key: "sign-in", load: async () => null,
    draw: () => h("div.sign-in.stack", {}, brand(), problem && notice("bad", problem),
      h("div.card.padded.stack", {},
        h("div.stack.close", {}, h("h1", {}, "Sign in"),
          h("p.muted", {}, prose("Open the link that `paddock ui` printed. Each link works once; press Enter in that terminal for another."))),
        withToken)),
  });
}

function signOut() {
  post("/sign-out").catch(() => {}); // the token is forgotten here either way
  forgetToken();
  signIn();
}

async function loadSidebar() {
  if (me.scope && !me.profile) installed = await get("/plugins").catch(() => installed); // the view says what is wrong
  drawSidebar();
}

function drawSidebar() {
  if (!me.scope) return;
  const here = currentPath();
  const pages = installed.filter((p) => p.approved && p.enabled && may("call") && !me.profile).flatMap((p) =>
    (p.pages ?? []).map((page) => ({ ...page, plugin: p.name, path: `${pathOf(p.name)}/pages/${encodeURIComponent(page.file)}` })));
  const section = pages.some((page) => page.path === here) ? here : `/${here.split("/")[1] || "plugins"}`;
  /** @param {string} path @param {Parameters<typeof icon>[0]} picture @param {string} title */
  const link = (path, picture, title, owner = "") =>
    mayOpen(path) && h("a", { href: `#${path}`, "aria-current": path === section && "page" }, icon(picture), h("span", {}, title), owner && h("small", {}, owner));
  patch(byID("side"), [
    h("button.skip", { onclick: () => byID("main").focus() }, "Skip to the content"),
    brand(),
    h("nav", { "aria-label": "Sections" },
      link("/plugins", "plugins", "Plugins"), link("/install", "install", "Install"), link("/sessions", "sessions", "Sessions"),
      link("/graph", "graph", "Graph"), link("/audit", "audit", "Audit"), link("/profiles", "profiles", "Profiles"), link("/trust", "trust", "Trust"),
      link("/files", "folder", "Files"), link("/tokens", "tokens", "Tokens"),
      pages.length > 0 && h("h2", {}, "From plugins"), pages.map((page) => link(page.path, "page", page.title, page.plugin))),
    h("footer", {},
      h("div.where", { title: me.workspace }, h("small", {}, me.token ? `Scope: ${me.scope}` : "Workspace"), h("span", {}, baseName(me.workspace) || "None")),
      h("button.bare", { "aria-label": "Switch between light and dark", title: "Light or dark", onclick: switchTheme }, icon("theme")),
      h("button.bare", { "aria-label": "Sign out", title: "Sign out", onclick: signOut }, icon("leave"))),
  ]);
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
events.addEventListener("changed", loadSidebar);
events.addEventListener("signedout", signedOut);
applyTheme();
route();
