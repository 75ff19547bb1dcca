//! Writes a layout out as a plan.

use std::collections::{BTreeMap, BTreeSet};

use spotwright_solver::{Goal, Stock};

use super::draft::{Group, Layout};
use crate::model::{Candidate, Concessions, Facet, Model, Part, STANDARD, working_cpu};
use crate::{
    Assumed, CapacityType, Demand, NodeGroup, Objective, Placed, Plan, Pod, RunningPlacement,
    Totals, Unplaced, UsdPerHour, WorkloadCost,
};

/// Everything that follows from the layout alone.
pub(crate) fn assemble(model: &Model, concessions: &Concessions, layout: &Layout) -> Plan {
    let pods = model
        .members
        .iter()
        .map(|member| member.pod)
        .chain(model.rooms.daemons.iter().map(|daemon| &daemon.workload.pod));
    let running =
        model.candidates.running.iter().flat_map(|node| node.pods.iter().chain(&node.daemons));
    let shunning = running
        .flat_map(|workload| &workload.pod.anti_affinity)
        .map(|term| term.topology_key.as_str());
    let pools =
        model.request.node_pools.iter().flat_map(|pool| {
            pool.labels.keys().chain(pool.requirements.iter().map(|rule| &rule.key))
        });
    let overlays = model.request.policy.overlays.iter().flat_map(|overlay| &overlay.requirements);
    let named = pods
        .flat_map(Pod::node_label_keys)
        .chain(shunning)
        .chain(overlays.map(|rule| rule.key.as_str()))
        .chain(pools.chain(&model.candidates.market.zone_id_label).map(String::as_str));
    let keys: BTreeSet<&str> = named.chain(STANDARD).collect();

    let mut nodes: Vec<NodeGroup> =
        layout.new.iter().map(|group| node_group(model, concessions, group, &keys)).collect();
    nodes.sort_by(|a, b| {
        (b.price.0 * f64::from(b.count)).total_cmp(&(a.price.0 * f64::from(a.count)))
    });
    let on_running = |group: &Group| RunningPlacement {
        node: model.candidates.running[group.candidate - model.candidates.new.len()].name.clone(),
        pods: placed(model, group),
    };
    Plan {
        totals: totals(model, layout),
        objective: model.request.policy.objective,
        objective_value: objective_value(model, layout),
        demand: demand(model),
        nodes,
        on_running_nodes: layout.running.iter().map(on_running).collect(),
        unplaced: unplaced(model, layout),
        workload_costs: workload_costs(model, layout),
        unknown_cap: concessions.unknown_cap,
        ..Plan::default()
    }
}

fn placed(model: &Model, group: &Group) -> Vec<Placed> {
    group
        .pods
        .iter()
        .map(|&(member, count)| Placed {
            workload: model.members[member].workload.id.clone(),
            count,
        })
        .collect()
}

fn node_group(
    model: &Model,
    concessions: &Concessions,
    group: &Group,
    keys: &BTreeSet<&str>,
) -> NodeGroup {
    let (candidates, candidate) = (&model.candidates, &model.candidates.new[group.candidate]);
    let (instance_type, template, offering) =
        (candidates.type_of(candidate), candidates.template_of(candidate), candidate.offering);
    let mut labels = instance_type.labels_in(template.pool);
    labels.extend(template.labels.clone());
    let facets = keys
        .iter()
        .map(|key| (*key, Facet::of(key, candidates.market)))
        .filter(|(_, facet)| *facet != Facet::Hostname);
    labels.extend(facets.filter_map(|(key, facet)| {
        Some((key.into(), candidates.new_label(candidate, facet, key)?.into()))
    }));
    let cap_assumed = candidate.is_spot() && offering.cap.is_none();
    NodeGroup {
        instance_type: instance_type.name.clone(),
        zone: offering.zone.clone(),
        capacity_type: offering.capacity_type,
        node_pool: template.pool.map(|pool| pool.name.clone()),
        commitment: candidate
            .commitment
            .map(|index| model.request.policy.commitments[index as usize].name.clone()),
        count: group.nodes,
        price: UsdPerHour(candidate.price),
        allocatable: model.rooms.allocatable(candidates, candidate),
        labels,
        taints: template.taints().to_vec(),
        daemon_sets: model
            .rooms
            .daemons
            .iter()
            .filter(|daemon| daemon.candidates[group.candidate])
            .map(|daemon| daemon.workload.id.clone())
            .collect(),
        pods: placed(model, group),
        cpu_score: model.scoring.cpu[candidate.kind as usize].value,
        risk: offering.planned_risk(),
        volatility: offering.volatility,
        cap: if cap_assumed {
            Some(concessions.unknown_cap)
        } else {
            offering.cap.filter(|cap| *cap != Stock::UNCAPPED)
        },
        assumed: Assumed {
            price: offering.price_estimated,
            score: group
                .pods
                .iter()
                .any(|(member, _)| model.scoring.on(model.work[*member], candidate.kind).inferred),
            risk: candidate.is_spot() && (offering.risk.is_none() || offering.risk_estimated),
            cap: cap_assumed,
        },
    }
}

