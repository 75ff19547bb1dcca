//! A plan against its baseline.

use spotwright_proto::v1::{Change, PlanResponse};
use spotwright_server::query::figures::{
    bill, demand, hourly, monthly, percent, quantity, signed, whole,
};

use super::document::{Document, TableOf};

pub fn add(document: &mut Document, plan: &PlanResponse) {
    let Some(change) = &plan.change else { return };
    let (before, usd) = (change.repriced_hourly_cost_usd, change.hourly_cost_change_usd);
    document.heading(if usd == 0.0 {
        "Against the baseline: no change in cost".into()
    } else {
        let share = (before > 0.0).then(|| format!(" ({})", signed(percent(usd / before))));
        let (hour, month) = (signed(hourly(usd)), signed(monthly(usd)));
        format!(
            "Against the baseline: {hour} an hour, {month} a month{}",
            share.unwrap_or_default()
        )
    });

    let earlier = change.earlier.unwrap_or_default();
    let (nodes, saved) = (quantity(earlier.nodes, "node"), hourly(bill(&earlier)));
    let cost = format!("{nodes}, {} an hour on this market ({saved} when saved)", hourly(before));
    let mut facts = vec![("Baseline", cost)];
    facts.extend(change.earlier_demand.map(|earlier| ("Its requests", demand(&earlier))));
    if usd > change.counted_hourly_increase_usd {
        facts.push(("Beyond both gaps", rise(change)));
    }
    document.facts(facts);

    TableOf::first(&change.workloads, |rest| format!("{} more workloads", rest.len()))
        .text("Workload", |w| w.workload.clone())
        .number("Pods before", |w| whole(w.earlier_pods))
        .number("Pods now", |w| whole(w.pods))
        .number("Monthly change", |w| signed(monthly(w.hourly_cost_change_usd)))
        .add_to(document);
}

/// The rise that counts, as a share of the baseline where that costs anything.
pub fn rise(change: &Change) -> String {
    let (before, usd) = (change.repriced_hourly_cost_usd, change.counted_hourly_increase_usd);
    if before > 0.0 { percent(usd / before) } else { format!("{} an hour", hourly(usd)) }
}
