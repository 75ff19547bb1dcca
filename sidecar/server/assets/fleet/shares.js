// How the pods are spread over spot pools and zones, against the limit.

import { fill, h } from "../dom.js";
import { monthly, percent, whole } from "../format.js";
import { badge, bar, card, noted } from "../parts.js";
import { zoneLabel } from "../prices.js";
import { table } from "../table.js";

/** @import { Fleet, FleetNode } from "../replies" */
/** @import { Column } from "../table.js" */
/** @typedef {{name: string, note: string, nodes: number, pods: number, cost: number, share: number, limit?: number, isOver: boolean}} Share */

/** @param {string} title @returns {Column<Share>[]} */
const columns = (title) => [
  { title, kind: "name", cell: (s) => noted(h("span", {}, s.name, " ", s.isOver && badge("over the limit", "warn")), s.note) },
  { title: "Share of pods", kind: "number", cell: (s) => bar(s.share, percent(s.share), s.isOver ? "series-2" : "series-4", s.limit) },
  { title: "Nodes", kind: "number", cell: (s) => whole(s.nodes) },
  { title: "Monthly", kind: "number", lead: true, cell: (s) => monthly(s.cost) },
];

/** @param {FleetNode} node */
export const zoneOf = ({ zone, zoneName }) => (zone ? zoneLabel(zone, zoneName) : "unknown zone");
/** @param {FleetNode[]} nodes */
export const podsOn = (nodes) => nodes.reduce((sum, node) => sum + node.pods, 0);

/** @param {FleetNode[]} nodes @param {number} all Pods. @param {(node: FleetNode) => [string, string]} label @param {number} [limit] @returns {Share[]} */
function sharesOf(nodes, all, label, limit) {
  const shares = [...Map.groupBy(nodes, (node) => label(node).join()).values()].map((group) => {
    const [[name, note], pods] = [label(group[0]), podsOn(group)];
    const cost = group.reduce((sum, node) => sum + (node.price ?? 0), 0);
    // As in a plan, the limit is rounded up to a whole pod.
    return { name, note, nodes: group.length, pods, cost, share: pods / (all || 1), limit, isOver: pods > Math.ceil((limit ?? 1) * all) };
  });
  return shares.sort((a, b) => b.pods - a.pods || a.name.localeCompare(b.name));
}

export function shares() {
  const [pools, zones] = [table("Spot pools", columns("Pool"), { first: 6, none: "No spot node." }), table("Zones", columns("Zone"), { first: 6 })];
  const rule = h("span");
  return {
    element: h("div", { class: "pair" }, card("Spot pools", rule, pools.element), card("Zones", "A zone has no limit, beyond the pods' own spread rules.", zones.element)),
    /** @param {Fleet} fleet */
    show({ nodes, poolShareLimit }) {
      const [all, limit] = [podsOn(nodes), poolShareLimit < 1 ? poolShareLimit : undefined];
      fill(rule, `One type in one zone, which EC2 can reclaim at once. ${limit ? `The mark is the limit: ${percent(limit)} of the pods, rounded up to a whole pod.` : "No limit applies."}`);
      pools.show(sharesOf(nodes.filter((node) => node.capacityType === "spot"), all, (node) => [node.instanceType ?? "unknown type", zoneOf(node)], limit));
      zones.show(sharesOf(nodes, all, (node) => [zoneOf(node), ""]));
    },
  };
}
