// One plan: what it buys, how it compares, and who pays.

import { linkTo, readAddress } from "../address.js";
import { fill, h } from "../dom.js";
import { capitalised, change, compact, decimal, gibibytes, hourly, marked, monthly, percent, quantity, whole } from "../format.js";
import { badge, bar, card, facts, notice, stack, tile, toneOf } from "../parts.js";
import { zoneLabel } from "../prices.js";
import { shareBar } from "../share.js";
import { table } from "../table.js";
import { prose } from "../wording.js";
import { changeCard } from "./change.js";
import { placeOf, reasons } from "./reasons.js";
import { billOf, poolsOf, unplacedPods } from "./source.js";

/** @import { Plan, PlanView, Totals, Unplaced, WorkloadCost } from "../replies" */
/** @import { Column } from "../table.js" */
/** @import { Planned, PlannedPool } from "./source.js" */
/** @typedef {{name: string, totals: Totals, value: number, share: number, ours: boolean}} Rival */

const MOST_WARNINGS = 20;
/** A search that stopped nearer than this to the best is as good as finished. */
const NOTABLE_GAP = 0.05;

/** @type {Column<PlannedPool>[]} */
const POOLS = [
  { title: "Type", kind: "name", cell: (p) => p.instanceType, order: (p) => p.instanceType },
  { title: "Nodes", kind: "number", cell: (p) => whole(p.count), order: (p) => p.count },
  { title: "Zone", cell: (p) => zoneLabel(p.zone), order: (p) => p.zone },
  { title: "Capacity", cell: (p) => badge(p.capacityType, p.capacityType === "spot" ? "plain" : "info") },
  { title: "Pods", kind: "number", cell: (p) => whole(p.pods), order: (p) => p.pods },
  { title: "Score", kind: "number", cell: (p) => marked(whole(p.cpuScore), p.assumed.score), order: (p) => p.cpuScore },
  { title: "Monthly risk", kind: "number", cell: (p) => marked(percent(p.risk), p.assumed.risk), order: (p) => p.risk },
  { title: "Hourly each", kind: "number", cell: (p) => marked(hourly(p.cost / p.count), p.assumed.price), order: (p) => p.cost / p.count },
  { title: "Monthly", kind: "number", lead: true, cell: (p) => marked(monthly(p.cost), p.assumed.price), order: (p) => p.cost },
];

/** @type {Column<Unplaced & {why: Node}>[]} */
const UNPLACED = [
  { title: "Workload", kind: "name", cell: (u) => u.workload },
  { title: "Pods", kind: "number", cell: (u) => whole(u.count), order: (u) => u.count },
  { title: "In the way", kind: "prose", cell: (u) => u.why.cloneNode(true) },
];

/** Why the automatic objective pays for a workload's speed. @type {Record<string, string>} */
const ELASTIC = { "cpu-autoscaler": "HPA on CPU", "predictive-scaler": "PredictiveScaler", job: "Job", preference: "Preference", given: "As given" };

/** @type {Column<WorkloadCost & {share: number}>[]} */
const WORKLOADS = [
  { title: "Workload", kind: "name", cell: (w) => w.workload, order: (w) => w.workload },
  { title: "Pods", kind: "number", cell: (w) => whole(w.pods), order: (w) => w.pods },
  { title: "Share", kind: "number", cell: (w) => bar(w.share, percent(w.share)) },
  { title: "Monthly", kind: "number", lead: true, cell: (w) => monthly(w.hourlyCostUsd), order: (w) => w.hourlyCostUsd },
  { title: "Elastic", cell: (w) => (w.elastic ? (ELASTIC[w.elastic] ?? w.elastic) : "–"), order: (w) => w.elastic ?? "" },
];

/** @type {Column<Rival>[]} */
const RIVALS = [
  { title: "Plan", kind: "name", cell: (r) => r.name },
  { title: "Work per dollar", kind: "number", cell: (r) => bar(r.share, compact(r.value), r.ours ? "series-1" : "series-4") },
  { title: "Monthly", kind: "number", lead: true, cell: (r) => monthly(billOf(r.totals)) },
  { title: "Nodes", kind: "number", cell: (r) => whole(r.totals.nodes) },
  { title: "Pods interrupted", kind: "number", cell: (r) => percent(r.totals.podInterruptionShare) },
];

