//! A saved plan, read and checked.

use std::path::Path;

use serde_json::Value;
use spotwright_k8s::manifests::Text;
use spotwright_optimizer::{
    CapacityType, MAX_PODS, NodeGroup, Objective, Placed, Plan, RunningPlacement, UsdPerHour,
    ZoneId,
};
use spotwright_proto::v1;

use crate::failure::Failure;
use crate::query::reply::FORMAT_VERSION;

/// Far above any machine's price, and low enough that no sum overflows.
const MAX_PRICE: f64 = 1e9;

/// Reads what `plan -o json` or a gRPC client saved. Fields that this release lacks are passed over.
pub fn read_saved_plan(path: &Path) -> Result<v1::PlanResponse, Failure> {
    let Text { name, text } = Text::read(path)?;
    let refuse = |problem: String| {
        Failure::input(format!("{name}: {problem}; save a baseline with `spotwright plan -o json`"))
    };
    let value: Value =
        serde_json::from_str(&text).map_err(|error| refuse(format!("this is no JSON: {error}")))?;
    let marks = ["formatVersion", "format_version", "hourlyCostUsd"];
    if marks.iter().all(|field| value.get(field).is_none()) {
        return Err(refuse("this is no plan".into()));
    }
    serde_json::from_str(&text).map_err(|error| refuse(format!("this is no plan: {error}")))
}

/// As much of the plan as is needed to start from it and to price it again.
pub fn plan(saved: &v1::PlanResponse) -> Result<Plan, String> {
    if saved.format_version > FORMAT_VERSION {
        return Err(format!(
            "formatVersion is {}, and this release reads up to {FORMAT_VERSION}; upgrade Spotwright",
            saved.format_version
        ));
    }
    if !(saved.gap.is_finite() && saved.gap >= 0.0) {
        return Err(format!("gap: {} is not a share from 0 up", saved.gap));
    }
    if saved.nodes.is_empty() && saved.hourly_cost_usd != 0.0 {
        return Err("it has a cost but no nodes to price again; save the whole plan".into());
    }
    let nodes: u64 = saved.nodes.iter().map(|group| u64::from(group.count)).sum();
    if nodes > MAX_PODS {
        return Err(format!("nodes: there are {nodes}, over the limit of {MAX_PODS}"));
    }
    let amounts = saved.commitments.iter().flat_map(|own| [own.new_usd, own.unused_usd]);
    let mut amounts = amounts.chain(saved.workload_costs.iter().map(|own| own.hourly_cost_usd));
    if let Some(amount) = amounts.find(|amount| !(-MAX_PRICE..MAX_PRICE).contains(amount)) {
        return Err(format!("{amount:?} is not a cost of a commitment or a workload"));
    }

    let mut plan = Plan::default();
    let objectives = [Objective::WorkPerDollar, Objective::Cost, Objective::Work];
    let objective = objectives.into_iter().find(|own| own.as_str() == saved.objective);
    (plan.objective, plan.gap) = (objective.unwrap_or_default(), saved.gap);
    for (index, group) in saved.nodes.iter().enumerate() {
        plan.nodes.push(node_group(group).map_err(|problem| format!("nodes[{index}].{problem}"))?);
    }
    for saved in &saved.on_running_nodes {
        let mut placement = RunningPlacement::default();
        (placement.node, placement.pods) = (saved.node.clone(), placed(&saved.pods));
        plan.on_running_nodes.push(placement);
    }
    Ok(plan)
}

fn node_group(saved: &v1::NodeGroup) -> Result<NodeGroup, String> {
    if !(saved.hourly_price_usd > 0.0 && saved.hourly_price_usd < MAX_PRICE) {
        return Err(format!("hourlyPriceUsd: {:?} is not a price", saved.hourly_price_usd));
    }
    if !(0.0..=1.0).contains(&saved.uncovered_share) {
        let share = saved.uncovered_share;
        return Err(format!("uncoveredShare: {share:?} is not a share from 0 to 1"));
    }
    let mut group = NodeGroup::default();
    group.capacity_type = match saved.capacity_type.as_str() {
        "spot" => CapacityType::Spot,
        "on-demand" => CapacityType::OnDemand,
        other => return Err(format!("capacityType: {other:?} is not spot or on-demand")),
    };
    group.instance_type = saved.instance_type.clone();
    group.zone = ZoneId(saved.zone.clone());
    group.node_pool = saved.node_pool.clone();
    group.commitment = saved.commitment.clone();
    group.uncovered_share = saved.uncovered_share;
    group.count = saved.count;
    group.price = UsdPerHour(saved.hourly_price_usd);
    group.pods = placed(&saved.pods);
    Ok(group)
}

fn placed(saved: &[v1::Placed]) -> Vec<Placed> {
    let read = |saved: &v1::Placed| {
        let mut placed = Placed::default();
        (placed.workload, placed.count) = (saved.workload.clone(), saved.count);
        placed
    };
    saved.iter().map(read).collect()
}
