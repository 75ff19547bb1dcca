//! How good a plan is, a line for each question.

use spotwright_proto::v1::{PlanResponse, Totals};

use super::figures::{
    NEGLIGIBLE, demand, hourly, marked, monthly, more_or_less, percent, quantity, ratio, trimmed,
};

pub fn facts(plan: &PlanResponse) -> Vec<(&'static str, String)> {
    let totals = plan.totals.unwrap_or_default();
    let mut facts = vec![
        ("Requests", plan.demand.filter(|d| d.pods > 0).as_ref().map(demand)),
        ("Running nodes", on_running_nodes(plan)),
        ("Budget", plan.over_budget.then(|| "exceeded even by this, the cheapest plan".into())),
    ];
    if totals.nodes > 0 {
        facts.extend([
            ("On-demand", on_demand(&totals)),
            ("Cheapest plan", plan.cheapest.map(|cheapest| beside_cheapest(&totals, &cheapest))),
            ("With arm64", plan.with_arm64.map(|arm| with_arm64(&totals, &arm))),
            ("Interruptions", Some(interruptions(plan, &totals))),
            ("Spot supply", totals.measured_cap_share.map(|s| supply(s, plan.unknown_cap))),
            ("Search", Some(search(plan))),
        ]);
    }
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

fn on_running_nodes(plan: &PlanResponse) -> Option<String> {
    let pods = plan.on_running_nodes.iter().flat_map(|node| &node.pods);
    let pods: u64 = pods.map(|pods| u64::from(pods.count)).sum();
    (pods > 0).then(|| format!("have room for {} at no further cost", quantity(pods, "pod")))
}

fn on_demand(totals: &Totals) -> Option<String> {
    let list = totals.on_demand_hourly_cost_usd?;
    let saving = -ratio(totals.hourly_cost_usd, list)?;
    (saving >= NEGLIGIBLE).then(|| {
        format!("{} a month for the same nodes; this saves {}", monthly(list), percent(saving))
    })
}

fn beside_cheapest(ours: &Totals, cheapest: &Totals) -> String {
    let premium = ratio(ours.hourly_cost_usd, cheapest.hourly_cost_usd).unwrap_or(0.0);
    if ours.hourly_cost_usd <= cheapest.hourly_cost_usd * (1.0 + 1e-9) {
        return "this one".into();
    }
    let per_dollar = ratio(ours.work_per_dollar, cheapest.work_per_dollar)
        .filter(|_| ours.gpu_work == 0.0)
        .map(|change| {
            // Without this, the best plan reads as a mistake.
            let caveat = if change <= -NEGLIGIBLE { ", before risk and preferences" } else { "" };
            format!(", {} per dollar{caveat}", more_or_less(change))
        });
    format!(
        "{} an hour; this costs {} for {}{}",
        hourly(cheapest.hourly_cost_usd),
        more_or_less(premium),
        work(ours, cheapest),
        per_dollar.unwrap_or_default()
    )
}

fn with_arm64(ours: &Totals, arm: &Totals) -> String {
    format!(
        "would cost {} for {} (--arch amd64 --arch arm64)",
        more_or_less(ratio(arm.hourly_cost_usd, ours.hourly_cost_usd).unwrap_or(0.0)),
        work(arm, ours)
    )
}

/// Such as "12.0% more work", with GPU work apart.
fn work(of: &Totals, base: &Totals) -> String {
    let cpu = more_or_less(ratio(of.work, base.work).unwrap_or(0.0));
    match ratio(of.gpu_work, base.gpu_work) {
        Some(gpu) => format!("{} GPU work, {cpu} CPU work", more_or_less(gpu)),
        None => format!("{cpu} work"),
    }
}

fn interruptions(plan: &PlanResponse, totals: &Totals) -> String {
    if totals.node_interruptions == 0.0 {
        return "none expected".into();
    }
    let assumed = plan.nodes.iter().any(|node| node.assumed.is_some_and(|assumed| assumed.risk));
    format!(
        "{} of the pods and {} nodes a month are expected",
        marked(percent(totals.pod_interruption_share), assumed),
        marked(trimmed(totals.node_interruptions, 2), assumed)
    )
}

fn supply(measured: f64, unknown_cap: u32) -> String {
    let assumed = format!("up to {} a pool", quantity(unknown_cap, "node"));
    if measured >= 1.0 {
        "every spot node rests on a measured placement score".into()
    } else if measured <= 0.0 {
        format!("no placement score is measured; assumes {assumed}")
    } else {
        format!(
            "{} of spot nodes rest on measured placement scores; the rest assume {assumed}",
            percent(measured)
        )
    }
}

fn search(plan: &PlanResponse) -> String {
    let search = plan.search.clone().unwrap_or_default();
    let best = match plan.objective.as_str() {
        "cost" => "lowest cost",
        "work" => "most work",
        _ => "most work per dollar",
    };
    let proof = if plan.gap <= 0.0 {
        "proven (gap 0%)".into()
    } else {
        // Rounded up, since it is a bound.
        format!("gap at most {}%", trimmed((plan.gap * 1e4).ceil() / 100.0, 2))
    };
    format!(
        "{best}, {proof}; weight {:.2} after {}{}",
        search.weight,
        quantity(search.steps.len() as u64, "step"),
        if search.timed_out { "; timed out" } else { "" }
    )
}
