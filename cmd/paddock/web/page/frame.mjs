// A plugin's own page, and this side of the bridge to it. paddock.js is the other side.
/** @import { Configuration } from "./types.mjs" */
import { get, pathOf, post } from "./api.mjs";
import { change } from "./changes.mjs";
import { h } from "./dom.mjs";
import { notice } from "./parts.mjs";
import { theme } from "./theme.mjs";
import { tell, toast } from "./view.mjs";

/**
 * All that a page can ask for. Which plugin it is about is never the page's to say.
 * @type {Map<unknown, (plugin: string, input: any, frame: HTMLIFrameElement) => Promise<unknown>>}
 */
const bridge = new Map(Object.entries({
  async settings(/** @type {string} */ plugin) {
    /** @type {Configuration} */
    const { settings } = await get(`${pathOf(plugin)}/config`);
    return Object.fromEntries(settings.map((setting) => [setting.key, setting.value ?? setting.default ?? null]));
  },
  async save(/** @type {string} */ plugin, /** @type {object} */ values) {
    tell(await change(plugin, "settings", { values }));
  },
  theme: async () => theme(),
  call: (/** @type {string} */ plugin, /** @type {any} */ input) => post(`${pathOf(plugin)}/call`, { tool: input.tool, arguments: input.arguments }),
  async resize(/** @type {string} */ _, /** @type {unknown} */ height, /** @type {HTMLIFrameElement} */ frame) {
    frame.height = String(Math.min(Number(height), 1200));
  },
}));

const mostPending = 4; // a browser opens six connections, and this page needs some
let pending = 0;
/** @type {(() => void)[]} */
const waiting = [];

/** @param {() => Promise<unknown>} work */
async function inTurn(work) {
  if (waiting.length >= 256) throw new Error("too many requests are waiting; await each answer");
  if (pending < mostPending) pending++;
  else await new Promise((resolve) => waiting.push(() => resolve(null)));
  try {
    return await work();
  } finally {
    (waiting.shift() ?? (() => pending--))();
  }
}

addEventListener("message", async ({ source, data }) => {
  const frame = [...document.querySelectorAll("iframe")].find((candidate) => candidate.contentWindow === source);
  const plugin = frame?.dataset.plugin;
  if (!frame || !plugin) return;
  const method = bridge.get(data?.method) ?? (() => Promise.reject(new Error("a page can only use settings, save and call")));
  const answer = await inTurn(() => method(plugin, data.input, frame)).then((result) => ({ result }), (error) => ({ error: error.message }));
  // The page may not show what it is told.
  if ("error" in answer && frame.isConnected) toast("bad", `A request of ${plugin}'s page failed: ${answer.error}`);
  frame.contentWindow?.postMessage({ id: data?.id, ...answer }, "*"); // it has no origin to name
});

/** Whether this browser has shown that it keeps a frame off the network. */
let confines = false;
/** @type {Promise<boolean> | undefined} */
let probing;

/** @returns {Promise<boolean>} */
async function probe() {
  const frame = /** @type {HTMLIFrameElement} */ (h("iframe", { hidden: true, sandbox: "allow-scripts", src: "/frames/probe/inside" }));
  const verdict = await new Promise((resolve) => {
    addEventListener("message", ({ source, data }) => source && source === frame.contentWindow && resolve(data.confined));
    setTimeout(resolve, 30_000);
    document.body.append(frame);
  });
  frame.remove();
  if (verdict === undefined) probing = undefined; // it said nothing, so it is asked again
  return verdict === true;
}

/** @param {string} plugin @returns {Promise<string>} */
export async function frameBase(plugin) {
  const { base } = await post(`${pathOf(plugin)}/frame`);
  confines = await (probing ??= probe());
  return base;
}

/** @param {string} plugin @param {string} base from frameBase @param {string} file */
export function frame(plugin, base, file, style = "") {
  if (!confines) {
    return notice("warn", `This browser cannot keep ${plugin}'s own page off the network, so it is not shown. Use one that enforces \`Connection-Allowlist\`, such as Chromium 156.`);
  }
  const src = base + file.split("/").map(encodeURIComponent).join("/");
  return h(`iframe.${style}`, { key: src, sandbox: "allow-scripts allow-forms", "data-plugin": plugin, title: `A page of ${plugin}`, src });
}
