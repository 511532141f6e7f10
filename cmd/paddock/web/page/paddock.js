// Runs first in each of a plugin's own pages, and gives it `paddock`: its only way out of the frame.
(() => {
  /** @type {Map<number, { resolve: (result: unknown) => void, reject: (error: Error) => void }>} */
  const waiting = new Map();
  let lastID = 0;

  /** @param {string} method @param {unknown} [input] */
  const send = (method, input) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastID, { resolve, reject });
      parent.postMessage({ id: lastID, method, input }, location.origin);
    });

  /** @param {unknown} theme */
  const applyTheme = (theme) => document.querySelector("meta[name=color-scheme]")?.setAttribute("content", String(theme));
  send("theme").then(applyTheme);

  addEventListener("message", ({ source, data }) => {
    if (source === parent && data.theme) return applyTheme(data.theme);
    const asker = source === parent && waiting.get(data.id);
    if (!asker) return;
    waiting.delete(data.id);
    if ("error" in data) asker.reject(new Error(data.error));
    else asker.resolve(data.result);
  });

  const paddock = {
    settings: () => send("settings"),
    /** @param {Record<string, string | number | boolean | null>} values */
    save: (values) => send("save", Object.fromEntries(Object.entries(values).map(([key, value]) => [key, value === null ? null : String(value)]))),
    /** @param {string} tool */
    call: (tool, input = {}) => send("call", { tool, arguments: input }),
  };
  // Not every browser lets a header switch WebRTC off.
  Object.assign(window, { paddock, RTCPeerConnection: undefined, webkitRTCPeerConnection: undefined });
  new ResizeObserver(() => send("resize", document.documentElement.offsetHeight)).observe(document.documentElement);
})();
