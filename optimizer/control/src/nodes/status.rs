//! What a SpotPolicy's status and gauges say.

use spotwright_core::CapacityType;
use spotwright_core::cluster::StateNode;

use super::breaches::{self, Breach};
use super::learning::OfferingHealth;
use super::provisioning::steering::intolerant_daemon_sets;
use super::spend::kept;
use super::{ReconcileContext, ResolvedPolicy, Spend, karpenter_check, offering_health};
use crate::{Blocker, Condition};

/// Keeps the status small enough to read.
const MOST_LEARNED: usize = 20;

pub struct PolicyStatus {
    pub conditions: Vec<Condition>,
    pub breaches: Vec<Breach>,
    /// The capacity type of each of its nodes, where that is known.
    pub nodes: Vec<Option<CapacityType>>,
    /// Dollars an hour.
    pub cost: f64,
    /// What interruptions and failed launches have changed for the next plan.
    pub learned: Vec<String>,
}

impl PolicyStatus {
    /// The errors are why a gate or an admission was last refused, and why the last hold could not be written.
    pub fn of(
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
        [steering_error, hold_error]: [Option<&str>; 2],
    ) -> Self {
        let nodes: Vec<_> = kept(resolved, fleet).collect();
        let spend = Spend::of(resolved, fleet, context.catalog);
        let mut breaches = breaches::of_budgets(resolved, &spend);
        let listed = |reason, lines: Vec<String>| {
            (!lines.is_empty()).then(|| Blocker::new(reason, lines.join(". ")))
        };
        let intolerant = intolerant_daemon_sets(context.cluster, &nodes);
        let holding = match resolved.settings.hold {
            true => hold_error.map(|error| Blocker::new("Refused", error)),
            false => Some(Blocker::new("Disabled", "provisioning.hold is false")),
        };
        let steering = if !resolved.settings.steering {
            Some(Blocker::new("Disabled", "provisioning.steering is false"))
        } else if holding.is_some() {
            Some(Blocker::new("NoHold", "see the condition Holding"))
        } else if let Some(error) = steering_error {
            Some(Blocker::new("Refused", error))
        } else {
            (!intolerant.is_empty()).then(|| {
            let message = format!(
                "these do not tolerate the taint spotwright.io/reserved, so they start a moment late, and nodes with start-up taints or GPUs are not steered: {}",
                intolerant.join(", ")
            );
            Blocker::new("DaemonSetsIntolerant", message)
        })
        };
        let contested = karpenter_check::contested(resolved, context.cluster);
        let over_budget = breaches.iter().map(|breach| breach.message.clone()).collect();
        let conditions = vec![
            Condition::new("Ready", "Planning", None),
            Condition::new("Provisioning", "Provisioning", resolved.blocker.clone()),
            Condition::new(
                "Uncontested",
                "NoConflictFound",
                listed("KarpenterSettings", contested),
            ),
            Condition::new("Modelled", "AllNodePools", resolved.unmodelled.clone()),
            Condition::new("Holding", "Holding", holding),
            Condition::new("Steering", "Reserving", steering),
            Condition::new("WithinBudget", "WithinBudget", listed("OverBudget", over_budget)),
        ];
        breaches.extend(breaches::of_annotations(resolved, fleet, context.catalog));
        let nodes = nodes.iter().map(|node| Some(node.offering.as_ref()?.capacity_type)).collect();
        let learned = learned(&offering_health(context, resolved, fleet), spend.unpriced);
        Self { conditions, breaches, nodes, cost: spend.total, learned }
    }
}

/// Figures go in steps, so that fading does not rewrite the status every second.
fn learned(health: &OfferingHealth, unpriced: usize) -> Vec<String> {
    let storm = health.spot_share.map(|share| {
        let percent = (share * 10.0).floor() * 10.0;
        format!("interruptions hit most pools, so about {percent}% of new pods may go to spot")
    });
    let closed = health
        .closed
        .iter()
        .map(|closure| format!("{closure} is set aside, since launches there keep failing"));
    let set_aside =
        health.set_aside.iter().map(|(key, why)| format!("{key} is set aside after {why}"));
    let risks = health.risks.iter().filter(|(key, _)| !health.set_aside.contains_key(key));
    let risks =
        risks.map(|(key, risk)| format!("{key} has a monthly risk of {:.0}%", risk * 100.0));
    let unpriced = (unpriced > 0)
        .then(|| format!("{unpriced} nodes have no price in the market, and count as free"));
    storm
        .into_iter()
        .chain(unpriced)
        .chain(closed)
        .chain(set_aside)
        .chain(risks)
        .take(MOST_LEARNED)
        .collect()
}
