//! The report of a comparison.

use chrono::{DateTime, Utc};
use spotwright_proto::v1::{CompareResponse, PlanResponse, RegionRank, Strategy, Totals};
use spotwright_server::query::figures::{
    against, bill, demand, hourly, main_work, monthly, more_or_less, percent, prices, quantity,
    ratio, unplaced_pods, whole,
};
use spotwright_server::query::own_plan;

use super::document::{Document, TableOf};
use super::{plan, sources, warnings};

/// `now` is what the sources' ages count up to.
pub fn compare(reply: &CompareResponse, now: DateTime<Utc>) -> Document {
    let mut document = warnings::document(&reply.warnings, reply.market.as_ref(), now);
    let market = reply.market.as_ref();
    let Some(own) = own_plan(reply) else { return document };
    document.title(plan::headline(own));
    if own.demand.unwrap_or_default().pods == 0 {
        return document;
    }
    let requests = ("Requests", demand(&reply.demand.unwrap_or_default()));
    let karpenter = beside_karpenter(reply, own).map(|text| ("Karpenter", text));
    document.facts(karpenter.into_iter().chain([requests]));
    plan::unplaced(&mut document, own);
    regions(&mut document, &reply.regions);
    strategies(&mut document, reply);
    plan::extras(&mut document, own);
    sources::add(&mut document, market, now);
    warnings::assumptions(&mut document, &reply.warnings);
    document
}

/// Whether two bills can be set side by side. A mix for fewer pods would look cheap, and a cost may be in doubt.
fn is_comparable(strategy: &Strategy, own: Option<&PlanResponse>) -> bool {
    u64::from(strategy.unplaced_pods) == own.map_or(0, unplaced_pods) && !strategy.uncertain
}

/// The one rival that the reader is likely to run today.
fn beside_karpenter(reply: &CompareResponse, own: &PlanResponse) -> Option<String> {
    let model = reply.strategies.iter().find(|strategy| strategy.name == "karpenter-model")?;
    let (ours, theirs) = (totals(Some(own)), totals(model.plan.as_ref()));
    let cost = ratio(bill(&ours), bill(&theirs)).filter(|_| is_comparable(model, Some(own)))?;
    Some(format!(
        "{} a month, by a model of it; this plan costs {} and does {} work",
        monthly(bill(&theirs)),
        more_or_less(cost),
        more_or_less(ratio(main_work(&ours), main_work(&theirs))?)
    ))
}

fn totals(plan: Option<&PlanResponse>) -> Totals {
    plan.and_then(|plan| plan.totals).unwrap_or_default()
}

fn regions(document: &mut Document, regions: &[RegionRank]) {
    let Some(best) = regions.first() else { return };
    document.heading("Regions, best first, against the best");
    let base = totals(best.plan.as_ref());
    let of = |region: &RegionRank| totals(region.plan.as_ref());
    // Under `auto`, the scale of a value that covers fixed pods is its market's own.
    let comparable = best.plan.as_ref().filter(|plan| {
        plan.objective != "auto" || plan.workload_costs.iter().all(|own| own.elastic.is_some())
    });
    TableOf::all(regions)
        .text("Region", |region| region.region.clone())
        .number("Monthly", |region| monthly(bill(&of(region))))
        .number("Hourly", |region| hourly(bill(&of(region))))
        .number("Nodes", |region| whole(of(region).nodes))
        .number("Work/$", |region| against(region.work_per_dollar, base.work_per_dollar))
        .number("GPU work/$", |r| against(of(r).gpu_work_per_dollar, base.gpu_work_per_dollar))
        .number("Interrupted", |region| percent(of(region).pod_interruption_share))
        .number("Objective", |region| objective(region.objective_value, comparable))
        .text("Market", |r| prices(r.plan.as_ref().and_then(|p| p.market.as_ref())))
        .text("Note", |region| faults(region.unplaced_pods, region.plan.as_ref()).join("; "))
        .add_to(document);
}

fn strategies(document: &mut Document, reply: &CompareResponse) {
    let base = totals(own_plan(reply));
    let of = |strategy: &Strategy| totals(strategy.plan.as_ref());
    let alike = |strategy: &Strategy| is_comparable(strategy, own_plan(reply));
    let relative = |strategy: &Strategy, figure: fn(&Totals) -> f64| {
        if alike(strategy) { against(figure(&of(strategy)), figure(&base)) } else { String::new() }
    };
    document.heading(match own_plan(reply).map(|plan| plan.objective.as_str()) {
        Some("auto") => {
            "Strategies, against spotwright (the objective is work per dollar after risk, with speed counted for elastic pods only)"
        }
        Some("work-per-dollar") => {
            "Strategies, against spotwright (the objective is work per dollar after risk and preferences)"
        }
        Some("work") => "Strategies, against spotwright (the objective is work after risk and preferences)",
        _ => "Strategies, against spotwright",
    });
    TableOf::all(&reply.strategies)
        .text("Strategy", |strategy| strategy.name.clone())
        .number("Monthly", |strategy| monthly(bill(&of(strategy))))
        .number("Hourly", |strategy| hourly(bill(&of(strategy))))
        .number("Nodes", |strategy| whole(of(strategy).nodes))
        .number("Cost", |strategy| relative(strategy, bill))
        .number("Work", |strategy| relative(strategy, |totals| totals.work))
        .number("Work/$", |strategy| relative(strategy, |totals| totals.work_per_dollar))
        .number("GPU work/$", |strategy| relative(strategy, |totals| totals.gpu_work_per_dollar))
        .number("Interrupted", |strategy| percent(strategy.pod_interruption_share))
        .number("Objective", |s| objective(s.objective_value, own_plan(reply).filter(|_| alike(s))))
        .text("Note", |strategy| {
            let mut notes = faults(strategy.unplaced_pods, strategy.plan.as_ref());
            notes.extend((!strategy.within_caps).then(|| "exceeds caps".into()));
            notes.extend(strategy.uncertain.then(|| "too uncertain to compare".into()));
            notes.join("; ")
        })
        .add_to(document);
    document.facts(reply.strategies.iter().map(|strategy| {
        let warnings = strategy.plan.iter().flat_map(|plan| &plan.warnings);
        let caveats = warnings.filter(|warning| !reply.warnings.contains(warning));
        let parts: Vec<_> = [&strategy.description].into_iter().chain(caveats).cloned().collect();
        (strategy.name.clone(), parts.join("; "))
    }));
}

/// Empty when the objective is cost, which has a column of its own.
fn objective(value: f64, base: Option<&PlanResponse>) -> String {
    let base = base.filter(|plan| plan.objective != "cost");
    base.map(|plan| against(value, plan.objective_value)).unwrap_or_default()
}

fn faults(unplaced: u32, plan: Option<&PlanResponse>) -> Vec<String> {
    let unplaced = (unplaced > 0).then(|| format!("{} unplaced", quantity(unplaced, "pod")));
    let over_budget = plan.is_some_and(|plan| plan.over_budget).then(|| "over budget".into());
    unplaced.into_iter().chain(over_budget).collect()
}
