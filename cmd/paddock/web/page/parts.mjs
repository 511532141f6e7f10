// The parts that views are made of.
/** @import { Attributes, Child } from "./dom.mjs" */
import { h } from "./dom.mjs";
import { ago } from "./format.mjs";
import { mayOpen, placeOf } from "./places.mjs";

/** @typedef {"good" | "info" | "warn" | "bad" | "quiet"} Tone */

const icons = {
  plugins: "M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z",
  install: "M10 3v9M6 8.5l4 4 4-4M3 14v3h14v-3",
  sessions: "M2 10h4l2.5-6 3 12 2.5-6h4",
  graph: "M8 3h4v4H8zM2.5 13h4v4h-4zM13.5 13h4v4h-4zM10 7v3M4.5 13v-3h11v3",
  audit: "M7 5h10M7 10h10M7 15h10M3 5h.1M3 10h.1M3 15h.1",
  tokens: "M9.5 10.5L17 3M14 6l2.5 2.5M3 13.5a3.7 3.7 0 1 0 7.4 0a3.7 3.7 0 0 0-7.4 0",
  profiles: "M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5",
  trust: "M10 2.5l6 2v5c0 4-2.5 6.5-6 8-3.5-1.5-6-4-6-8v-5zM7.5 10l2 2 3-4",
  page: "M3 4h14v12H3zM3 8h14",
  file: "M5 2.5h6l4 4v11H5zM11 2.5v4h4",
  folder: "M2.5 4.5h5l2 2h8v9h-15z",
  node: "M10 3l7 7-7 7-7-7z",
  chevron: "M8 5l5 5-5 5",
  close: "M5 5l10 10M15 5L5 15",
  theme: "M10 3a7 7 0 1 0 0 14a7 7 0 0 0 0-14v14M10 7h6M10 10h7M10 13h6",
  leave: "M8 3H4v14h4M9 10h8M14 7l3 3-3 3",
  good: "M4 10.5l4 4 8-9",
  info: "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15M10 9.5v4M10 6.5v.1",
  warn: "M10 3l8 14H2zM10 8.5v3.5M10 14.5v.1",
};

/** @param {keyof typeof icons} name */
export const icon = (name) => h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: icons[name] }));

export const brand = () => h("div.brand", {}, h("img", { src: "/page/icon.svg", alt: "", width: 26, height: 26 }), "Paddock");

/**
 * One of Paddock's messages. Its commands stand in backticks, or end a line after a colon. One whose job the page can do becomes a link.
 * @param {string} text
 */
export function prose(text) {
  const parts = text.replace(/: (paddock [^`\n]+?)\.?$/gm, ": `$1`").split(/((?:run )?`[^`\n]+`)/);
  return parts.flatMap((part, i) => {
    if (i % 2 === 0) return [part];
    const [verb, command] = part.split("`");
    const place = placeOf(command);
    return place ? [verb && "go to ", h("a", { href: `#${place.path}`, title: command }, place.label)] : [verb, h("code", {}, command)];
  });
}

/** @param {Child} title @param {Child} about @param {Child[]} controls */
export const heading = (title, about, ...controls) =>
  h("header.heading", {}, h("div", {}, h("h1", {}, title), about && h("p", {}, about)), h("div.line", {}, ...controls));

/** @param {string} title @param {Child} about @param {Child[]} body */
export const card = (title, about, ...body) =>
  h("section.card", { key: title }, h("header", {}, h("div.grow", {}, h("h2", {}, title), about && h("p", {}, about))), ...body);

/**
 * A line of a card: what it is about, and then its controls.
 * @param {Attributes} attributes a row that acts needs a key, so that its button never comes to act on another
 * @param {Child} text
 * @param {Child[]} controls
 */
export const row = (attributes, text, ...controls) => h("div.row", attributes, h("div.grow", {}, text), ...controls);

/** @param {Tone} tone @param {Child} text */
export const pill = (tone, text) => h(`span.pill.${tone}`, {}, text);

/** @param {Exclude<Tone, "quiet">} tone @param {string} text @param {Child} [control] */
export const notice = (tone, text, control) =>
  h(`div.notice.${tone}`, { role: tone === "bad" && "alert" }, icon(tone === "bad" ? "warn" : tone), h("div.grow", {}, prose(text)), control);

/** @param {string} title @param {string} text @param {Child} [control] */
export const empty = (title, text, control) => h("div.empty", {}, h("h3", {}, title), h("p", {}, prose(text)), control);

/** A link that looks like a button, if the person may follow it. @param {string} text @param {string} path */
export const linkButton = (text, path, style = "") => mayOpen(path) && h(`a.button.${style}`, { href: `#${path}` }, text);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: new Date(time).toString() }, ago(time));

/** @param {string[]} columns @param {Child[][]} rows @param {string[]} [keys] as for a row */
export const table = (columns, rows, keys) =>
  h("div.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((cells, i) => h("tr", { key: keys?.[i] }, cells.map((cell) => h("td", {}, cell)))))));

/** Names and values. One with no value is left out. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h("dl", {}, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @param {Child} label @param {Element} control @param {Child} [help] */
export const field = (label, control, help) => h("label.field", {}, h("span", {}, label), control, help && h("small", {}, help));

/** @param {Attributes} attributes @param {[value: string, label: string][]} options @param {string | null} [chosen] */
export const select = (attributes, options, chosen) =>
  h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

/** @param {Attributes} attributes @param {string} label */
export const tick = (attributes, label) => h("label.field.tick", {}, h("input", { type: "checkbox", ...attributes }), label);

/** A text area, whose text stays exactly as it is. @param {Attributes} attributes @param {string} text */
export const textArea = (attributes, text) => h("textarea.code", { rows: 3, spellcheck: "false", ...attributes }, new Text(text));

/** @param {string} label @param {(text: string) => void} changed */
export const searchBox = (label, changed, value = "") =>
  h("input.grow", { type: "search", value, placeholder: label, "aria-label": label, oninput: (event) => changed(event.target.value) });

/**
 * Shows a dialog, and returns the value of the button that closed it, with its form. Escape gives no value.
 * @param {string} title
 * @param {Child} body
 * @param {Child} [yes] a button beside Cancel
 * @returns {Promise<{ answer: string, form: FormData }>}
 */
export function ask(title, body, yes) {
  const buttons = h("div.line.end", {}, h("button", {}, yes ? "Cancel" : "Close"), yes);
  // The title takes the focus, so that a second Enter presses nothing.
  const form = /** @type {HTMLFormElement} */ (h("form.stack", { method: "dialog" }, h("h2", { autofocus: true, tabindex: -1 }, title), body, buttons));
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, form));
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => yes && dialog.close(), { once: true }); // it was about the view before
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      resolve({ answer: dialog.returnValue, form: new FormData(form) });
      dialog.remove();
    });
  });
}

/** What ends an act that the person has chosen not to go on with. */
export const declined = new Error("You chose not to.");

/**
 * Asks before an act, and throws `declined` unless the person agrees. It returns what they filled in.
 * @param {string} title
 * @param {Child} body
 * @param {string} verb
 */
export async function confirm(title, body, verb, dangerous = true) {
  const { answer, form } = await ask(title, body, h(`button.primary.${dangerous ? "danger" : ""}`, { value: "yes" }, verb));
  if (!answer) throw declined;
  return form;
}
