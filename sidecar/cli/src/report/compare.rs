//! The report of a comparison.

use chrono::{DateTime, Utc};
use spotwright_proto::v1::{CompareResponse, PlanResponse, RegionRank, Strategy, Totals};
use spotwright_server::query::figures::{
    against, bill, demand, hourly, monthly, percent, prices, quantity, unplaced_pods, whole,
};
use spotwright_server::query::own_plan;

use super::document::{Document, TableOf};
use super::{plan, sources};

/// `now` is what the sources' ages count up to.
pub fn compare(reply: &CompareResponse, now: DateTime<Utc>) -> Document {
    let mut document = Document { warnings: reply.warnings.clone(), ..Document::default() };
    let market = reply.market.as_ref();
    if let Some(own) = own_plan(reply).filter(|own| own.demand.unwrap_or_default().pods == 0) {
        document.title(plan::headline(own));
        return document;
    }
    document.title(format!(
        "{} in {} ({})",
        demand(&reply.demand.unwrap_or_default()),
        market.map_or("", |market| &market.region),
        prices(market)
    ));
    regions(&mut document, &reply.regions);
    strategies(&mut document, reply);
    if let Some(own) = own_plan(reply) {
        plan::unplaced(&mut document, own);
        plan::extras(&mut document, own);
    }
    sources::add(&mut document, market, now);
    document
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
        .number("Nodes", |region| whole(of(region).nodes))
        .number("Hourly", |region| hourly(bill(&of(region))))
        .number("Monthly", |region| monthly(bill(&of(region))))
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
    let own_unplaced = own_plan(reply).map_or(0, unplaced_pods);
    let of = |strategy: &Strategy| totals(strategy.plan.as_ref());
    // A mix for other pods would look cheap, so it gets no relative figures. Nor does a cost that is in doubt.
    let alike = |strategy: &Strategy| {
        u64::from(strategy.unplaced_pods) == own_unplaced && !strategy.uncertain
    };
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
        .number("Nodes", |strategy| whole(of(strategy).nodes))
        .number("Hourly", |strategy| hourly(bill(&of(strategy))))
        .number("Monthly", |strategy| monthly(bill(&of(strategy))))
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
