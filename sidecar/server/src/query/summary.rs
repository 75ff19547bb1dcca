//! How good a plan is, a line for each question.

use itertools::Itertools;
use spotwright_files::wording::first_of;
use spotwright_optimizer::Elasticity;
use spotwright_proto::v1::{CommitmentUse, PlanResponse, Safety, Totals};

use super::figures::{
    NEGLIGIBLE, bill, demand, hourly, marked, monthly, more_or_less, percent, quantity, ratio,
    trimmed,
};

pub fn facts(plan: &PlanResponse) -> Vec<(&'static str, String)> {
    let totals = plan.totals.unwrap_or_default();
    let mut facts = vec![
        ("Requests", plan.demand.filter(|d| d.pods > 0).as_ref().map(demand)),
        ("Running nodes", on_running_nodes(plan)),
        ("Budget", plan.over_budget.then(|| "exceeded even by this, the cheapest plan".into())),
    ];
    facts.extend(plan.commitments.iter().map(|own| ("Commitment", Some(commitment(own)))));
    if totals.nodes > 0 {
        facts.extend([
            ("On-demand", on_demand(&totals)),
            ("Cheapest plan", plan.cheapest.map(|least| beside_cheapest(plan, &totals, &least))),
        ]);
        facts.extend(speed(plan).into_iter().map(|line| ("Pays for speed", Some(line))));
        facts.extend([
            ("Safety rules", plan.safety.as_ref().and_then(safety)),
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

fn commitment(CommitmentUse { name, running_usd, new_usd, unused_usd }: &CommitmentUse) -> String {
    let size = running_usd + new_usd + unused_usd;
    let uses =
        [(running_usd, "running"), (new_usd, "new")].into_iter().filter(|(usd, _)| **usd > 0.0);
    let uses = uses.map(|(usd, nodes)| format!("{} covers {nodes} nodes", hourly(*usd)));
    let unused = if *unused_usd > size * NEGLIGIBLE {
        format!("{} ({}) is unused", hourly(*unused_usd), percent(unused_usd / size))
    } else {
        "none is unused".into()
    };
    format!("{name}, {} an hour: {}", hourly(size), uses.chain([unused]).join(", "))
}

/// A line for each reason why the objective `auto` pays for speed, with the dearest workloads first.
fn speed(plan: &PlanResponse) -> Vec<String> {
    const REASONS: [(Elasticity, &str); 5] = [
        (Elasticity::CpuAutoscaler, "scaled on CPU by an HPA"),
        (Elasticity::PredictiveScaler, "scaled by a PredictiveScaler"),
        (Elasticity::Job, "run as a Job"),
        (Elasticity::Preference, "with a preference for hardware"),
        (Elasticity::Given, "given as a number of pods"),
    ];
    const NAMES: usize = 3;
    if plan.objective != "auto" {
        return Vec::new();
    }
    let mut shares: Vec<_> = plan.workload_costs.iter().collect();
    shares.sort_by(|a, b| b.hourly_cost_usd.total_cmp(&a.hourly_cost_usd));
    let line = |(reason, words): (Elasticity, &str)| {
        let own = shares.iter().filter(|own| own.elastic.as_deref() == Some(reason.as_str()));
        let names = first_of(own.filter_map(|own| own.workload.split('#').next()).unique(), NAMES);
        (!names.is_empty()).then(|| format!("{words}: {names}"))
    };
    let mut lines: Vec<_> = REASONS.into_iter().filter_map(line).collect();
    if !has_elastic_pods(plan) {
        lines.push("no workload, since none is scaled on CPU, is a Job or has a preference".into());
    }
    lines
}

fn has_elastic_pods(plan: &PlanResponse) -> bool {
    plan.workload_costs.iter().any(|share| share.elastic.is_some())
}

fn safety(safety: &Safety) -> Option<String> {
    let share = safety.max_pool_share;
    let share = share.map(|share| format!("at most {} of the pods in a spot pool", percent(share)));
    let apart = safety.spread_replicas.then(|| match safety.together.len() as u64 {
        0 => "no spot node with every replica".into(),
        some => format!("no spot node with every replica, but for {}", quantity(some, "workload")),
    });
    let rules = share.into_iter().chain(apart).join(", ");
    let cost = match safety.hourly_cost_usd {
        Some(usd) if usd > 0.0 => format!("; they cost ~{} a month", monthly(usd)),
        Some(_) => "; they cost nothing".into(),
        None => String::new(),
    };
    (!rules.is_empty()).then(|| rules + &cost)
}

fn on_demand(totals: &Totals) -> Option<String> {
    let list = totals.on_demand_hourly_cost_usd?;
    let saving = -ratio(bill(totals), list)?;
    (saving >= NEGLIGIBLE).then(|| {
        format!("{} a month for the same nodes; this saves {}", monthly(list), percent(saving))
    })
}

fn beside_cheapest(plan: &PlanResponse, ours: &Totals, cheapest: &Totals) -> String {
    if bill(ours) <= bill(cheapest) * (1.0 + 1e-9) {
        return "this one".into();
    }
    let premium = more_or_less(ratio(bill(ours), bill(cheapest)).unwrap_or(0.0));
    let both = format!("{} an hour; this costs {premium}", hourly(bill(cheapest)));
    if plan.objective == "auto" && !has_elastic_pods(plan) {
        let [ours, theirs] = [ours, cheapest].map(|own| percent(own.pod_interruption_share));
        return format!("{both}, and has {ours} of the pods interrupted against {theirs}");
    }
    let per_dollar = ratio(ours.work_per_dollar, cheapest.work_per_dollar)
        .filter(|_| ours.gpu_work == 0.0)
        .map(|change| {
            // Without this, the best plan reads as a mistake.
            let caveat = if change <= -NEGLIGIBLE { ", before risk and preferences" } else { "" };
            format!(", {} per dollar{caveat}", more_or_less(change))
        });
    format!("{both} for {}{}", work(ours, cheapest), per_dollar.unwrap_or_default())
}

fn with_arm64(ours: &Totals, arm: &Totals) -> String {
    format!(
        "would cost {} for {} (--arch amd64 --arch arm64)",
        more_or_less(ratio(bill(arm), bill(ours)).unwrap_or(0.0)),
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
        "auto" if !has_elastic_pods(plan) => "lowest bill after risk",
        "auto" if plan.workload_costs.iter().any(|share| share.elastic.is_none()) => {
            "most work per dollar for elastic pods and lowest bill for the rest"
        }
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
    format!("{best}, {proof}{}", if search.timed_out { "; timed out" } else { "" })
}
