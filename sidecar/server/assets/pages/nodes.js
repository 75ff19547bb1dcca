// Every node by what it wastes, with why it still runs, and how the pods are spread.

import { bind } from "../address.js";
import { fill, h } from "../dom.js";
import { mapLegend, nodeMap } from "../fleet/map.js";
import { podsOn, shares, zoneOf } from "../fleet/shares.js";
import { fleetSource, idleCost, linkAbout } from "../fleet/source.js";
import { capitalised, monthly, percent, quantity, whole } from "../format.js";
import { badge, bar, busy, card, heading, noCluster, noted, searchInput, stack } from "../parts.js";
import { table } from "../table.js";

/** @import { Page, Visit } from "../main.js" */
/** @import { Tone } from "../parts.js" */
/** @import { Audited, Fleet, FleetNode } from "../replies" */
/** @import { Column } from "../table.js" */

/** @type {Record<string, [string, Tone]>} */
const FATES = { starting: ["Starting", "info"], leaving: ["Leaving", "info"], replaceable: ["Can go", "good"], blocked: ["Held", "warn"] };

/** @param {FleetNode} node */
function requested({ cpuFill, memoryFill, fill: most, capacityType }) {
  const series = capacityType === "spot" ? "series-1" : "series-3";
  // Only its GPUs can be fuller than both.
  const all = Object.entries({ CPU: cpuFill, Memory: memoryFill, ...(most > Math.max(cpuFill, memoryFill) + 0.005 && { GPU: most }) });
  return h("div", { class: "gauges" }, ...all.flatMap(([name, share]) => [h("span", {}, name), bar(share, `${whole(share * 100)}%`, series)]));
}

/** @param {FleetNode} node */
const origin = ({ name, nodePool, nodeClaim, claimedBySpotwright }) =>
  [nodeClaim && nodeClaim !== name ? nodeClaim : (nodePool ?? "no NodePool"), claimedBySpotwright && "by Spotwright"].filter(Boolean).join(", ");

/** @type {Column<FleetNode>[]} */
const NODES = [
  { title: "Node", kind: "name", cell: (n) => noted(n.name, origin(n)), order: (n) => n.name },
  { title: "Type", cell: (n) => noted(`${n.instanceType ?? "unknown type"} ${n.capacityType}`, zoneOf(n)), order: (n) => n.instanceType },
  { title: "Requested", cell: requested, order: (n) => n.fill },
  { title: "Pods", kind: "number", cell: (n) => whole(n.pods), order: (n) => n.pods },
  { title: "Price", kind: "number", cell: (n) => (n.price === null ? "no price" : monthly(n.price)), order: (n) => n.price },
  { title: "Idle", kind: "number", lead: true, cell: (n) => (n.price === null ? "–" : h("strong", {}, monthly(idleCost(n)))), order: idleCost },
  { title: "Why it still runs", kind: "prose", cell: (n) => h("span", {}, FATES[n.fate] && badge(...FATES[n.fate]), " ", capitalised(n.reasons.join("; "))) },
];

/** @param {Fleet} fleet */
function census({ nodes }) {
  const [cost, idle] = [nodes.map(({ price }) => price ?? 0), nodes.map(idleCost)].map((all) => all.reduce((sum, usd) => sum + usd, 0));
  return `${quantity(nodes.length, "node")} with ${quantity(podsOn(nodes), "pod")}: ${monthly(cost)} a month, of which ${monthly(idle)} (${percent(idle / (cost || 1))}) is idle.`;
}

/** @param {Visit} visit @returns {Page} */
export function nodes({ query }) {
  /** @type {Audited | undefined} */
  let shown;
  const [source, spread, search] = [fleetSource("nodes", query), shares(), searchInput("Find a node")];
  const [lead, state, map] = [h("span", {}, "What each node costs, and why it still runs."), stack(busy("Reading the nodes…")), h("div")];
  bind({ find: search.input });
  const list = table("Nodes", NODES, { sortBy: "Idle", first: 15, none: "No node.", search: search.input });
  const body = stack(
    card("By price and fill", "Each is as wide as its monthly price, and filled as far as its pods request.", h("div", { class: "maps" }, mapLegend(), map)),
    card("By idle cost", "Dollars a month. Idle is the part of the price that no pod requests.", search.element, list.element),
    spread.element,
  );
  body.hidden = true;

  return {
    element: stack(heading("Nodes", lead), state, body),
    prices: () => shown?.prices,
    async load(status) {
      const { cluster, audited } = await source.read(status);
      const [fleet, isFirst] = [(cluster ?? audited)?.fleet, body.hidden];
      fill(state, ...source.notices(audited, status), !fleet && !source.isLost() && noCluster(status, "Nodes are listed"));
      body.hidden = !fleet;
      if (!fleet || (audited && audited === shown)) return;
      shown = audited;
      fill(lead, census(fleet));
      fill(map, nodeMap(fleet.nodes, ({ name }) => linkAbout("nodes", audited, name)));
      list.show(fleet.nodes);
      spread.show(fleet);
      if (isFirst && search.input.value) list.element.scrollIntoView({ block: "nearest" });
    },
  };
}