/** @param {Totals} totals */
const perDollar = (totals) => (totals.gpuWork > 0 ? totals.gpuWorkPerDollar : totals.workPerDollar);

/** @param {Plan} plan */
const onDemandPods = (plan) => poolsOf(plan).reduce((sum, pool) => sum + (pool.capacityType === "spot" ? 0 : pool.pods), 0);

/** The model packs other pods beside those that need on-demand nodes, which can dwarf every other difference. @param {PlanView} view */
function modelCaveat(view) {
  const [ours, theirs] = [view.plan, view.karpenterModel ?? view.plan].map(onDemandPods);
  const why = "Much of the difference may come from that.";
  return fairModel(view) && theirs > ours && notice("info", `The model puts ${quantity(theirs, "pod")} on on-demand nodes, and this plan ${whole(ours)}.`, why);
}

/** The model's totals, if they are for as many pods as ours. @param {PlanView} view */
const fairModel = ({ plan, karpenterModel: model }) =>
  model && model.totals.nodes > 0 && unplacedPods(model) === unplacedPods(plan) ? model.totals : undefined;

/** @param {PlanView} view */
function gainTile(view) {
  const { plan, posted } = view;
  const model = fairModel(view);
  const ratio = posted ? posted.gain : model && perDollar(plan.totals) / perDollar(model);
  const label = posted?.outcome === "Rebalanced" ? "Against the replaced nodes" : "Against a model of Karpenter";
  if (ratio == null || !Number.isFinite(ratio)) return tile(label, "–", "not comparable");
  const rise = model ? billOf(plan.totals) / billOf(model) - 1 : 0;
  const bill = toneOf(rise) === "plain" ? "" : `; costs ${percent(Math.abs(rise))} ${rise > 0 ? "more" : "less"}`;
  const isFixed = plan.objective === "auto" && !plan.workloadCosts.some((cost) => cost.elastic);
  if (!posted && isFixed) return tile(label, change(rise), "on the bill; no workload pays for speed", toneOf(-rise));
  const plain = !posted && ratio < 1 ? ", before risk and preferences" : "";
  return tile(label, change(ratio - 1), `work per dollar${plain}${bill}`, toneOf(ratio - 1));
}

/** What the pods that have a place request. @param {Plan} plan */
function placedDemand(plan) {
  const requests = new Map(plan.workloads.map((own) => [own.workload, own]));
  const less = (/** @type {"cpuMillis" | "memoryBytes"} */ name) =>
    plan.unplaced.reduce((left, { workload, count }) => left - count * Number(requests.get(workload)?.[name] ?? 0), Number(plan.demand[name]));
  return { pods: plan.demand.pods - unplacedPods(plan), vcpus: less("cpuMillis") / 1000, bytes: less("memoryBytes") };
}

/** The plan in a line. @param {Plan} plan */
export function verdict(plan) {
  const [{ totals, market, demand }, { pods }] = [plan, placedDemand(plan)];
  if (pods === 0) return demand.pods ? `No pod has a place in ${market.region}` : "No node is needed";
  const part = pods < demand.pods ? `, for only ${whole(pods)} of ${quantity(demand.pods, "pod")}` : "";
  return `${quantity(totals.nodes, "node")} in ${market.region} for ${monthly(billOf(totals))} a month${part}`;
}

/** @param {PlanView} view @param {PlannedPool[]} pools */
function headline(view, pools) {
  const [{ totals, demand }, { pods, vcpus, bytes }] = [view.plan, placedDemand(view.plan)];
  const estimated = pools.some((pool) => pool.assumed.price);
  const unused = totals.unusedCommitmentUsd >= 0.00005 ? `, with ${hourly(totals.unusedCommitmentUsd)} of unused commitments` : "";
  const nothing = pods ? "the running nodes have room" : demand.pods ? "no pod has a place" : "no pod needs a node";
  return [
    totals.nodes
      ? tile("Cost of the new nodes", marked(monthly(billOf(totals)), estimated), `a month, ${hourly(billOf(totals))} an hour${unused}${estimated ? ", estimated" : ""}`)
      : tile("Cost of the new nodes", "–", nothing),
    tile("New nodes", whole(totals.nodes), `in ${quantity(pools.length, "pool")}`),
    tile("Pods placed", whole(pods), `${pods < demand.pods ? `of ${whole(demand.pods)}, with ` : ""}${decimal(vcpus)} vCPUs, ${gibibytes(bytes)}`, pods < demand.pods ? "bad" : "plain"),
    gainTile(view),
  ];
}

