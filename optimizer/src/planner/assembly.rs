//! Writes a packing out as a plan.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spotwright_solver::{Goal, Residual};

use super::packing::{NodeSet, Packing};
use crate::model::{Accelerator, Candidate, Model, STANDARD_LABELS, new_pods, working_cpu};
use crate::{
    Assumed, Bytes, CapacityType, CommitmentUse, Demand, Millicores, NodeGroup, NodePool,
    Objective, Placed, Plan, Pod, Request, Resources, RunningNode, RunningPlacement, Safety,
    Totals, Unplaced, UsdPerHour, Workload, WorkloadCost, label,
};

/// Everything that follows from the packing alone.
pub(crate) fn assemble(model: &Model, packing: &Packing) -> Plan {
    let keys = label_keys(model);
    let cost = |group: &NodeGroup| group.price.0 * f64::from(group.count);
    let nodes = packing.new.iter().map(|set| node_group(model, set, &keys));
    let on_running = |set: &NodeSet| {
        let running = &model.candidates.running[set.candidate - model.candidates.new.len()];
        RunningPlacement { node: running.node.name.clone(), pods: placed(model, set) }
    };
    let mut works = vec![0.0; model.workloads.len()];
    for (set, candidate) in packing.bought(model) {
        for (workload, count, _) in set.shares(model) {
            works[workload] += f64::from(count) * cpu_work(model, workload, candidate);
        }
    }
    let costs = model.workloads.iter().zip(packing.by_workload(model)).zip(works);
    let costs = costs.filter(|((_, (pods, _)), _)| *pods > 0);
    let costs = costs.map(|((pending, (pods, cost)), work)| {
        let (workload, namespace) = (pending.id.into(), pending.pod.namespace.clone());
        WorkloadCost {
            workload,
            namespace,
            pods,
            cost: UsdPerHour(cost),
            work,
            elastic: pending.elastic,
        }
    });
    Plan {
        objective: model.request.policy.objective,
        objective_value: objective_value(model, packing),
        totals: totals(model, packing),
        demand: demand(model.request),
        nodes: nodes.sorted_by(|a, b| cost(b).total_cmp(&cost(a))).collect(),
        on_running_nodes: packing.running.iter().map(on_running).collect(),
        unplaced: unplaced(model, packing),
        workload_costs: costs.collect(),
        unknown_cap: model.relaxations.unknown_cap,
        running_cost: UsdPerHour(model.supply.running_cost),
        commitments: commitment_use(model, packing),
        safety: Safety {
            max_pool_share: model.relaxations.pool_share,
            spread_replicas: model.relaxations.spread_replicas,
            together: model.relaxations.together.iter().cloned().collect(),
            cost: None,
        },
        scales: model.scales,
        ..Plan::default()
    }
}

/// One node with no pods for each new candidate that is bought at the market's price.
pub(crate) fn empty_nodes(model: &Model) -> Vec<NodeGroup> {
    let keys = label_keys(model);
    let empty = |candidate| NodeSet { candidate, nodes: 1, pods: Vec::new(), uncovered: 0.0 };
    let on_market = model.candidates.new.iter().positions(|new| new.commitment.is_none());
    on_market.map(|candidate| node_group(model, &empty(candidate), &keys)).collect()
}

/// That of one pod.
fn cpu_work(model: &Model, workload: usize, candidate: &Candidate) -> f64 {
    let score = model.scoring.cpu_of(model.work[workload], candidate);
    working_cpu(model.workloads[workload].pod).vcpus() * score
}

fn commitment_use(model: &Model, packing: &Packing) -> Vec<CommitmentUse> {
    let policy = &model.request.policy;
    let each = model.supply.commitments.iter().zip(&packing.unused).enumerate();
    let usage = each.map(|(at, (committed, unused))| {
        let covered = packing.bought(model).filter(|(_, new)| new.commitment == Some(at));
        let paid = covered.map(|(set, new)| {
            (new.price - policy.node_cost.0) * f64::from(set.nodes) * (1.0 - set.uncovered)
        });
        CommitmentUse {
            name: policy.commitments[at].name.clone(),
            running: UsdPerHour(committed.running),
            new: UsdPerHour(paid.fold(0.0, |sum, paid| sum + paid)),
            unused: UsdPerHour(unused * committed.unit_price),
        }
    });
    usage.collect()
}

