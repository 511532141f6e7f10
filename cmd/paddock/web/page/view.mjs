// Keeps one view on screen and up to date, and runs what its controls do.
/** @import { Failure } from "./api.mjs" */
/** @import { Child } from "./dom.mjs" */
import { events, jobs, may, supersede } from "./api.mjs";
import { byID, h, patch } from "./dom.mjs";
import { controlsIn, dropDrafts, restoreDrafts } from "./drafts.mjs";
import { declined, empty, icon, linkButton, notice } from "./parts.mjs";

/**
 * @template T
 * @typedef {object} View
 * @property {string} title
 * @property {() => Promise<T>} load
 * @property {(data: T) => Child} draw
 * @property {boolean} [live] it is loaded again every second
 * @property {string} [key] views with the same key are one page, and share its elements
 */

/** @typedef {string | void | ["warn", string]} Said what the person is told of an act that has succeeded */

const liveInterval = 1000;
/** How long the view before stays on screen while the next one loads. */
const loadingDelay = 400;

/** @type {{ view: View<any>, key: string, data?: unknown, error?: Failure } | undefined} */
let shown;
let [pages, loads, timer] = [0, 0, 0];
let loading = false;
/** @type {Map<string, any>} */
const memory = new Map();

/** Returns an object that lasts until the person leaves the page, through all its tabs. @param {string} name */
export const remembered = (name) => memory.get(name) ?? memory.set(name, {}).get(name);

/** @param {View<any>} view */
export async function show(view) {
  const before = shown?.key;
  const next = (shown = { view, key: view.key ?? String(++pages) });
  if (before !== next.key) {
    memory.clear();
    dropDrafts();
  }
  byID("toasts").querySelector(".bad")?.remove(); // it was about the view before
  document.title = `${view.title} · Paddock`;
  const slow = setTimeout(() => shown === next && before !== next.key && redraw(), loadingDelay);
  supersede();
  await reload();
  clearTimeout(slow);
  if (shown === next && before !== undefined && before !== next.key) {
    byID("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** Loads the view again, and cancels a load that is under way. */
export async function reload() {
  const [current, load] = [shown, ++loads];
  if (!current) return;
  clearTimeout(timer);
  if (loading) supersede();
  loading = true;
  const outcome = await current.view.load().then((data) => ({ data, error: undefined }), (error) => ({ error }));
  if (load !== loads) return;
  loading = false;
  if (outcome.error?.status === 401) return void events.dispatchEvent(new Event("signedout"));
  Object.assign(current, outcome);
  redraw();
  if (current.view.live || outcome.error?.status === 0) timer = window.setTimeout(reloadIfSeen, liveInterval);
}

function reloadIfSeen() {
  if (document.hidden) timer = window.setTimeout(reloadIfSeen, liveInterval);
  else reload();
}

export function redraw() {
  if (!shown) return;
  const { view, key, data, error } = shown;
  const lost = error && (data === undefined || error.status === 404);
  const body = lost
    ? h("div.card", { role: "alert" }, empty("This cannot be shown", error.message, linkButton("Go to the plugins", "/")))
    : data === undefined ? h("p.muted.loading", {}, "Loading…") : view.draw(data);
  patch(byID("main"), [h("div.view", { key }, error && !lost && notice("bad", error.message), body)]);
  restoreDrafts(byID("main"));
}

/** @param {"good" | "warn" | "bad"} tone @param {string} text */
export function toast(tone, text) {
  const dismiss = () => message.remove();
  const message = notice(tone, text, tone !== "good" && h("button.bare", { "aria-label": "Dismiss", onclick: dismiss }, icon("close")));
  byID("toasts").replaceChildren(message);
  if (tone === "good") setTimeout(dismiss, 4000);
}

/** @param {Said} said */
export const tell = (said) => (Array.isArray(said) ? toast(...said) : said && toast("good", said));

events.addEventListener("jobs", () =>
  patch(byID("jobs"), [...jobs].map((job) =>
    h("div", { key: String(job.key) }, notice("info", `${job.label}…`, h("button", { onclick: job.cancel }, "Cancel"))))));

/**
 * Runs a control's work once at a time, says how it ended, and shows what it changed.
 * @param {Element} control
 * @param {() => Promise<Said>} work
 * @returns {Promise<boolean>} whether it succeeded
 */
export async function perform(control, work) {
  if (control.hasAttribute("aria-busy")) return false;
  control.setAttribute("aria-busy", "true");
  byID("toasts").replaceChildren();
  const place = location.hash;
  const succeeded = await work().then((said) => (tell(said), true), (error) => (error !== declined && toast("bad", error.message), false));
  if (place === location.hash) await (shown?.view.live ? reload() : redraw());
  control.removeAttribute("aria-busy");
  events.dispatchEvent(new Event("changed"));
  return succeeded;
}

// The second click of a double click, or a held key, would reach whatever has taken the button's place.
for (const type of ["click", "keydown"]) {
  addEventListener(type, (/** @type {any} */ event) => {
    const repeated = type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
    if (!repeated || !event.target.closest?.("button:not(.repeats), a.button, input:not([type=checkbox])")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}

/** @param {string} text @param {() => Promise<Said>} work @param {{ style?: string, needs?: "call" | "admin" }} options */
export const button = (text, work, { style = "", needs = "admin" } = {}) =>
  h(`button.${style}`, { type: "button", disabled: !may(needs), onclick: (event) => perform(event.currentTarget, work) }, text);

/** @param {string} label @param {boolean} on @param {(on: boolean) => Promise<Said>} work */
export const toggle = (label, on, work) =>
  h("button", {
    type: "button", role: "switch", "aria-checked": String(on), "aria-label": label, disabled: !may("admin"),
    onclick: (event) => perform(event.currentTarget, () => work(!on)),
  });

/** @typedef {(name: string) => string} Values what a form's fields hold */

/**
 * A form. Unless it keeps what was typed, success returns it to the values that are saved.
 * Its fields are disabled for a person who may not submit it.
 * @param {string} style
 * @param {(values: Values, data: FormData) => Promise<Said>} work
 * @param {Child[]} children
 */
export function form(style, work, ...children) {
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    const data = new FormData(element);
    let typedSince = false;
    element.addEventListener("input", () => (typedSince = true), { once: true });
    const succeeded = await perform(event.submitter ?? element, async () => work((name) => String(data.get(name) ?? ""), data));
    if (succeeded && !typedSince && !style.includes("keeps")) HTMLFormElement.prototype.reset.call(element); // a field may be named reset
  }
  const made = h(`form.${style}`, { onsubmit, autocomplete: "off" }, ...children);
  if (made.querySelector("button[type=submit][disabled]")) for (const control of controlsIn(made)) control.disabled = true;
  return made;
}

/** @param {string} text @param {"call" | "admin"} needs */
export const submit = (text, style = "primary", needs = "admin") => h(`button.${style}`, { type: "submit", disabled: !may(needs) }, text);

/** @param {string} path */
export function go(path) {
  location.hash = path;
}
