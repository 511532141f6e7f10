// What the person has typed or chosen and not yet saved. It outlasts every redraw, and a change of tab.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

const named = ":is(input, select, textarea)[name]";

/** @type {Map<string, string | boolean>} */
const drafts = new Map();

/** Names a control by the keys of the elements around it. @param {Control} control */
function idOf(control) {
  const path = [control.name, control.type === "checkbox" && control.value];
  for (let at = control.closest("[key]"); at; at = at.parentElement?.closest("[key]") ?? null) path.push(at.getAttribute("key") ?? "");
  return JSON.stringify(path);
}

/** @param {Element} root @returns {Control[]} */
export const controlsIn = (root) => /** @type {Control[]} */ ([...root.querySelectorAll(named)]);

/** Fills in a control as the person would. @param {Control} control @param {string | boolean} value */
export function fill(control, value) {
  drafts.set(idOf(control), value);
  restore(control, value);
}

/** @param {Control} control @param {string | boolean} draft */
function restore(control, draft) {
  if (control instanceof HTMLInputElement && (control.type === "checkbox" || control.type === "radio")) {
    control.checked = draft === true || draft === control.value;
  } else if (control.value !== draft) {
    // A choice that has gone stays chosen, and is refused when it is sent. Any other might allow more.
    if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === draft)) {
      control.add(new Option(`${draft} (no longer there)`, String(draft)));
    }
    control.value = String(draft);
  }
}

/** @param {Element} root */
export function restoreDrafts(root) {
  for (const control of drafts.size > 0 ? controlsIn(root) : []) {
    const draft = drafts.get(idOf(control));
    if (draft !== undefined) restore(control, draft);
  }
}

export const dropDrafts = () => drafts.clear();

addEventListener("input", ({ target }) => {
  const control = /** @type {HTMLInputElement} */ (target);
  if (control.matches(`main ${named}`)) drafts.set(idOf(control), control.type === "checkbox" ? control.checked : control.value);
}, { capture: true });

addEventListener("reset", ({ target }) => controlsIn(/** @type {Element} */ (target)).forEach((control) => drafts.delete(idOf(control))));