/** @param {PlanView} view @returns {Rival[]} */
function rivalsOf(view) {
  const { totals: ours, cheapest } = view.plan;
  const named = Object.entries({ "This plan": ours, "Cheapest plan": cheapest, "Model of Karpenter": fairModel(view) });
  const rows = named.flatMap(([name, totals]) => (totals ? [{ name, totals, value: perDollar(totals), ours: totals === ours }] : []));
  const best = Math.max(...rows.map((row) => row.value));
  return rows.map((row) => ({ ...row, share: row.value / best }));
}

/** @param {(type: string) => void} onAsked Called with the type that is asked about. */
export function planView(onAsked = () => {}) {
  const [against, share] = [stack(), stack()];
  const [alerts, tiles, summary, warnings] = [stack(), h("dl", { class: "tiles" }), h("div"), h("ul", { class: "notes" })];
  const pools = table("Nodes to buy", POOLS, { sortBy: "Monthly", none: "No new node." });
  const unplaced = table("Pods with no place", UNPLACED, { sortBy: "Pods" });
  const workloads = table("Cost by workload", WORKLOADS, { sortBy: "Monthly" });
  const rivals = table("Other plans", RIVALS);
  const why = reasons(onAsked);
  const unplacedCard = card("Pods with no place", "", unplaced.element);
  const whyCard = card("Why this mix", "Work is requested CPU times its benchmark score. It pays only if speed means fewer pods or fewer hours.", rivals.element, summary);
  const workloadCard = card("Cost by workload", "A node's price is split by each pod's largest share of any resource.", workloads.element);
  const warningCard = card("Assumptions and advice", "", warnings);
  const poolCard = card("Nodes to buy", "~ marks what is estimated or assumed. An unknown risk counts as the highest published one.", pools.element);

  /** @param {Planned} planned */
  function show(planned) {
    const { view } = planned;
    const [{ plan, id }, place] = [view, placeOf(planned)];
    const [bought, left] = [poolsOf(plan), unplacedPods(plan)];
    fill(
      alerts,
      left > 0 && notice("bad", `${quantity(left, "pod")} ${left === 1 ? "has" : "have"} no place.`, left < plan.demand.pods && "The figures leave them out."),
      plan.overBudget && notice("bad", "Over budget.", "Even this, the cheapest complete plan, costs more than is allowed."),
      plan.search?.timedOut && plan.gap > NOTABLE_GAP &&
        notice("warn", "The search ran out of time.", `This plan is valid, but proven only to within ${percent(plan.gap)} of the best.`),
      modelCaveat(view),
    );
    fill(tiles, ...headline(view, bought));
    pools.show(bought);
    unplaced.show(plan.unplaced.map((pods) => ({ ...pods, why: prose(pods.reason, place) })));
    rivals.show(rivalsOf(view));
    fill(summary, facts(view.facts.filter(([label]) => label !== "Requests").map(([label, text]) => [label, prose(text, place)])));
    workloads.show(plan.workloadCosts.map((cost) => ({ ...cost, share: cost.hourlyCostUsd / plan.totals.hourlyCostUsd })));
    const hidden = plan.warnings.length - MOST_WARNINGS;
    fill(warnings, ...plan.warnings.slice(0, MOST_WARNINGS).map((text) => h("li", {}, prose(capitalised(text), place))), hidden > 0 && h("li", {}, `And ${whole(hidden)} more.`));
    unplacedCard.hidden = left === 0;
    whyCard.hidden = workloadCard.hidden = bought.length === 0;
    warningCard.hidden = plan.warnings.length === 0;
    why.element.hidden = plan.demand.pods === 0;
    poolCard.hidden = bought.length === 0 && left > 0;
    fill(against, changeCard(view));
    const link = linkTo(planned.origin === "what-if" ? "what-if" : "plan", { plan: id, region: readAddress().query.get("region") ?? undefined });
    share.replaceChildren(shareBar(id, "plan", view.posted ? ["table", "markdown", "json"] : ["table", "markdown", "json", "karpenter"], link));
    why.reset(planned);
  }

  return { element: stack(alerts, tiles, unplacedCard, against, poolCard, share, whyCard, why.element, workloadCard, warningCard), show, why };
}
