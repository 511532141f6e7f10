// Keeps one view on screen and up to date, and runs what its controls do.
/** @import { Failure } from "./api.mjs" */
/** @import { Child } from "./dom.mjs" */
import { may } from "./api.mjs";
import { byID, h, patch } from "./dom.mjs";
import { empty, icon, linkButton, notice } from "./parts.mjs";

/**
 * @template T
 * @typedef {object} View
 * @property {string} title
 * @property {() => Promise<T>} load
 * @property {(data: T) => Child} draw
 * @property {boolean} [live] it is loaded again every second
 * @property {string} [key] views with the same key are one page, and share its elements
 */

const liveInterval = 1000;

/** @type {{ view: View<any>, key: string, data?: unknown, error?: Failure } | undefined} */
let shown;
let loads = 0;
let timer = 0;

/** Hears "changed" when the person has changed something, and "signedout". */
export const events = new EventTarget();

/** @param {View<any>} view */
export async function show(view) {
  const before = shown?.key;
  shown = { view, key: view.key ?? location.hash };
  byID("toasts").querySelector(".bad")?.remove(); // it was about the view before
  document.title = `${view.title} · Paddock`;
  await reload();
  if (before !== undefined && before !== shown.key) {
    byID("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** Loads the view again. Only the answer to the last request is shown. */
export async function reload() {
  const [current, load] = [shown, ++loads];
  if (!current) return;
  clearTimeout(timer);
  const outcome = await current.view.load().then((data) => ({ data, error: undefined }), (error) => ({ error }));
  if (load !== loads) return;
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
    : data !== undefined && view.draw(data);
  patch(byID("main"), [h("div.view", { key }, error && !lost && notice("bad", error.message), body)]);
}

/** @param {"good" | "info" | "bad"} tone @param {string} text */
export function toast(tone, text) {
  const dismiss = () => message.remove();
  const message = notice(tone, text, tone === "bad" && h("button.bare", { "aria-label": "Dismiss", onclick: dismiss }, icon("close")));
  byID("toasts").replaceChildren(message);
  if (tone === "good") setTimeout(dismiss, 4000);
}

/**
 * Runs a control's work once at a time, says how it ended, and shows what it changed.
 * @param {Element} control
 * @param {() => Promise<string | void>} work it may return what to tell the person
 * @returns {Promise<boolean>} whether it succeeded
 */
export async function perform(control, work) {
  if (control.hasAttribute("aria-busy")) return false;
  control.setAttribute("aria-busy", "true");
  byID("toasts").replaceChildren();
  const place = location.hash;
  try {
    const done = await work();
    if (done) toast("good", done);
    if (place === location.hash) await (shown?.view.live ? reload() : redraw());
    events.dispatchEvent(new Event("changed"));
    return true;
  } catch (error) {
    toast("bad", error instanceof Error ? error.message : String(error));
    return false;
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/** @param {string} text @param {() => Promise<string | void>} work @param {{ style?: string, needs?: "call" | "admin" }} options */
export const button = (text, work, { style = "", needs = "admin" } = {}) =>
  h(`button.${style}`, { type: "button", disabled: !may(needs), onclick: (event) => perform(event.currentTarget, work) }, text);

/** @param {string} label @param {boolean} on @param {(on: boolean) => Promise<string | void>} work */
export const toggle = (label, on, work) =>
  h("button", {
    type: "button", role: "switch", "aria-checked": String(on), "aria-label": label, disabled: !may("admin"),
    onclick: (event) => perform(event.currentTarget, () => work(!on)),
  });

/** @typedef {(name: string) => string} Values what a form's fields hold */

/**
 * A form. Unless it keeps what was typed, success returns it to the values that are saved.
 * @param {string} style
 * @param {(values: Values) => Promise<string | void>} work
 * @param {Child[]} children
 */
export function form(style, work, ...children) {
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    const data = new FormData(element);
    const succeeded = await perform(event.submitter ?? element, () => work((name) => String(data.get(name) ?? "")));
    if (succeeded && !style.includes("keeps")) HTMLFormElement.prototype.reset.call(element); // a field may be named reset
  }
  return h(`form.${style}`, { onsubmit, autocomplete: "off" }, ...children);
}

/** @param {string} text @param {"call" | "admin"} needs */
export const submit = (text, style = "primary", needs = "admin") => h(`button.${style}`, { disabled: !may(needs) }, text);

/** @param {string} path */
export function go(path) {
  location.hash = path;
}
