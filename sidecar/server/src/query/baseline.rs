//! A saved plan, and the change from it to a new one.
//!
//! Prices move between two runs, so the saved nodes are priced again on the new plan's market.
//! Either plan may also lie up to its gap from its optimum, so that much of a rise does not count.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use spotwright_k8s::manifests::Text;
use spotwright_optimizer::{
    CapacityType, Market, NodeGroup, Plan, Policy, UsdPerHour, ZoneId, reprice,
};
use spotwright_proto::v1;

use super::reply::{FORMAT_VERSION, count, unsigned_zero};
use crate::failure::Failure;

/// Differences below this many dollars an hour come from the order of a sum.
const ROUNDING: f64 = 1e-9;
/// Gaps beyond this could hide a rise that a reader would want to know of.
const WIDE_GAPS: f64 = 0.1;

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

/// A saved plan whose figures can be computed with.
pub struct Baseline {
    saved: v1::PlanResponse,
    nodes: Vec<NodeGroup>,
}

impl Baseline {
    pub fn new(saved: v1::PlanResponse) -> Result<Self, Failure> {
        let refuse = |problem: String| Failure::input(format!("baseline: {problem}"));
        if saved.format_version > FORMAT_VERSION {
            return Err(refuse(format!(
                "formatVersion is {}, and this release reads up to {FORMAT_VERSION}; upgrade Spotwright",
                saved.format_version
            )));
        }
        if !(saved.gap.is_finite() && saved.gap >= 0.0) {
            return Err(refuse(format!("gap: {} is not a share from 0 up", saved.gap)));
        }
        if saved.nodes.is_empty() && saved.hourly_cost_usd != 0.0 {
            let problem = "it has a cost but no nodes to price again; save the whole plan";
            return Err(refuse(problem.into()));
        }
        let nodes = saved.nodes.iter().enumerate().map(|(index, group)| {
            node_group(group).map_err(|problem| refuse(format!("nodes[{index}].{problem}")))
        });
        Ok(Self { nodes: nodes.collect::<Result<_, _>>()?, saved })
    }

    pub fn change(
        &self,
        market: &Market,
        policy: &Policy,
        plan: &Plan,
        warnings: &mut Vec<String>,
    ) -> Result<v1::Change, Failure> {
        if let Some(earlier) = &self.saved.market
            && !earlier.region.eq_ignore_ascii_case(&market.region)
        {
            return Err(Failure::input(format!(
                "baseline: it is for {:?}, and this plan for {}; save one for the same region",
                earlier.region, market.region
            )));
        }
        let repriced = reprice(market, policy, &self.nodes);
        if let Some(first) = repriced.gone.first() {
            warnings.push(format!(
                "{} of the baseline's offerings, such as {} in {}, are no longer sold and keep their earlier price",
                repriced.gone.len(),
                first.instance_type,
                first.zone
            ));
        }
        if !self.saved.unplaced.is_empty() {
            warnings.push("the baseline left pods unplaced, and its cost leaves them out".into());
        }
        let (before, now) = (repriced.cost.0, plan.totals.cost.0);
        let change = Some(now - before).filter(|change| change.abs() > ROUNDING).unwrap_or(0.0);
        let gaps = self.saved.gap + plan.gap;
        if change > 0.0 && gaps > WIDE_GAPS {
            warnings.push(format!(
                "the cost rose, but the two plans' gaps add up to {:.0}%, and --fail-on-increase cannot see a rise smaller than that",
                gaps * 100.0
            ));
        }
        let drift =
            if repriced.earlier_cost.0 > 0.0 { before / repriced.earlier_cost.0 } else { 1.0 };
        Ok(v1::Change {
            earlier: Some(self.saved.totals.unwrap_or(v1::Totals {
                nodes: count(self.nodes.iter().map(|group| u64::from(group.count)).sum()),
                hourly_cost_usd: repriced.earlier_cost.0,
                monthly_cost_usd: repriced.earlier_cost.monthly(),
                ..Default::default()
            })),
            earlier_demand: self.saved.demand,
            repriced_hourly_cost_usd: unsigned_zero(before),
            hourly_cost_change_usd: change,
            counted_hourly_increase_usd: (change - before * gaps).max(0.0),
            workloads: self.workload_changes(plan, drift),
        })
    }

    /// `drift` is the saved nodes' price on this market, over their price when saved.
    fn workload_changes(&self, plan: &Plan, drift: f64) -> Vec<v1::WorkloadChange> {
        /// Half a cent a month, which no table would show.
        const VISIBLE: f64 = 0.005 / 730.0;
        let mut changes = BTreeMap::<&str, v1::WorkloadChange>::new();
        for earlier in &self.saved.workload_costs {
            let change = changes.entry(&earlier.workload).or_default();
            change.earlier_pods = earlier.pods;
            change.hourly_cost_change_usd -= earlier.hourly_cost_usd * drift;
        }
        for now in &plan.workload_costs {
            let change = changes.entry(&now.workload).or_default();
            change.pods = now.pods;
            change.hourly_cost_change_usd += now.cost.0;
        }
        let size = |change: &v1::WorkloadChange| change.hourly_cost_change_usd.abs();
        let mut changes: Vec<_> = changes
            .into_iter()
            .map(|(workload, change)| v1::WorkloadChange { workload: workload.into(), ..change })
            .filter(|change| change.pods != change.earlier_pods || size(change) > VISIBLE)
            .collect();
        // Packing again shifts every share a little; the workloads that were scaled are the news.
        let scaled = |change: &v1::WorkloadChange| change.pods != change.earlier_pods;
        changes.sort_by(|a, b| scaled(b).cmp(&scaled(a)).then(size(b).total_cmp(&size(a))));
        changes
    }
}

fn node_group(saved: &v1::NodeGroup) -> Result<NodeGroup, String> {
    /// Far above any machine's price, and low enough that no sum overflows.
    const MAX_PRICE: f64 = 1e9;
    if !(saved.hourly_price_usd > 0.0 && saved.hourly_price_usd < MAX_PRICE) {
        return Err(format!("hourlyPriceUsd: {:?} is not a price", saved.hourly_price_usd));
    }
    let mut group = NodeGroup::default();
    group.capacity_type = match saved.capacity_type.as_str() {
        "spot" => CapacityType::Spot,
        "on-demand" => CapacityType::OnDemand,
        other => return Err(format!("capacityType: {other:?} is not spot or on-demand")),
    };
    group.instance_type = saved.instance_type.clone();
    group.zone = ZoneId(saved.zone.clone());
    group.commitment = saved.commitment.clone();
    group.count = saved.count;
    group.price = UsdPerHour(saved.hourly_price_usd);
    Ok(group)
}
