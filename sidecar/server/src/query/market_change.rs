//! Whether a change of the market is worth a new plan to a watcher.

use itertools::Itertools;
use spotwright_core::{Catalog, OfferingKey};
use spotwright_optimizer::{Market, NodeGroup, Objective, Plan, reprice};

use super::Question;
use super::merit::merit;
use super::reply::unplaced_pods;

/// Compares `fresh`, the best plan on `market`, with the plan that was last `sent`.
///
/// Changes are measured from the last plan sent, so that a slow drift is reported once it adds up.
pub fn is_significant(market: &Market, question: &Question, sent: &Plan, fresh: &Plan) -> bool {
    let differs = |before: f64, now: f64, noise: f64| {
        (now - before).abs() > before.abs() * (question.min_change + noise)
    };
    let repriced = reprice(market, &question.request.policy, &sent.nodes);
    let gaps = sent.gap + fresh.gap;
    let is_better_or_worse = if fresh.objective == Objective::Auto {
        let [before, now] = [sent, fresh].map(|plan| merit(&question.request, plan, sent));
        differs(before, now, gaps)
    } else {
        differs(sent.objective_value, fresh.objective_value, gaps)
            || differs(sent.totals.gpu_work_per_dollar, fresh.totals.gpu_work_per_dollar, gaps)
    };
    (unplaced_pods(sent), sent.over_budget) != (unplaced_pods(fresh), fresh.over_budget)
        || !repriced.gone.is_empty()
        || exceeds_a_cap(market, sent)
        // A spike matters even when another mix is as good as the old one was.
        || differs(sent.totals.bill().0, repriced.cost.0 + sent.totals.unused_commitment.0, 0.0)
        || is_better_or_worse
}

fn exceeds_a_cap(market: &Market, plan: &Plan) -> bool {
    let bought = plan.nodes.iter().map(|group| {
        let NodeGroup { instance_type, zone, capacity_type, count, .. } = group.clone();
        (OfferingKey { instance_type, zone, capacity_type }, u64::from(count))
    });
    let catalog = Catalog::new(market);
    let cap = |key| catalog.offering(&key).and_then(|offering| offering.cap);
    let mut bought = bought.into_grouping_map().sum().into_iter();
    bought.any(|(key, nodes)| cap(key).is_some_and(|cap| nodes > cap.into()))
}