pub(crate) fn totals(model: &Model, layout: &Layout) -> Totals {
    let gpu_scores = model.parts.contains(&Part::Gpu).then(|| model.scoring.gpu());
    let mut totals = Totals { on_demand_cost: Some(UsdPerHour(0.0)), ..Totals::default() };
    let (mut pods, mut interrupted, mut gpu_cost, mut spot_nodes, mut measured_nodes) =
        (0.0, 0.0, 0.0, 0.0, 0.0);
    for group in &layout.new {
        let (candidate, nodes) = (&model.candidates.new[group.candidate], f64::from(group.nodes));
        let risk = candidate.offering.planned_risk();
        totals.nodes += u64::from(group.nodes);
        totals.cost.0 += candidate.price * nodes;
        totals.on_demand_cost = totals
            .on_demand_cost
            .zip(list_price(model, candidate))
            .map(|(sum, price)| UsdPerHour(sum.0 + price * nodes));
        totals.node_interruptions += risk * nodes;
        spot_nodes += if candidate.is_spot() { nodes } else { 0.0 };
        measured_nodes +=
            if candidate.is_spot() && candidate.offering.cap.is_some() { nodes } else { 0.0 };
        for (&(member, each), (_, cost)) in group.pods.iter().zip(group.costs(model)) {
            let (pod, count) = (model.members[member].pod, f64::from(each) * nodes);
            pods += count;
            interrupted += count * risk;
            totals.work +=
                count * working_cpu(pod).vcpus() * model.scoring.cpu[candidate.kind as usize].value;
            if let Some(scores) = gpu_scores.as_ref().filter(|_| model.parts[member] == Part::Gpu) {
                totals.gpu_work +=
                    count * pod.requests.gpus() as f64 * scores[candidate.kind as usize].value;
                gpu_cost += cost;
            }
        }
    }
    let over = |amount: f64, base: f64| if base > 0.0 { amount / base } else { 0.0 };
    Totals {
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
fn list_price(model: &Model, candidate: &Candidate) -> Option<f64> {
    if model.request.policy.pricing_overlay(|key| model.candidates.label(candidate, key)).is_some()
    {
        return None;
    }
    let on_demand = model
        .candidates
        .type_of(candidate)
        .offerings
        .iter()
        .filter(|offering| offering.capacity_type == CapacityType::OnDemand);
    let nearest = on_demand
        .min_by_key(|offering| (offering.zone != candidate.offering.zone, &offering.zone))?;
    Some(nearest.price.0 + model.request.policy.node_cost.0)
}

/// Committed nodes were not chosen for their work, so they count only where there are no others.
pub(crate) fn objective_value(model: &Model, layout: &Layout) -> f64 {
    let goal = Goal { objective: model.request.policy.objective, budget: None };
    let all = layout.yields(model, |_| true);
    if goal.objective == Objective::Cost {
        return layout
            .new
            .iter()
            .map(|group| model.candidates.new[group.candidate].price * f64::from(group.nodes))
            .sum();
    }
    let chosen = layout.yields(model, |candidate| candidate.commitment.is_none());
    chosen.values().chain(all.values()).next().map_or(0.0, |sum| goal.value(*sum))
}

fn demand(model: &Model) -> Demand {
    let mut demand = Demand::default();
    for workload in &model.request.workloads {
        let (count, requests) = (u64::from(workload.count), &workload.pod.requests);
        demand.pods += count;
        for (sum, each) in [
            (&mut demand.cpu.0, requests.cpu.0),
            (&mut demand.memory.0, requests.memory.0),
            (&mut demand.gpus, requests.gpus()),
        ] {
            *sum = sum.saturating_add(each.saturating_mul(count));
        }
    }
    let running = model.request.running_nodes.iter().flat_map(|node| &node.pods);
    demand.running_pods = running.map(|workload| u64::from(workload.count)).sum();
    demand
}

fn unplaced(model: &Model, layout: &Layout) -> Vec<Unplaced> {
    let refused =
        model.refusals.iter().map(|refusal| (refusal.member, refusal.pods, refusal.reason.clone()));
    let leftover =
        layout.leftover.iter().map(|&(class, member, pods)| (member, pods, shortage(model, class)));
    let shed = model.members.iter().enumerate().map(|(index, member)| {
        (
            index,
            member.workload.count - member.count,
            "the supply runs out before its topology spread or pod affinity is met".into(),
        )
    });
    let mut by_member: BTreeMap<usize, (u32, BTreeSet<String>)> = BTreeMap::new();
    for (member, pods, reason) in
        refused.chain(leftover).chain(shed).filter(|(_, pods, _)| *pods > 0)
    {
        let (count, reasons) = by_member.entry(member).or_default();
        *count += pods;
        reasons.insert(reason);
    }
    let entry = |(member, (count, reasons)): (usize, (u32, BTreeSet<String>))| Unplaced {
        workload: model.members[member].workload.id.clone(),
        count,
        reason: Vec::from_iter(reasons).join("; "),
    };
    by_member.into_iter().map(entry).collect()
}

/// The limits that bear on a class which has candidates and yet was not placed.
fn shortage(model: &Model, class: usize) -> String {
    let traits = &model.classes[class].traits;
    let new =
        || traits.candidates.ones().filter_map(|candidate| model.candidates.new.get(candidate));
    let limits = [
        (new().next().is_none(), "the free room of the running nodes that alone can take it"),
        (
            new().any(|candidate| candidate.is_spot() || candidate.offering.cap.is_some()),
            "the caps of the offerings that can take it",
        ),
        (
            new().any(|candidate| {
                candidate.commitment.is_none()
                    && !model.supply.draws(&model.candidates, candidate).is_empty()
            }),
            "NodePool limits",
        ),
        (model.request.policy.max_pool_share < 1.0, "--max-pool-share"),
        (!traits.quotas.is_empty(), "its topology spread, anti-affinity or max-spot-share"),
    ];
    let limits: Vec<&str> =
        limits.into_iter().filter(|(bears, _)| *bears).map(|(_, limit)| limit).collect();
    format!(
        "no room is left within {}",
        if limits.is_empty() { "the commitments".into() } else { limits.join(" and ") }
    )
}

fn workload_costs(model: &Model, layout: &Layout) -> Vec<WorkloadCost> {
    let mut pods = vec![0; model.members.len()];
    for group in &layout.new {
        group.pods.iter().for_each(|&(member, each)| pods[member] += each * group.nodes);
    }
    let entries =
        model.members.iter().zip(pods).zip(layout.costs(model)).filter(|((_, pods), _)| *pods > 0);
    let entry = |((member, pods), cost): ((&crate::model::Member, u32), f64)| WorkloadCost {
        workload: member.workload.id.clone(),
        namespace: member.pod.namespace.clone(),
        pods,
        cost: UsdPerHour(cost),
    };
    entries.map(entry).collect()
}
