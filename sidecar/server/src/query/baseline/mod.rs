//! A saved plan, and the change from it to a new one.
//!
//! The new plan starts from the saved one, so that what differs is the input's doing and not the search's.
//! Prices move between two runs, so the saved nodes are priced again on the new plan's market.

mod commitments;
mod saved;
mod workloads;

use spotwright_optimizer::{Market, Plan, Policy, reprice};
use spotwright_proto::v1;

pub use self::saved::read_saved_plan;
use super::reply::{count, unsigned_zero};
use crate::failure::Failure;

/// Differences below this many dollars an hour come from the order of a sum.
const ROUNDING: f64 = 1e-9;

/// A saved plan whose figures can be computed with.
pub struct Baseline {
    saved: v1::PlanResponse,
    plan: Plan,
}

impl Baseline {
    pub fn new(saved: v1::PlanResponse) -> Result<Self, Failure> {
        let plan = saved::plan(&saved).map_err(|why| Failure::input(format!("baseline: {why}")))?;
        Ok(Self { saved, plan })
    }

    pub fn check_region(&self, market: &Market) -> Result<(), Failure> {
        match &self.saved.market {
            Some(earlier) if !earlier.region.eq_ignore_ascii_case(&market.region) => {
                Err(Failure::input(format!(
                    "baseline: it is for {:?}, and this plan for {}; save one for the same region",
                    earlier.region, market.region
                )))
            }
            _ => Ok(()),
        }
    }

    /// `None` if the saved plan does not say which pods its nodes hold.
    pub fn starting_point(&self) -> Option<&Plan> {
        let nodes = &self.plan.nodes;
        (nodes.is_empty() || nodes.iter().any(|group| !group.pods.is_empty())).then_some(&self.plan)
    }

    pub fn change(
        &self,
        market: &Market,
        policy: &Policy,
        now: &v1::PlanResponse,
        warnings: &mut Vec<String>,
    ) -> v1::Change {
        let (saved, nodes) = (&self.saved, &self.plan.nodes);
        let repriced = reprice(market, policy, nodes);
        if let Some(first) = repriced.gone.first() {
            warnings.push(format!(
                "{} of the baseline's offerings, such as {} in {}, are no longer sold and keep their earlier price",
                repriced.gone.len(),
                first.instance_type,
                first.zone
            ));
        }
        if !saved.unplaced.is_empty() {
            warnings.push("the baseline left pods unplaced, and its cost leaves them out".into());
        }
        if !nodes.is_empty() && self.plan.objective != policy.objective {
            warnings.push(format!(
                "the baseline is for the objective {} and this plan for {}, which can be the cause of any change; save it again",
                self.plan.objective.as_str(),
                policy.objective.as_str()
            ));
        }
        let before = repriced.cost.0 + commitments::unused(market, policy, self, now);
        let change = now.hourly_cost_usd + now.unused_commitment_usd - before;
        let change = if change.abs() > ROUNDING { change } else { 0.0 };

        // A plan that was made afresh may differ from the saved one by both their gaps.
        let gaps = if self.starting_point().is_some() { 0.0 } else { saved.gap + now.gap };
        if change > 0.0 && gaps > 0.0 {
            warnings.push(format!(
                "the baseline lists no pods on its nodes, so a rise within both plans' gaps of {:.1}% does not count; save the whole plan",
                gaps * 100.0
            ));
        }
        let drift = if repriced.earlier_cost.0 > 0.0 {
            repriced.cost.0 / repriced.earlier_cost.0
        } else {
            1.0
        };
        v1::Change {
            earlier: Some(saved.totals.unwrap_or(v1::Totals {
                nodes: count(nodes.iter().map(|group| u64::from(group.count)).sum()),
                hourly_cost_usd: repriced.earlier_cost.0,
                monthly_cost_usd: repriced.earlier_cost.monthly(),
                ..Default::default()
            })),
            earlier_demand: saved.demand,
            repriced_hourly_cost_usd: unsigned_zero(before),
            hourly_cost_change_usd: change,
            counted_hourly_increase_usd: (change - before * gaps).max(0.0),
            workloads: workloads::changes(saved, now, drift, change),
        }
    }
}
