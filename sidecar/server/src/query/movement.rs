//! Whether the market has moved enough for a watcher to hear of it.

use std::collections::BTreeMap;

use spotwright_optimizer::{Market, Plan, reprice};

use super::Question;
use super::reply::unplaced_pods;

/// Compares `fresh`, the best plan on `market`, with the plan that was last `sent`.
///
/// Changes are measured from the last plan sent, so that a slow drift is reported once it adds up.
pub fn has_moved(market: &Market, question: &Question, sent: &Plan, fresh: &Plan) -> bool {
    let differs = |before: f64, now: f64, noise: f64| {
        (now - before).abs() > before.abs() * (question.min_change + noise)
    };
    let repriced = reprice(market, &question.request.policy, &sent.nodes);
    let gaps = sent.gap + fresh.gap;
    (unplaced_pods(sent), sent.over_budget) != (unplaced_pods(fresh), fresh.over_budget)
        || !repriced.gone.is_empty()
        || exceeds_a_cap(market, sent)
        // A spike matters even when another mix is as good as the old one was.
        || differs(sent.totals.cost.0, repriced.cost.0, 0.0)
        || differs(sent.objective_value, fresh.objective_value, gaps)
        || differs(sent.totals.gpu_work_per_dollar, fresh.totals.gpu_work_per_dollar, gaps)
}

fn exceeds_a_cap(market: &Market, plan: &Plan) -> bool {
    let mut bought = BTreeMap::<_, u64>::new();
    for group in &plan.nodes {
        let offering = (&group.instance_type, &group.zone, group.capacity_type);
        *bought.entry(offering).or_default() += u64::from(group.count);
    }
    bought.into_iter().any(|((name, zone, capacity_type), nodes)| {
        let mut offerings = market.instance_type(name).into_iter().flat_map(|t| &t.offerings);
        let offering = offerings.find(|o| o.zone == *zone && o.capacity_type == capacity_type);
        offering.and_then(|o| o.cap).is_some_and(|cap| nodes > cap.into())
    })
}
