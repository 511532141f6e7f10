// Builds elements, and brings those on screen in line with new ones. Text is never read as markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | null | ((event: any) => unknown)>} Attributes */

const svgTags = new Set(["svg", "path", "rect"]);
const handlers = /** @type {const} */ (["onclick", "oninput", "onchange", "onsubmit", "onkeydown", "ontoggle"]);
// The person, or work in progress, decides these.
const unpatched = new Set(["open", "aria-busy", "height"]);

// A joiner is part of the spelling within an emoji, and between the letters of scripts such as Persian and Hindi.
const letter = String.raw`(?:(?![\p{sc=Latn}\p{sc=Cyrl}\p{sc=Grek}])[\p{L}\p{M}])`;
const spelling = String.raw`(?<=[\p{ExtPict}\p{EMod}\uFE0F])\u200D(?=\p{ExtPict})|(?<=${letter})[\u200C\u200D](?=${letter})`;
const unseen = new RegExp(String.raw`[^\P{Cc}\n\t]|(?!${spelling})\p{Cf}`, "gu");

/** Spells out the characters that could hide or reorder what a person reads. @param {string} text */
function plain(text) {
  return text.replaceAll("\r\n", "\n").replace(unseen, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/**
 * Makes an element. A child that is false, null or undefined leaves an empty place, so that its siblings keep theirs.
 * @param {string} selector a tag with any classes, as in "div.card.padded"
 * @param {Attributes} [attributes] `key` names an element that may move among its siblings
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const name of classes) if (name) element.classList.add(name);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined && value !== null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat(2)) {
    element.append(child instanceof Node ? child : child || child === 0 ? plain(String(child)) : "");
  }
  return element;
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("key") : null);

/**
 * Gives parent these children. What is there already is changed in place, so that focus, typing and scrolling last.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function patch(parent, wanted) {
  const keys = new Set(wanted.map(keyOf));
  const kept = new Map();
  for (const child of Array.from(parent.children)) {
    const key = keyOf(child);
    if (key !== null && keys.has(key)) kept.set(key, child);
    else if (key !== null) child.remove();
  }
  let at = parent.firstChild;
  for (const node of wanted) {
    const key = keyOf(node);
    const old = key === null ? (at && keyOf(at) === null ? at : null) : kept.get(key);
    kept.delete(key);
    while (old && at && at !== old && keyOf(at) === null) at = remove(at);
    if (old && old === at) at = old.nextSibling;
    else parent.insertBefore(old ?? node, at);
    if (old) update(old, node);
  }
  while (at) at = remove(at);
}

/** Removes a node, and returns the one after it. @param {ChildNode} node */
function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/**
 * @param {any} old
 * @param {any} node
 */
function update(old, node) {
  // What was typed into one field must not turn up in another.
  if (old.nodeName !== node.nodeName || (!(old instanceof HTMLFormElement) && old.name !== node.name)) return old.replaceWith(node);
  if (old instanceof Text) return void (old.data === node.data || (old.data = node.data));
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (unpatched.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of handlers) old[name] = node[name];
  patch(old, [...node.childNodes]);
}

/** @param {string} id */
export const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
