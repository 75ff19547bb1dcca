//! A decision in the words of the status.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use spotwright_control::nodes::provisioning::{Decision, Outcome};
use spotwright_control::nodes::{Gain, rounded};
use spotwright_core::time::Time;
use spotwright_k8s::conditions::stamp;
use spotwright_k8s::crds::spot_policy::{LastPlan, PlannedNodes};

/// Keeps the status small enough to read, whatever the plan.
const MOST_GROUPS: usize = 50;
const MOST_WARNINGS: usize = 10;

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
    let noun = if pods == 1 { "pod" } else { "pods" };
    let purchase = format!("{mix} at ${cost:.4} an hour for {pods} {noun}");
    let (mut outcome, claimed) = (<&str>::from(decision.outcome), decision.claims.len());
    let mut summary = match decision.outcome {
        Outcome::Rebalanced => "Began a wave".into(),
        Outcome::LaunchedAhead => format!("Claimed {purchase}"),
        _ if nodes.is_empty() => {
            let first = plan.unplaced.first()?;
            outcome = "Unplaceable";
            format!("No offering suits {}: {}", first.workload, first.reason)
        }
        Outcome::Observed => format!("Would claim {purchase}"),
        Outcome::Claimed if decision.room_for().is_empty() => format!("Claimed {purchase}"),
        Outcome::Claimed => format!("Claimed {purchase}, of which some now run on dearer nodes"),
        Outcome::OverBudget => format!("Left to Karpenter, since even {purchase} is over budget"),
        Outcome::RateLimited => format!(
            "The launch rate allowed {claimed} of {purchase}; the rest is left to Karpenter"
        ),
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
