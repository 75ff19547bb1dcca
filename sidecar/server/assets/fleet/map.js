// Nodes as boxes: each as wide as its price, and filled as far as its pods request.

import { h } from "../dom.js";
import { monthly, percent } from "../format.js";
import { legend } from "../parts.js";

/** @typedef {{name: string, instanceType: string | null, capacityType: string, price: number | null, fill: number, fate?: string}} Box */

const [BOXES_IN_A_ROW, MOST_ROWS] = [8, 10];

export const mapLegend = () => legend([["box series-1", "Spot"], ["box series-3", "On-demand"], ["box", "Idle: no pod requests it"], ["box dashed", "Starting or leaving"]]);

/** The dollars an hour that make a full row. @param {Box[]} nodes */
export function rowPrice(nodes) {
  const prices = nodes.map(({ price }) => price ?? 0);
  const rows = Math.min(Math.ceil(nodes.length / BOXES_IN_A_ROW), MOST_ROWS);
  // A row seldom ends flush, so several get some slack.
  return Math.max(prices.reduce((sum, price) => sum + price, 0) / (rows > 1 ? rows * 0.93 : 0.999), ...prices) || 1;
}

/** @param {Box[]} nodes @param {(node: Box) => string | undefined} linkOf */
export function nodeMap(nodes, linkOf, scale = rowPrice(nodes)) {
  const boxes = nodes.toSorted((a, b) => (b.price ?? 0) - (a.price ?? 0) || a.name.localeCompare(b.name)).map((node) => {
    const [price, type] = [node.price === null ? "no price" : monthly(node.price), node.instanceType ?? "unknown type"];
    const title = `${node.name}: ${node.capacityType} ${type}, ${price}${node.price === null ? "" : " a month"}, ${percent(node.fill)} requested`;
    const classes = [node.capacityType === "spot" ? "series-1" : "series-3", node.fate].join(" ");
    // The table of nodes has the same for the keyboard and for screen readers.
    const box = h("a", { class: classes, href: linkOf(node), title, tabindex: -1 }, h("span", {}, h("b", {}, type), price));
    box.style.setProperty("--share", ((node.price ?? 0) / scale).toFixed(4));
    box.style.setProperty("--fill", `${Math.round(node.fill * 100)}%`);
    return box;
  });
  return h("div", { class: `map ${nodes.length > 100 ? "dense" : ""}`, "aria-hidden": "true" }, ...boxes);
}
