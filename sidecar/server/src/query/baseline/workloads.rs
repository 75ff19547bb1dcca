//! Whose doing a change in the bill is.
//!
//! One more replica shifts the shares of every pod on its node, so the whole change goes to the workloads that changed.

use std::collections::BTreeMap;

use spotwright_optimizer::UsdPerHour;
use spotwright_proto::v1;

/// One workload in one plan.
#[derive(Default)]
struct Entry<'a> {
    pods: u32,
    /// `None` where the plan was saved without it.
    demand: Option<&'a v1::WorkloadDemand>,
    cost: f64,
}

/// `total` is the change in the bill. `drift` is the saved nodes' price on this market, over their price when saved.
pub fn changes(
    saved: &v1::PlanResponse,
    now: &v1::PlanResponse,
    drift: f64,
    total: f64,
) -> Vec<v1::WorkloadChange> {
    let mut both = BTreeMap::<&str, [Entry; 2]>::new();
    for (side, plan) in [saved, now].into_iter().enumerate() {
        for (workload, entry) in entries(plan) {
            both.entry(workload).or_default()[side] = entry;
        }
    }
    let (mut changed, mut others) = (Vec::new(), Vec::new());
    for (workload, [before, now]) in both {
        let differs = before.pods != now.pods
            || before.demand.zip(now.demand).is_some_and(|(before, now)| before != now);
        let list = if differs { &mut changed } else { &mut others };
        list.push(v1::WorkloadChange {
            workload: workload.into(),
            earlier_pods: before.pods,
            pods: now.pods,
            hourly_cost_change_usd: now.cost - before.cost * drift,
        });
    }
    if changed.is_empty() {
        /// Dollars a month that no table would show.
        const INVISIBLE: f64 = 0.005;
        others.retain(|change| total != 0.0 && UsdPerHour(size(change)).monthly() > INVISIBLE);
        changed = others;
    } else {
        charge(&mut changed, total);
    }
    changed.sort_by(|a, b| size(b).total_cmp(&size(a)));
    changed
}

fn size(change: &v1::WorkloadChange) -> f64 {
    change.hourly_cost_change_usd.abs()
}

/// Makes the changes add up to `total`. Each takes a part of the difference by the size of its own.
fn charge(changes: &mut [v1::WorkloadChange], total: f64) {
    let rest = total - changes.iter().map(|change| change.hourly_cost_change_usd).sum::<f64>();
    let (sizes, count) = (changes.iter().map(size).sum::<f64>(), changes.len() as f64);
    for change in changes {
        let part = if sizes > 0.0 { size(change) / sizes } else { count.recip() };
        change.hourly_cost_change_usd += rest * part;
    }
}

fn entries(plan: &v1::PlanResponse) -> BTreeMap<&str, Entry<'_>> {
    let on_new =
        plan.workload_costs.iter().map(|own| (&own.workload, own.pods, own.hourly_cost_usd));
    let on_running = plan.on_running_nodes.iter().flat_map(|node| &node.pods);
    let on_running = on_running.map(|own| (&own.workload, own.count, 0.0));
    let unplaced = plan.unplaced.iter().map(|own| (&own.workload, own.count, 0.0));

    let mut entries = BTreeMap::<&str, Entry>::new();
    for (workload, pods, cost) in on_new.chain(on_running).chain(unplaced) {
        let entry = entries.entry(workload).or_default();
        (entry.pods, entry.cost) = (entry.pods.saturating_add(pods), entry.cost + cost);
    }
    for demand in &plan.workloads {
        let entry = entries.entry(&demand.workload).or_default();
        (entry.pods, entry.demand) = (demand.pods, Some(demand));
    }
    entries
}
