//! A decision in the words of the status.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use spotwright_board::stamp;
use spotwright_optimizer::{Comparison, Objective, Plan, Strategy, plan_with};

use crate::planner::after;
use crate::provisioning::{Decision, Outcome};
use crate::spot_policy::{LastPlan, PlannedNodes};
use crate::time::Time;

/// Keeps the status small enough to read, whatever the plan.
const MOST_GROUPS: usize = 50;
const MOST_WARNINGS: usize = 10;
/// The comparison is made after the claims are out, but the next round waits for it.
const MODEL_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    Some((value * scale).round() / scale).filter(|value| value.is_finite()).unwrap_or(0.0)
}

/// A plan against what it stands in for: the model of Karpenter's choice, or the nodes that it replaces.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Gain {
    /// Dollars an hour by which the bill is lower. It is negative where speed is paid for.
    pub saving: f64,
    /// The ratio of the two, unless the plan has no new nodes.
    pub work_per_dollar: Option<f64>,
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match rounded(self.saving, 4) {
            saving if saving > 0.0 => write!(f, "saves ${saving:.4} an hour")?,
            saving if saving < 0.0 => write!(f, "costs ${:.4} an hour more", -saving)?,
            _ => f.write_str("costs the same")?,
        }
        self.percent().map_or(Ok(()), |percent| write!(f, ", with {percent:+}% work per dollar"))
    }
}

impl Gain {
    fn percent(self) -> Option<f64> {
        self.work_per_dollar.map(|ratio| rounded((ratio - 1.0) * 100.0, 1))
    }
}

/// The plan against the optimizer's model of Karpenter, for the same pods. `None` where the model's cost is in doubt.
///
/// Work is counted as the objective counts it, so a plan that pays for lower risk or a preference gets the credit.
pub(crate) fn gain_over_karpenter(decision: &Decision) -> Option<Gain> {
    let Decision { market, assignment, .. } = decision;
    if assignment.plan.nodes.is_empty() || decision.outcome == Outcome::OverBudget {
        return None;
    }
    let stop = after(MODEL_TIMEOUT);
    let model = plan_with(market, &assignment.request, Strategy::KarpenterModel, &stop);
    let model = model.ok().filter(Comparison::is_reliable)?.plan;
    let (ours, theirs) = (&assignment.plan.totals, &model.totals);
    let gain = if model.objective == Objective::WorkPerDollar {
        assignment.plan.objective_value / model.objective_value
    } else if ours.gpu_work > 0.0 {
        ours.gpu_work_per_dollar / theirs.gpu_work_per_dollar
    } else {
        ours.work_per_dollar / theirs.work_per_dollar
    };
    let unplaced = |plan: &Plan| plan.unplaced.iter().map(|pods| pods.count).sum::<u32>();
    (gain.is_finite() && unplaced(&model) == unplaced(&assignment.plan))
        .then_some(Gain { saving: theirs.cost.0 - ours.cost.0, work_per_dollar: Some(gain) })
}

/// The Event's reason and the status. `None` when the pods all fit on nodes that exist.
///
/// `grounds` completes the summary.
pub(crate) fn describe(
    decision: &Decision,
    gain: Option<Gain>,
    grounds: Option<String>,
    now: Time,
) -> Option<(&'static str, LastPlan)> {
    let plan = &decision.assignment.plan;
    let mut groups = BTreeMap::new();
    for group in &plan.nodes {
        let key = (&group.instance_type, &group.zone, group.capacity_type);
        groups.entry(key).or_insert((0, group.price.0)).0 += group.count;
    }
    let mut nodes: Vec<_> = (groups.into_iter())
        .map(|((instance_type, zone, capacity_type), (count, price))| PlannedNodes {
            instance_type: instance_type.clone(),
            zone: zone.0.clone(),
            capacity_type: capacity_type.as_str().into(),
            count,
            hourly_price_usd: rounded(price, 6),
        })
        .collect();
    nodes.sort_by_key(|nodes| Reverse(nodes.count));

    let mut mix: Vec<_> = nodes
        .iter()
        .map(|n| format!("{} {} {} in {}", n.count, n.capacity_type, n.instance_type, n.zone))
        .collect();
    if mix.len() > 4 {
        mix.splice(3.., ["others".into()]);
    }
    let mix = if mix.is_empty() { "no node".into() } else { mix.join(", ") };
    let (pods, cost) = (plan.demand.pods, plan.totals.cost.0);
    let purchase = format!(
        "{mix} at ${cost:.4} an hour for {pods} {}",
        if pods == 1 { "pod" } else { "pods" }
    );
    let (outcome, mut summary) = match decision.outcome {
        Outcome::Rebalanced => ("Rebalanced", format!("Claimed {purchase}")),
        Outcome::LaunchedAhead => ("LaunchedAhead", format!("Claimed {purchase}")),
        _ if nodes.is_empty() => {
            let first = plan.unplaced.first()?;
            ("Unplaceable", format!("No offering suits {}: {}", first.workload, first.reason))
        }
        Outcome::Observed => ("Observed", format!("Would claim {purchase}")),
        Outcome::Claimed => ("Claimed", format!("Claimed {purchase}")),
        Outcome::OverBudget => {
            ("OverBudget", format!("Left to Karpenter, since even {purchase} is over budget"))
        }
        Outcome::RateLimited => {
            let claimed = decision.claims.len();
            (
                "RateLimited",
                format!(
                    "The launch rate allowed {claimed} of {purchase}; the rest is left to Karpenter"
                ),
            )
        }
    };
    let modelled = |gain| format!("against a model of Karpenter's choice it {gain}");
    if let Some(grounds) = grounds.or(gain.map(modelled)) {
        summary = format!("{summary}: {grounds}");
    }

    let unplaced = plan
        .unplaced
        .iter()
        .map(|u| format!("{} of {} unplaced: {}", u.count, u.workload, u.reason));
    nodes.truncate(MOST_GROUPS);
    let last_plan = LastPlan {
        time: stamp(now),
        outcome: outcome.into(),
        summary,
        pods: u32::try_from(pods).unwrap_or(u32::MAX),
        nodes,
        hourly_cost_usd: rounded(cost, 6),
        work_per_dollar: rounded(plan.totals.work_per_dollar, 1),
        hourly_saving_usd: gain.map(|gain| rounded(gain.saving, 6)),
        gain_percent: gain.and_then(Gain::percent),
        gap: rounded(plan.gap, 6),
        warnings: unplaced.chain(plan.warnings.iter().cloned()).take(MOST_WARNINGS).collect(),
    };
    Some((outcome, last_plan))
}