/// The node labels that anything in the request reads, under the names that it reads them by.
fn label_keys<'m>(model: &'m Model) -> BTreeSet<&'m str> {
    let Request { running_nodes, node_pools, policy, .. } = model.request;
    let pods = new_pods(model.request, &model.workloads);
    let mut keys = BTreeSet::from_iter(pods.flat_map(Pod::node_label_keys).chain(STANDARD_LABELS));
    let running = running_nodes.iter().flat_map(RunningNode::residents);
    keys.extend(running.flat_map(|pods| &pods.pod.anti_affinity).map(|term| &*term.topology_key));
    keys.extend(node_pools.iter().flat_map(NodePool::label_keys));
    let overlaid = policy.overlays.iter().flat_map(|overlay| &overlay.requirements);
    keys.extend(overlaid.map(|rule| &*rule.key));
    keys.extend(model.candidates.market.zone_id_label.as_deref());
    keys.remove(label::HOSTNAME);
    keys
}

fn placed(model: &Model, set: &NodeSet) -> Vec<Placed> {
    let id = |workload: usize| model.workloads[workload].id.into();
    set.pods.iter().map(|&(at, count)| Placed { workload: id(at), count }).collect()
}

fn node_group(model: &Model, set: &NodeSet, keys: &BTreeSet<&str>) -> NodeGroup {
    let Model { request, candidates, capacities, scoring, .. } = model;
    let candidate @ Candidate { instance_type, offering, pool, .. } =
        &candidates.new[set.candidate];
    let mut labels = instance_type.labels_in(*pool);
    labels.extend(candidates.templates[candidate.template].labels.clone());
    labels.extend(
        keys.iter().filter_map(|&key| Some((key.into(), candidates.label(candidate, key)?.into()))),
    );
    let daemons = capacities.daemons.iter().filter(|daemon| daemon.candidates[set.candidate]);
    let assumed_cap = candidate.has_assumed_cap().then_some(model.relaxations.unknown_cap);
    NodeGroup {
        instance_type: instance_type.name.clone(),
        zone: offering.zone.clone(),
        capacity_type: offering.capacity_type,
        node_pool: pool.map(|pool| pool.name.clone()),
        commitment: candidate.commitment.map(|at| request.policy.commitments[at].name.clone()),
        uncovered_share: set.uncovered,
        count: set.nodes,
        price: UsdPerHour(set.price(model)),
        allocatable: capacities.allocatable(candidates, candidate),
        labels,
        taints: candidate.taints().to_vec(),
        daemon_sets: daemons.map(|daemon| daemon.workload.id.clone()).collect(),
        pods: placed(model, set),
        cpu_score: scoring.cpu[candidate.type_index].value,
        risk: offering.planned_risk(),
        volatility: offering.volatility,
        cap: assumed_cap.or(offering.cap.filter(|cap| *cap != Residual::UNCAPPED)),
        assumed: Assumed {
            price: offering.price_estimated,
            score: set.pods.iter().any(|(at, _)| scoring.on(model.work[*at], candidate).inferred),
            risk: candidate.is_spot() && (offering.risk.is_none() || offering.risk_estimated),
            cap: assumed_cap.is_some(),
        },
    }
}

pub(super) fn totals(model @ Model { scoring, .. }: &Model, packing: &Packing) -> Totals {
    let mut totals = Totals { on_demand_cost: Some(UsdPerHour(0.0)), ..Totals::default() };
    let [mut pods, mut interrupted, mut gpu_cost, mut spot_nodes, mut measured_nodes] = [0.0; 5];
    for (set, candidate) in packing.bought(model) {
        let (nodes, risk) = (f64::from(set.nodes), candidate.offering.planned_risk());
        totals.nodes += u64::from(set.nodes);
        totals.cost.0 += set.cost(model);
        let listed = totals.on_demand_cost.zip(list_price(model, candidate));
        totals.on_demand_cost = listed.map(|(sum, price)| UsdPerHour(sum.0 + price * nodes));
        totals.node_interruptions += risk * nodes;
        spot_nodes += if candidate.is_spot() { nodes } else { 0.0 };
        measured_nodes +=
            if candidate.is_spot() && !candidate.has_assumed_cap() { nodes } else { 0.0 };
        let gpu = scoring.gpu[candidate.type_index].value;
        for (workload, count, cost) in set.shares(model) {
            let (pod, count) = (model.workloads[workload].pod, f64::from(count));
            pods += count;
            interrupted += count * risk;
            totals.work += count * cpu_work(model, workload, candidate);
            if model.accelerators[workload] == Accelerator::Gpu {
                totals.gpu_work += count * pod.requests.gpus() as f64 * gpu;
                gpu_cost += cost;
            }
        }
    }
    let over = |amount: f64, base: f64| if base > 0.0 { amount / base } else { 0.0 };
    Totals {
        unused_commitment: UsdPerHour(packing.unused_commitment(model)),
        work_per_dollar: over(totals.work, totals.cost.0),
        gpu_work_per_dollar: over(totals.gpu_work, gpu_cost),
        pod_interruption_share: over(interrupted, pods),
        measured_cap_share: (spot_nodes > 0.0).then(|| measured_nodes / spot_nodes),
        ..totals
    }
}

