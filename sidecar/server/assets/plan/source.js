// Which plan the pages are about: the controller's, or else the last what-if, or else the example.

import { Problem, get, post, readExample } from "../api.js";
import { haveMoved, pricesIn } from "../prices.js";

/** @import { Digest, NodeGroup, Plan, PlanRequest, PlanView, Pool, Status, Totals } from "../replies" */
/** @typedef {{origin: "cluster" | "what-if" | "example", view: PlanView, request?: PlanRequest}} Planned */
/** @typedef {Omit<NodeGroup, "pods"> & {cost: number, pods: number}} PlannedPool */

const OWN = "spotwright-what-if";

/** @type {Partial<Record<Planned["origin"], Planned>>} */
const last = {};
/** The version of the prices when the controller's plan was last read. @type {string | undefined} */
let readAtPrices;
let isRestored = false;

/** The id of this tab's last what-if, which outlasts a reload. */
export const ownWhatIfId = () => sessionStorage.getItem(OWN);

/** Makes a what-if this tab's own. @param {Planned} planned */
export function adopt(planned) {
  sessionStorage.setItem(OWN, planned.view.id);
  return (last["what-if"] = planned);
}

/** The plan that the server keeps under `id`, or why there is none. @param {string} id @returns {Promise<Planned | string>} */
export async function linkedPlan(id) {
  try {
    const { request, ...view } = await get("kept", { id });
    return view.plan ? { origin: view.posted ? "cluster" : view.context ? "what-if" : "example", view, request } : "it names an audit";
  } catch (error) {
    if (error instanceof Problem && error.status === 410) return error.message;
    throw error;
  }
}

export async function ownWhatIf() {
  const id = ownWhatIfId();
  const found = id && !last["what-if"] && !isRestored && (await linkedPlan(id));
  if (found && typeof found !== "string") last["what-if"] ??= found;
  isRestored = true;
  return last["what-if"];
}

/** What the next what-if is set against. @param {PlanView} view @returns {Digest} */
export function digestOf({ plan, prices, context }) {
  const types = Object.fromEntries(
    [...Map.groupBy(plan.nodes, (group) => `${group.instanceType} ${group.capacityType}`)].map(([type, groups]) => [type, groups.reduce((sum, { count }) => sum + count, 0)]),
  );
  const pods = plan.demand.pods - unplacedPods(plan);
  return { bill: billOf(plan.totals), nodes: plan.totals.nodes, pods, types, fields: context?.fields ?? {}, region: prices.region, prices: prices.version };
}

/** @param {PlanRequest} request @param {Digest["fields"]} fields The form's. @param {AbortSignal} [signal] */
export async function planWhatIf(request, fields, signal) {
  const before = await ownWhatIf();
  const context = { fields, previous: before && digestOf(before.view), newManifests: before?.request?.manifests !== request.manifests };
  return adopt({ origin: "what-if", view: await post("what-if", { request, context }, signal), request });
}

/** The same object until the plan or the prices change. @param {Status} status @returns {Promise<Planned | undefined>} */
export async function currentPlan(status) {
  const { cluster, plannedAt, region } = status;
  if (cluster) {
    if (plannedAt === null) return undefined;
    const prices = pricesIn(status)?.version;
    if (last.cluster?.view.posted?.at !== plannedAt || readAtPrices !== prices) {
      const view = await get("plan");
      [last.cluster, readAtPrices] = [view ? { origin: "cluster", view } : undefined, prices];
    }
    return last.cluster;
  }
  if (region === null) return undefined;
  const own = await ownWhatIf();
  if (own?.request && own.view.prices.region === region) {
    return haveMoved(own.view.prices, status) ? planWhatIf(own.request, own.view.context?.fields ?? {}) : own;
  }
  if (last.example?.view.prices.region !== region || haveMoved(last.example.view.prices, status)) {
    last.example = { origin: "example", view: await post("what-if", { request: { manifests: await readExample(), region } }) };
  }
  return last.example;
}

/** @param {Plan} plan */
export const unplacedPods = (plan) => plan.unplaced.reduce((sum, pods) => sum + pods.count, 0);

/** @param {Pool} pool */
export const poolKey = ({ instanceType, zone, capacityType }) => JSON.stringify([instanceType, zone, capacityType]);

/** A plan's nodes by pool, dearest first. @param {Plan} plan */
export function poolsOf(plan) {
  /** @type {Map<string, PlannedPool>} */
  const pools = new Map();
  for (const group of plan.nodes) {
    const pool = pools.get(poolKey(group)) ?? { ...group, count: 0, cost: 0, pods: 0 };
    pool.count += group.count;
    pool.cost += group.count * group.hourlyPriceUsd;
    pool.pods += group.count * group.pods.reduce((sum, placed) => sum + placed.count, 0);
    pools.set(poolKey(group), pool);
  }
  return [...pools.values()].sort((a, b) => b.cost - a.cost);
}

/** What is paid an hour: the new nodes, and the unused part of commitments. @param {Totals} totals */
export const billOf = (totals) => totals.hourlyCostUsd + totals.unusedCommitmentUsd;
