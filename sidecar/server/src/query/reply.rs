//! A plan as a message.

use std::time::Duration;

use spotwright_optimizer::{Market, NodeGroup, Placed, Plan, Search, Totals, Workload};
use spotwright_proto::v1;

use super::market::summary;

/// Rises only when a field of a saved plan changes its meaning.
pub const FORMAT_VERSION: u32 = 1;
/// Stands for "no limit", so that the field is always there and never below a node's pods.
const UNLIMITED_PODS: u32 = i32::MAX.unsigned_abs();

pub fn plan(market: &Market, plan: &Plan, solve_time: Duration) -> v1::PlanResponse {
    let unplaced = plan.unplaced.iter().map(|pods| v1::Unplaced {
        workload: pods.workload.clone(),
        count: pods.count,
        reason: pods.reason.clone(),
    });
    let workload_costs = plan.workload_costs.iter().map(|share| v1::WorkloadCost {
        workload: share.workload.clone(),
        namespace: share.namespace.clone(),
        pods: share.pods,
        hourly_cost_usd: share.cost.0,
        elastic: share.elastic.map(|reason| reason.as_str().into()),
    });
    let commitments = plan.commitments.iter().map(|commitment| v1::CommitmentUse {
        name: commitment.name.clone(),
        running_usd: unsigned_zero(commitment.running.0),
        new_usd: unsigned_zero(commitment.new.0),
        unused_usd: unsigned_zero(commitment.unused.0),
    });
    let on_running_nodes = plan.on_running_nodes.iter().map(|placement| v1::RunningPlacement {
        node: placement.node.clone(),
        pods: placed(&placement.pods),
    });
    v1::PlanResponse {
        format_version: FORMAT_VERSION,
        hourly_cost_usd: unsigned_zero(plan.totals.cost.0),
        work_per_dollar: plan.totals.work_per_dollar,
        objective: plan.objective.as_str().into(),
        objective_value: unsigned_zero(plan.objective_value),
        gap: plan.gap,
        solve_seconds: solve_time.as_secs_f64(),
        market: Some(summary(market)),
        demand: Some(v1::Demand {
            pods: count(plan.demand.pods),
            cpu_millis: plan.demand.cpu.0,
            memory_bytes: plan.demand.memory.0,
            gpus: count(plan.demand.gpus),
            running_pods: Some(count(plan.demand.running_pods)).filter(|pods| *pods > 0),
        }),
        nodes: plan.nodes.iter().map(node_group).collect(),
        unplaced: unplaced.collect(),
        warnings: plan.warnings.clone(),
        over_budget: plan.over_budget,
        totals: Some(totals(&plan.totals)),
        cheapest: plan.cheapest.as_ref().map(totals),
        with_arm64: plan.with_arm64.as_ref().map(totals),
        workload_costs: workload_costs.collect(),
        on_running_nodes: on_running_nodes.collect(),
        unknown_cap: plan.unknown_cap,
        search: Some(search(&plan.search)),
        unused_commitment_usd: unsigned_zero(plan.totals.unused_commitment.0),
        commitments: commitments.collect(),
        safety: Some(v1::Safety {
            max_pool_share: plan.safety.max_pool_share,
            spread_replicas: plan.safety.spread_replicas,
            together: plan.safety.together.clone(),
            hourly_cost_usd: plan.safety.cost.map(|cost| unsigned_zero(cost.0)),
        }),
        ..Default::default()
    }
}

pub fn workload_demand(workload: &Workload) -> v1::WorkloadDemand {
    let requests = &workload.pod.requests;
    v1::WorkloadDemand {
        workload: workload.id.clone(),
        pods: workload.count,
        cpu_millis: requests.cpu.0,
        memory_bytes: requests.memory.0,
        ephemeral_storage_bytes: requests.ephemeral_storage.0,
        extended: requests.extended.clone(),
    }
}

pub fn totals(totals: &Totals) -> v1::Totals {
    v1::Totals {
        nodes: count(totals.nodes),
        hourly_cost_usd: unsigned_zero(totals.cost.0),
        monthly_cost_usd: unsigned_zero(totals.cost.monthly()),
        on_demand_hourly_cost_usd: totals.on_demand_cost.map(|cost| unsigned_zero(cost.0)),
        work: unsigned_zero(totals.work),
        work_per_dollar: totals.work_per_dollar,
        gpu_work: unsigned_zero(totals.gpu_work),
        gpu_work_per_dollar: totals.gpu_work_per_dollar,
        pod_interruption_share: totals.pod_interruption_share,
        node_interruptions: unsigned_zero(totals.node_interruptions),
        measured_cap_share: totals.measured_cap_share,
        unused_commitment_usd: unsigned_zero(totals.unused_commitment.0),
    }
}

/// Counts are 32 bits wide so that JSON prints them as numbers.
pub fn count(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

pub fn unplaced_pods(plan: &Plan) -> u32 {
    count(plan.unplaced.iter().map(|pods| u64::from(pods.count)).sum())
}

/// The sum of no floats is -0.0, which would print with its sign.
pub fn unsigned_zero(sum: f64) -> f64 {
    sum + 0.0
}

fn node_group(group: &NodeGroup) -> v1::NodeGroup {
    v1::NodeGroup {
        instance_type: group.instance_type.clone(),
        zone: group.zone.0.clone(),
        capacity_type: group.capacity_type.as_str().into(),
        count: group.count,
        hourly_price_usd: group.price.0,
        allocatable: Some(allocatable(&group.allocatable)),
        pods: placed(&group.pods),
        node_pool: group.node_pool.clone(),
        commitment: group.commitment.clone(),
        uncovered_share: group.uncovered_share,
        daemon_sets: group.daemon_sets.clone(),
        cpu_score: group.cpu_score,
        risk: group.risk,
        volatility: group.volatility,
        cap: group.cap,
        assumed: Some(v1::Assumed {
            price: group.assumed.price,
            score: group.assumed.score,
            risk: group.assumed.risk,
            cap: group.assumed.cap,
        }),
    }
}

fn placed(pods: &[Placed]) -> Vec<v1::Placed> {
    pods.iter().map(|p| v1::Placed { workload: p.workload.clone(), count: p.count }).collect()
}

fn search(search: &Search) -> v1::Search {
    let steps = search.steps.iter().map(|step| v1::Step {
        phase: step.phase.as_str().into(),
        weight: step.weight,
        hourly_cost_usd: step.cost.0,
        work: step.work,
        relaxed: step.relaxed,
    });
    v1::Search { weight: search.weight, steps: steps.collect(), timed_out: search.stopped }
}

pub(super) fn allocatable(of: &spotwright_optimizer::Resources) -> v1::Allocatable {
    v1::Allocatable {
        cpu_millis: of.cpu.0,
        memory_bytes: of.memory.0,
        pods: of.pods.unwrap_or(UNLIMITED_PODS),
        gpus: count(of.gpus()),
        ephemeral_storage_bytes: of.ephemeral_storage.0,
    }
}