/// The type's on-demand price, in the same zone if it has one there, with the node charge.
///
/// `None` under a NodeOverlay's price, which may not be what is billed, so that no saving is worked out from it.
fn list_price<'a>(model: &Model<'a>, candidate: &Candidate<'a>) -> Option<f64> {
    let policy = &model.request.policy;
    let listed = candidate.instance_type.offerings_of(CapacityType::OnDemand);
    let nearest =
        listed.min_by_key(|offering| (offering.zone != candidate.offering.zone, &offering.zone))?;
    let overlay = policy.pricing_overlay(|key| model.candidates.label(candidate, key));
    overlay.is_none().then_some(nearest.price.0 + policy.node_cost.0)
}

/// Committed nodes were not chosen for their work, so they count only where there are no others.
pub(super) fn objective_value(model: &Model, packing: &Packing) -> f64 {
    let goal = Goal::new(model.request.policy.objective, None);
    if goal.objective == Objective::Cost {
        return packing.cost(model) + packing.unused_commitment(model);
    }
    let first = |with_committed| packing.sums(model, with_committed).into_values().next();
    first(false).or_else(|| first(true)).map_or(0.0, |sum| goal.value(sum))
}

fn demand(Request { workloads, running_nodes, .. }: &Request) -> Demand {
    let sum = |each: fn(&Resources) -> u64| {
        let all = |pods: &Workload| each(&pods.pod.requests).saturating_mul(pods.count.into());
        workloads.iter().map(all).fold(0, u64::saturating_add)
    };
    Demand {
        pods: sum(|_| 1),
        cpu: Millicores(sum(|requests| requests.cpu.0)),
        memory: Bytes(sum(|requests| requests.memory.0)),
        gpus: sum(Resources::gpus),
        running_pods: Workload::total(running_nodes.iter().flat_map(|node| &node.pods)),
    }
}

pub(super) fn unplaced(model: &Model, packing: &Packing) -> Vec<Unplaced> {
    const SHED: &str = "the supply runs out before its topology spread or pod affinity is met";
    let mut by_workload: BTreeMap<usize, (u32, BTreeSet<String>)> = BTreeMap::new();
    let mut add = |workload: usize, pods: u32, reason: &str| {
        if pods > 0 {
            let (count, reasons) = by_workload.entry(workload).or_default();
            *count += pods;
            reasons.insert(reason.into());
        }
    };
    model.refusals.iter().for_each(|refusal| add(refusal.workload, refusal.pods, &refusal.reason));
    packing
        .leftover
        .iter()
        .for_each(|left| add(left.workload, left.pods, &shortage(model, left.class)));
    (0..).zip(&model.workloads).for_each(|(at, all)| add(at, all.requested - all.count, SHED));
    let entries = by_workload.into_iter().map(|(at, (count, reasons))| Unplaced {
        workload: model.workloads[at].id.into(),
        count,
        reason: reasons.iter().join("; "),
    });
    entries.collect()
}

/// The limits that bear on a class which has candidates and yet was not placed.
fn shortage(model: &Model, class: usize) -> String {
    let class = &model.classes[class];
    let new = || model.candidates.new_in(&class.candidates);
    let is_capped = new().any(|candidate| candidate.is_spot() || candidate.offering.cap.is_some());
    let is_limited = new().any(|candidate| {
        candidate.commitment.is_none() && !model.supply.draws(candidate).is_empty()
    });
    let limits = [
        (new().next().is_none(), "the free room of the running nodes that alone can take it"),
        (is_capped, "the caps of the offerings that can take it"),
        (is_limited, "NodePool limits"),
        (model.relaxations.pool_share.is_some(), "--max-pool-share"),
        (class.size.rules.iter().any(|rule| rule.if_interruptible), "--spread-replicas"),
        (!class.quotas.is_empty(), "its topology spread, anti-affinity or max-spot-share"),
    ];
    let limits =
        limits.into_iter().filter(|(bears, _)| *bears).map(|(_, limit)| limit).join(" and ");
    let limits = if limits.is_empty() { "the commitments" } else { &limits };
    format!("no room is left within {limits}")
}
