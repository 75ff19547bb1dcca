//! The report of one plan.

use chrono::{DateTime, Utc};
use spotwright_proto::v1::PlanResponse;
use spotwright_server::query::figures::{
    NEGLIGIBLE, bill, hourly, monthly, percent, prices, quantity, unplaced_pods, whole,
};
use spotwright_server::query::summary;

use super::document::{Document, TableOf};
use super::{change, explanation, nodes, sources, warnings};

/// `now` is what the sources' ages count up to.
pub fn plan(plan: &PlanResponse, now: DateTime<Utc>) -> Document {
    let mut document = warnings::document(&plan.warnings, plan.market.as_ref(), now);
    document.title(headline(plan));
    document.facts(summary::facts(plan));
    unplaced(&mut document, plan);
    nodes::planned(&mut document, plan);
    workloads(&mut document, plan);
    extras(&mut document, plan);
    sources::add(&mut document, plan.market.as_ref(), now);
    warnings::assumptions(&mut document, &plan.warnings);
    document
}

/// The sections that flags ask for.
pub(super) fn extras(document: &mut Document, plan: &PlanResponse) {
    nodes::current(document, plan);
    change::add(document, plan);
    explanation::add(document, plan);
}

/// The bill, and what it buys.
pub(super) fn headline(plan: &PlanResponse) -> String {
    let pods = plan.demand.unwrap_or_default().pods;
    let unplaced = unplaced_pods(plan);
    let region = plan.market.as_ref().map_or("", |market| &market.region);
    let all = quantity(pods, "pod");
    let placed = match unplaced {
        0 => all,
        _ => format!("{} of {all}", whole(u64::from(pods).saturating_sub(unplaced))),
    };
    if pods == 0 {
        return match plan.demand.unwrap_or_default().running_pods() {
            0 => "No nodes are needed: the input has no pods".into(),
            1 => "No nodes are needed: the input's one pod is already running".into(),
            many => {
                format!("No nodes are needed: all {} are already running", quantity(many, "pod"))
            }
        };
    }
    let prices = prices(plan.market.as_ref());
    // A bill of nothing would read as good news.
    if unplaced >= u64::from(pods) {
        return format!("No place for {} in {region}, at {prices}", quantity(pods, "pod"));
    }
    let totals = plan.totals.unwrap_or_default();
    let unused = match totals.unused_commitment_usd {
        usd if usd > bill(&totals) * NEGLIGIBLE => {
            format!("; {} of it is for unused commitments", monthly(usd))
        }
        _ => String::new(),
    };
    format!(
        "{} a month ({} an hour) for {placed} on {} in {region}, at {prices}{unused}",
        monthly(bill(&totals)),
        hourly(bill(&totals)),
        quantity(totals.nodes, "new node"),
    )
}

pub(super) fn unplaced(document: &mut Document, plan: &PlanResponse) {
    if !plan.unplaced.is_empty() {
        document.heading("Pods with no place");
    }
    TableOf::first(&plan.unplaced, |rest| format!("{} more workloads", rest.len()))
        .text("Workload", |pods| pods.workload.clone())
        .number("Pods", |pods| whole(pods.count))
        .text("Reason", |pods| pods.reason.clone())
        .add_to(document);
}

struct Share<'a> {
    name: &'a str,
    pods: u64,
    cost: f64,
}

fn workloads(document: &mut Document, plan: &PlanResponse) {
    let mut namespaces = std::collections::BTreeMap::new();
    let mut workloads = Vec::new();
    for share in plan.workload_costs.iter().filter(|share| share.pods > 0) {
        let (pods, cost) = (u64::from(share.pods), share.hourly_cost_usd);
        workloads.push(Share { name: &share.workload, pods, cost });
        let name = share.namespace.as_str();
        let sum = namespaces.entry(name).or_insert(Share { name, pods: 0, cost: 0.0 });
        (sum.pods, sum.cost) = (sum.pods + pods, sum.cost + cost);
    }
    shares(document, "Workload", workloads, plan.hourly_cost_usd);
    shares(document, "Namespace", namespaces.into_values().collect(), plan.hourly_cost_usd);
}

fn shares(document: &mut Document, of: &'static str, mut shares: Vec<Share>, total: f64) {
    // One owner's share is the headline again.
    if shares.len() < 2 {
        return;
    }
    shares.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let rest = |rest: &[Share]| {
        let cost: f64 = rest.iter().map(|share| share.cost).sum();
        format!("{} more with {} of the cost", whole(rest.len() as u64), percent(cost / total))
    };
    TableOf::first(&shares, rest)
        .text(of, |share| share.name.into())
        .number("Pods", |share| whole(share.pods))
        .number("Hourly", |share| hourly(share.cost))
        .number("Monthly", |share| monthly(share.cost))
        .number("Share", |share| percent(share.cost / total))
        .add_to(document);
}
