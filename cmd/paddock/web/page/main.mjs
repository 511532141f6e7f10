// The page's start: signing in, the sidebar, and which view an address means.
/** @import { Summary } from "./types.mjs" */
import { get, hasToken, keepToken, may, me, pathOf, post } from "./api.mjs";
import { byID, h, patch } from "./dom.mjs";
import { baseName } from "./format.mjs";
import { brand, field, icon, notice, prose } from "./parts.mjs";
import { events, form, show } from "./view.mjs";
import { approval } from "./views/approval.mjs";
import { audit } from "./views/audit.mjs";
import { graph } from "./views/graph.mjs";
import { install } from "./views/install.mjs";
import { ownPage, plugin } from "./views/plugin.mjs";
import { plugins } from "./views/plugins.mjs";
import { profiles } from "./views/profiles.mjs";
import { sessions } from "./views/sessions.mjs";
import { tokens } from "./views/tokens.mjs";
import { trust } from "./views/trust.mjs";

const themeKey = "paddock.theme";

/** @type {Summary[]} */
let installed = [];

/** @param {string[]} path */
function viewAt([section, name, part, ...rest]) {
  if (section === "plugins" && name) {
    if (part === "approve") return approval(name);
    return part === "pages" ? ownPage(name, rest.join("/")) : plugin(name, part);
  }
  if (section === "install") return install();
  if (section === "sessions") return sessions();
  if (section === "graph") return graph(name);
  if (section === "audit") return audit(name);
  if (section === "profiles") return profiles(name);
  if (section === "trust") return trust(name);
  return section === "tokens" ? tokens() : plugins();
}

async function route() {
  const code = location.hash.match(/^#code=(\w+)/)?.[1];
  try {
    if (code) await redeem(code);
    if (!hasToken()) return signIn();
    if (!me.scope) Object.assign(me, await get("/me"));
  } catch (error) {
    return signIn(/** @type {Error} */ (error).message);
  }
  drawSidebar();
  await show(viewAt(location.hash.slice(2).split("/").map((part) => new URLSearchParams(`=${part}`).get("") ?? "")));
  loadSidebar();
}

/** @param {string} code */
async function redeem(code) {
  history.replaceState(null, "", "/");
  me.scope = "";
  try {
    keepToken((await post("/sign-in", { code })).token);
  } catch (error) {
    await get("/me").catch(() => Promise.reject(error)); // a used link is no fault in the browser that used it
  }
}

function signIn(problem = "") {
  me.scope = "";
  byID("side").replaceChildren();
  const withToken = form("stack.close", async (values) => {
    keepToken(values("token").trim());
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

async function signOut() {
  await post("/sign-out").catch(() => {}); // the token is forgotten here either way
  keepToken("");
  signIn();
}

async function loadSidebar() {
  installed = await get("/plugins").catch(() => installed); // the view says what is wrong
  drawSidebar();
}

function drawSidebar() {
  if (!me.scope) return;
  const here = location.hash.slice(1) || "/";
  const pages = installed.filter((p) => p.approved && p.enabled && may("call")).flatMap((p) =>
    (p.pages ?? []).map((page) => ({ ...page, plugin: p.name, path: `${pathOf(p.name)}/pages/${encodeURIComponent(page.file)}` })));
  const section = pages.some((page) => page.path === here) ? here : `/${here.split("/")[1] || "plugins"}`;
  /** @param {string} path @param {Parameters<typeof icon>[0]} picture @param {string} title */
  const link = (path, picture, title, owner = "") =>
    h("a", { href: `#${path}`, "aria-current": path === section && "page" }, icon(picture), h("span", {}, title), owner && h("small", {}, owner));
  patch(byID("side"), [
    h("button.skip", { onclick: () => byID("main").focus() }, "Skip to the content"),
    brand(),
    h("nav", { "aria-label": "Sections" },
      link("/plugins", "plugins", "Plugins"), may("admin") && link("/install", "install", "Install"), link("/sessions", "sessions", "Sessions"),
      link("/graph", "graph", "Graph"), link("/audit", "audit", "Audit"), link("/profiles", "profiles", "Profiles"), link("/trust", "trust", "Trust"),
      may("admin") && link("/tokens", "tokens", "Tokens"),
      pages.length > 0 && h("h2", {}, "From plugins"), pages.map((page) => link(page.path, "page", page.title, page.plugin))),
    h("footer", {},
      h("div.where", { title: me.workspace }, h("small", {}, me.token ? `Scope: ${me.scope}` : "Workspace"), h("span", {}, baseName(me.workspace) || "None")),
      h("button.bare", { "aria-label": "Switch between light and dark", title: "Light or dark", onclick: switchTheme }, icon("theme")),
      h("button.bare", { "aria-label": "Sign out", title: "Sign out", onclick: signOut }, icon("leave"))),
  ]);
}

/** Switches to the theme that the system does not use, or back to following it. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(themeKey, localStorage.getItem(themeKey) === other ? "" : other);
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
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
events.addEventListener("signedout", () => signIn("You are no longer signed in."));
applyTheme();
route();
