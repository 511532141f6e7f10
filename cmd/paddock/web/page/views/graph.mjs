// The workspace's graph: its files, and what plugins have added.
/** @import { GraphNode, Neighbor } from "../types.mjs" */
import { get, pathOf } from "../api.mjs";
import { h } from "../dom.mjs";
import { card, empty, facts, heading, icon, pill, searchBox, when } from "../parts.mjs";
import { filters } from "../places.mjs";
import { reload } from "../view.mjs";

const pageSize = 50;

/** @typedef {{ nodes: GraphNode[] | null, more?: boolean }} Nodes */
/** @typedef {{ node: GraphNode, children: Nodes, links: { neighbors: Neighbor[] | null, more?: boolean } }} Place */

/** @param {string} id */
const linkTo = (id) => `#/graph/${encodeURIComponent(id)}`;

/** @param {string} name */
const pluginLink = (name) => h("a", { href: `#${pathOf(name)}` }, name);

export function graph(id = "") {
  const [filter, setFilter] = filters({ search: "" });
  let limit = pageSize;
  const more = h("footer", {}, h("button", { onclick: () => ((limit = Math.min(5000, limit * 4)), reload()) }, "Show more"));

  /** @param {Nodes} found @param {Element} none */
  const listing = (found, none) => [found.nodes?.length ? found.nodes.map((node) => nodeRow(node)) : none, found.more && more];

  /** @param {Place} place */
  const browse = ({ node, children, links }) => [
    h("section.card", { key: "node" },
      h("header", {}, h("div.grow", {}, h("h2", {}, node.name), h("p", {}, `${node.kind} · ${node.id}`)),
        node.parent && h("a.button", { href: linkTo(node.parent) }, "Up")),
      (node.createdBy || node.changedBy) && h("div.row", {}, facts([
        ["Description", node.description],
        ["Tags", node.tags && h("div.line", {}, node.tags.map((tag) => pill("quiet", tag)))],
        ["Added by", node.createdBy && pluginLink(node.createdBy)],
        ["Last changed", node.changedBy && node.changed && [when(node.changed), " by ", pluginLink(node.changedBy)]],
      ])),
      ...listing(children, empty("Nothing is under it", "Plugins with `graph:write` can add nodes, links, descriptions and tags."))),
    links.neighbors?.length ? card("Links", "", links.neighbors.map((link) =>
      nodeRow(link.node, `${link.direction === "out" ? "→" : "←"} ${link.label ?? "link"}, by ${link.createdBy}`)), links.more && !children.more && more) : null,
  ];

  return {
    title: "Graph",
    load: () => (filter.search.trim() ? get("/graph/search", { query: filter.search.trim(), limit }) : get("/graph", { id, limit })),
    /** @param {Place | Nodes} data */
    draw: (data) => [
      heading("Graph", "The workspace's folders and files, with what plugins have added to them.",
        searchBox("Search the graph", (search) => (setFilter({ search }), (limit = pageSize), reload()), filter.search)),
      "node" in data ? browse(data) : h("div.card", { key: "found" }, ...listing(data, empty("No node matches", "The search looks at names, descriptions and tags."))),
    ],
  };
}

/** @param {GraphNode} node */
function nodeRow(node, relation = "") {
  const author = node.changedBy ?? node.createdBy;
  const path = node.id.startsWith("file:") && node.id.includes("/") ? node.id.slice(5) : "";
  return h("div.row.node", {}, icon(node.id.startsWith("node:") ? "node" : node.kind === "folder" ? "folder" : "file"),
    h("div.grow", {}, h("a", { href: linkTo(node.id) }, node.name), h("small", {}, node.description ?? path)),
    h("div.line", {}, node.missing && pill("warn", "Missing"), (node.tags ?? []).map((tag) => pill("quiet", tag)),
      relation ? h("small", {}, relation) : author && pill("info", `by ${author}`)));
}
