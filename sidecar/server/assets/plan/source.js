// Which plan the pages are about: the controller's, or else the last what-if, or else the example.

import { get, post, readExample } from "../api.js";

/** @import { NodeGroup, Plan, PlanView, Pool, Status, Totals } from "../replies" */
/** @typedef {{explain?: boolean, whyNot?: string[]}} Asked */
/**
 * @typedef {object} Planned
 * @property {"cluster" | "what-if" | "example"} origin
 * @property {PlanView} view
 * @property {(asked: Asked) => Promise<PlanView>} ask Gives the plan again, with answers. It may be a newer one.
 */
/** @typedef {Omit<NodeGroup, "pods"> & {cost: number, pods: number}} PlannedPool */

/** @type {Partial<Record<Planned["origin"], Planned>>} */
const last = {};

/** @param {"what-if" | "example"} origin @param {object} request A PlanRequest. @param {AbortSignal} [signal] */
export async function planManifests(origin, request, signal) {
  const view = await post("what-if", request, signal);
  return (last[origin] = { origin, view, ask: (/** @type {Asked} */ asked) => post("what-if", { ...request, ...asked }) });
}

/** The same object until the plan changes. @param {Status} status @returns {Promise<Planned | undefined>} */
export async function currentPlan({ cluster, plannedAt, region }) {
  if (!cluster) {
    if (region === null) return undefined;
    const known = [last["what-if"], last.example].find((planned) => planned?.view.plan.market.region === region);
    return known ?? planManifests("example", { manifests: await readExample(), region });
  }
  if (plannedAt === null) return undefined;
  if (last.cluster?.view.posted?.at !== plannedAt) {
    const view = await get("plan");
    last.cluster = view ? { origin: "cluster", view, ask: (asked) => post("plan", asked) } : undefined;
  }
  return last.cluster;
}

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
