// An audit: the two bills, what gets from one to the other, and what blocks more.

import { linkTo } from "../address.js";
import { fill, h } from "../dom.js";
import { capitalised, hourly, monthly, percent, quantity, whole } from "../format.js";
import { bar, card, stack, tile, toneOf } from "../parts.js";
import { shareBar } from "../share.js";
import { table } from "../table.js";
import { prose } from "../wording.js";
import { mapLegend, nodeMap, rowPrice } from "./map.js";
import { linkAbout } from "./source.js";

/** @import { Audit, Audited, CostShare } from "../replies" */
/** @import { Column } from "../table.js" */

/** @type {Record<string, string>} */
const PARTS = { packing: "Fuller nodes", "instance-types": "Better instance types", spot: "More on spot", commitments: "Commitments" };

/** @type {Column<{reason: string, nodes: number, cost: number}>[]} */
const BLOCKERS = [
  { title: "Cause", kind: "prose", cell: (b) => prose(capitalised(b.reason), "dump") },
  { title: "Nodes held", kind: "number", cell: (b) => b.nodes > 0 && whole(b.nodes) },
  { title: "Costs", kind: "number", lead: true, cell: (b) => monthly(b.cost) },
];

/** @type {Column<Audit["options"][number]>[]} */
const OPTIONS = [
  { title: "Decision", kind: "prose", cell: (o) => prose(o.summary, "dump") },
  { title: "Saves", kind: "number", lead: true, cell: (o) => monthly(o.hourlySavingUsd) },
];

/** @type {Column<CostShare>[]} */
const NAMESPACES = [
  { title: "Namespace", kind: "name", cell: (s) => s.name || "(empty nodes)" },
  { title: "Now", kind: "number", lead: true, cell: (s) => monthly(s.hourlyCostUsd) },
  { title: "Of which idle", kind: "number", cell: (s) => monthly(s.idleHourlyCostUsd) },
  { title: "At best", kind: "number", cell: (s) => monthly(s.proposedHourlyCostUsd) },
];

/** @param {Audit} audit */
function headline({ today, proposed }) {
  const saving = today.hourlyCostUsd - proposed.hourlyCostUsd;
  const unpriced = today.unpricedNodes ? `, ${whole(today.unpricedNodes)} with no price` : "";
  const share = (/** @type {number} */ usd) => percent(usd / (today.hourlyCostUsd || 1));
  return [
    tile("Bill now", monthly(today.hourlyCostUsd), `a month: ${quantity(today.nodes, "node")}${unpriced}, ${hourly(today.hourlyCostUsd)} an hour`),
    tile("Best possible", monthly(proposed.hourlyCostUsd), `a month under today's rules, proven to within ${percent(proposed.gap)}`),
    tile("To be saved", monthly(saving), `a month, ${share(saving)} of the bill`, toneOf(saving)),
    tile("Idle now", monthly(today.idleHourlyCostUsd), `a month that no pod requests, ${share(today.idleHourlyCostUsd)} of the bill`),
  ];
}

/** Today's nodes and the best layout's, on one scale. @param {Audited} audited */
function layouts(audited) {
  const { nodes, launch, moves, delete: deleted } = audited.audit;
  const [gone, today] = [new Set(deleted), audited.fleet.nodes];
  const after = [...nodes.filter(({ name }) => !gone.has(name)), ...launch].map((node) => ({ ...node, price: node.hourlyPriceUsd ?? null, fill: node.proposedFill }));
  const work = `Delete ${whole(gone.size)}, launch ${whole(launch.length)} and restart ${quantity(moves.length, "pod")}.`;
  return [
    mapLegend(),
    h("h3", {}, `Now: ${quantity(today.length, "node")}`),
    nodeMap(today, ({ name }) => linkAbout("nodes", audited, name)),
    gone.size > 0 && h("h3", {}, `At best: ${quantity(after.length, "node")} `, h("span", { class: "aside" }, work)),
    gone.size > 0 && nodeMap(after, () => undefined, rowPrice(today)),
  ];
}

/** One row for each cause, however many nodes it holds. @param {Audit} audit */
const blockersOf = ({ blocked }) =>
  [...Map.groupBy(blocked, (row) => row.reason)]
    .map(([reason, rows]) => ({ reason, nodes: new Set(rows.flatMap((row) => row.node || [])).size, cost: rows.reduce((sum, row) => sum + row.hourlySavingUsd, 0) }))
    .sort((a, b) => b.cost - a.cost);

export function auditView() {
  const [tiles, maps, share, warnings] = [h("dl", { class: "tiles" }), h("div", { class: "maps" }), h("div"), h("ul", { class: "notes" })];
  const blockers = table("What blocks more", BLOCKERS, { first: 6, none: "Nothing holds a node, and no rule has a price." });
  const options = table("Further savings", OPTIONS, { none: "None was found." });
  const namespaces = table("Cost by namespace", NAMESPACES, { first: 6 });
  /** @type {Column<{name: string, hourlySavingUsd: number, share: number}>[]} */
  const columns = [
    { title: "From", kind: "name", cell: (p) => PARTS[p.name] ?? p.name },
    { title: "Share", kind: "number", cell: (p) => bar(p.share, percent(p.share)) },
    { title: "Saves", kind: "number", lead: true, cell: (p) => monthly(p.hourlySavingUsd) },
  ];
  const parts = table("Where the saving comes from", columns, { none: "No cheaper layout was found." });
  const warningCard = card("Assumptions and advice", "", warnings);
  const toNodes = h("a", {}, "Why each node runs");
  const element = stack(
    card("Nodes", h("span", {}, "Each is as wide as its monthly price, and filled as far as its pods request. ", toNodes), maps),
    h("div", { class: "pair" }, card("What blocks more", "Dollars a month, beyond the best possible bill.", blockers.element), card("Further savings that need a decision", "Dollars a month. Each is solved alone, so they do not add up.", options.element)),
    h("div", { class: "pair" }, card("Where the saving comes from", "Dollars a month.", parts.element), card("Where the money goes", "Dollars a month.", namespaces.element)),
    warningCard,
    share,
  );

  return {
    tiles,
    element,
    /** @param {Audited} audited */
    show(audited) {
      const { audit, id } = audited;
      fill(tiles, ...headline(audit));
      fill(maps, ...layouts(audited));
      toNodes.href = linkAbout("nodes", audited);
      blockers.show(blockersOf(audit));
      options.show(audit.options.filter((option) => option.hourlySavingUsd > 0));
      parts.show(audit.savings.filter((part) => part.hourlySavingUsd).map((part) => ({ ...part, share: (part.hourlySavingUsd * 730) / audit.monthlySavingUsd })));
      namespaces.show(audit.namespaces);
      fill(warnings, ...audit.warnings.map((text) => h("li", {}, prose(capitalised(text), "dump"))));
      warningCard.hidden = audit.warnings.length === 0;
      share.replaceChildren(shareBar(id, "audit", ["table", "markdown", "html", "json"], linkTo("overview", { audit: id })));
    },
  };
}
