//! `--why-not` and `--explain`.

use std::collections::BTreeMap;

use spotwright_files::wording::first_of;
use spotwright_proto::v1::{Constraint, Explanation, FrontierPoint, PlanResponse, Variant, WhyNot};
use spotwright_server::query::figures::{
    against, bill, hourly, main_work, monthly, more_or_less, percent, quantity, signed, whole,
};

use super::document::{Document, TableOf};

pub fn add(document: &mut Document, plan: &PlanResponse) {
    for answer in &plan.why_not {
        why_not(document, answer);
    }
    if let Some(explanation) = &plan.explanation {
        constraints(document, explanation);
        frontier(document, &explanation.frontier);
    }
}

fn why_not(document: &mut Document, answer: &WhyNot) {
    document.heading(format!("Why not {}", answer.instance_type));
    let mut excluded = BTreeMap::<&str, Vec<&str>>::new();
    for workload in &answer.workloads {
        if let Some(rule) = &workload.excluded_by {
            excluded.entry(rule).or_default().push(&workload.workload);
        }
    }
    let allowed = answer.workloads.iter().filter(|w| w.excluded_by.is_none()).count();
    let workloads = quantity(answer.workloads.len() as u64, "workload");
    let mut facts = vec![("Allowed for", format!("{allowed} of {workloads}"))];
    if answer.nodes_in_plan > 0 {
        facts.push(("In the plan", quantity(answer.nodes_in_plan, "node")));
    }
    facts.extend(answer.forced.as_ref().map(|forced| ("Forcing it", effect(forced))));
    document.facts(facts);

    let excluded: Vec<_> = excluded.into_iter().collect();
    TableOf::first(&excluded, |rest| format!("{} more rules", rest.len()))
        .text("Ruled out for", |(_, workloads)| first_of(workloads, 1))
        .text("Rule that it fails", |(rule, _)| (*rule).into())
        .add_to(document);
}

fn effect(variant: &Variant) -> String {
    if variant.placed_change != 0 {
        return placement(variant);
    }
    format!(
        "{} an hour, {} work, {} work per dollar{}",
        signed(hourly(variant.hourly_cost_change_usd)),
        more_or_less(variant.work_change),
        more_or_less(variant.work_per_dollar_change),
        match (variant.over_budget, variant.within_gaps) {
            (true, _) => "; over budget",
            (_, true) => "; as good, within the gap",
            _ => "",
        }
    )
}

fn placement(variant: &Variant) -> String {
    let pods = quantity(variant.placed_change.unsigned_abs(), "more pod");
    match variant.placed_change {
        0 => String::new(),
        1.. => format!("places {pods}"),
        _ => format!("leaves {pods} with no place"),
    }
}

fn constraints(document: &mut Document, explanation: &Explanation) {
    document.heading("What each constraint costs (lifted one at a time; the prices do not add up)");
    let lifted = |constraint: &Constraint| constraint.lifted.unwrap_or_default();
    let if_same_pods = |constraint: &Constraint, figure: fn(Variant) -> String| {
        Some(lifted(constraint)).filter(|v| v.placed_change == 0).map(figure).unwrap_or_default()
    };
    TableOf::first(&explanation.binding, |rest| format!("{} cheaper ones", rest.len()))
        .text("Constraint", |constraint| constraint.name.clone())
        .number("Hourly price", |c| if_same_pods(c, |v| hourly(v.hourly_worth_usd)))
        .number("Cost without it", |c| signed(hourly(lifted(c).hourly_cost_change_usd)))
        .number("Work without it", |c| if_same_pods(c, |v| signed(percent(v.work_change))))
        .text("Lifting it", |constraint| placement(&lifted(constraint)))
        .add_to(document);
    let lists = [("Costs nothing", &explanation.slack), ("No time for", &explanation.unexamined)];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let none = explanation.binding.is_empty().then(|| ("Binding", "none found".into()));
    document.facts(none.into_iter().chain(lists.map(|(label, names)| (label, first_of(names, 8)))));
}

fn frontier(document: &mut Document, points: &[FrontierPoint]) {
    let totals = |point: &FrontierPoint| point.totals.unwrap_or_default();
    let Some(base) = points.first().map(totals) else { return };
    document.heading("The most work at each cost, against the cheapest plan");
    TableOf::all(points)
        .number("Hourly", |point| hourly(bill(&totals(point))))
        .number("Monthly", |point| monthly(bill(&totals(point))))
        .number("Nodes", |point| whole(totals(point).nodes))
        .number("Cost", |point| against(bill(&totals(point)), bill(&base)))
        .number("Work", |point| against(main_work(&totals(point)), main_work(&base)))
        .number("Interrupted", |point| percent(totals(point).pod_interruption_share))
        .text("", |point| if point.chosen { "this plan" } else { "" }.into())
        .add_to(document);
}
