// The controller's cluster: its bill, the best one, what has been saved, and what blocks the rest.

import { linkTo } from "../address.js";
import { fill, h } from "../dom.js";
import { capitalised, hourly, monthly, percent, quantity, whole } from "../format.js";
import { billChart } from "../history.js";
import { card, code, notice, stack, tile } from "../parts.js";
import { table } from "../table.js";
import { WAVES, rowsOf, savedTile } from "../waves.js";
import { prose } from "../wording.js";
import { mapLegend, nodeMap } from "./map.js";
import { idleCost } from "./source.js";

/** @import { Cluster, Savings, Waves } from "../replies" */
/** @import { Column } from "../table.js" */

const LATEST_WAVES = 3;

/** @type {Column<{reason: string, nodes: number, idle: number}>[]} */
const BLOCKERS = [
  { title: "Why a node stays", kind: "prose", cell: (b) => h("a", { class: "quiet", href: linkTo("nodes", { find: b.reason }), "data-key": b.reason }, capitalised(b.reason)) },
  { title: "Nodes", kind: "number", cell: (b) => whole(b.nodes) },
  { title: "Idle", kind: "number", lead: true, cell: (b) => monthly(b.idle) },
];

/** @param {Cluster} cluster */
function blockersOf({ fleet }) {
  const held = fleet.nodes.filter(({ fate }) => ["blocked", "kept", "replaceable"].includes(fate));
  return [...Map.groupBy(held, (node) => node.reasons[0])]
    .map(([reason, nodes]) => ({ reason, nodes: nodes.length, idle: nodes.reduce((sum, node) => sum + idleCost(node), 0) }))
    .sort((a, b) => b.idle - a.idle);
}

/** What keeps the controller from acting, and what the bill leaves out. @param {Cluster} cluster */
export function clusterNotices({ policies, fleet }) {
  const unpriced = fleet.nodes.filter(({ price }) => price === null).length;
  const blocked = policies.map(({ name, blocker }) => {
    if (!blocker || blocker.reason === "Paused") return null;
    if (blocker.reason === "Observing") return notice("info", `SpotPolicy ${name} only observes.`, "Nothing is saved until its ", code("mode"), " is ", code("Provision"), ".");
    return notice("warn", `SpotPolicy ${name} buys no node:`, prose(`${blocker.message}.`));
  });
  return [
    policies.length === 0 && notice("info", "No SpotPolicy yet.", "Create one that names your NodePools. It only observes at first, and finds the best possible bill."),
    ...blocked,
    unpriced > 0 && notice("info", `${quantity(unpriced, "node")} left out of the bill.`, "The market has no price for them."),
  ];
}

/** @param {Cluster} cluster @param {Waves} waves */
function headline({ hourlyCostUsd: cost, bestHourlyCostUsd: best, fleet, policies, waitingPods }, waves) {
  const idle = fleet.nodes.reduce((sum, node) => sum + idleCost(node), 0);
  const unknown = policies.some((policy) => policy.rebalances) ? "it is being worked out" : "no SpotPolicy has rebalancing on";
  const less = best === null ? unknown : (cost - best) * 730 < 0.005 ? "a month: no cheaper layout was found" : `a month: ${monthly(cost - best)} less, or ${percent(1 - best / cost)}`;
  return [
    tile("Bill now", monthly(cost), `a month: ${quantity(fleet.nodes.length, "node")}, ${hourly(cost)} an hour${waitingPods ? `; ${quantity(waitingPods, "pod")} waiting` : ""}`),
    tile("Best possible", best === null ? "–" : monthly(best), less),
    savedTile(waves),
    tile("Idle now", monthly(idle), `a month that no pod requests, ${percent(idle / (cost || 1))} of the bill`),
  ];
}

export function liveView() {
  const [tiles, map, chart] = [h("dl", { class: "tiles" }), h("div"), billChart(false)];
  const blockers = table("What blocks the rest", BLOCKERS, { first: 5, none: "Nothing. No wasteful node is being kept." });
  const waves = table("Latest waves", WAVES, { none: "None yet. A wave begins once a cheaper layout has held for a while." });
  const more = (/** @type {string} */ text, /** @type {string} */ page, /** @type {string} */ link) => h("span", {}, text, " ", h("a", { href: linkTo(page) }, link));
  const element = stack(
    h("div", { class: "pair wide-first" }, card("The bill over time", "Dollars a month, at each moment's rate.", chart.element), card("What blocks the rest", "Idle is the part of their monthly price that no pod requests.", blockers.element)),
    card("Nodes", more("Each is as wide as its monthly price, and filled as far as its pods request.", "nodes", "Why each node runs"), h("div", { class: "maps" }, mapLegend(), map)),
    card("Latest waves", more("A wave replaces some nodes by cheaper ones. Dollars are a month's.", "savings", "All waves"), waves.element),
  );
  return {
    tiles,
    element,
    /** @param {Cluster} cluster @param {Savings} savings @param {Waves} all */
    show(cluster, savings, all) {
      fill(tiles, ...headline(cluster, all));
      chart.show(savings, all);
      blockers.show(blockersOf(cluster));
      fill(map, nodeMap(cluster.fleet.nodes, ({ name }) => linkTo("nodes", { find: name })));
      waves.show(rowsOf(all).slice(0, LATEST_WAVES));
    },
  };
}
