//! Tables of nodes.

use std::collections::BTreeMap;

use itertools::Itertools;
use spotwright_proto::v1::{FleetGroup, NodeGroup, PlanResponse};
use spotwright_server::query::figures::{
    amount, hourly, hourly_and_monthly, marked, monthly, more_or_less, percent, quantity, ratio,
    whole,
};

use super::document::{Document, TableOf};

/// The nodes of one offering, whatever pods each holds.
struct Row<'a> {
    node: &'a NodeGroup,
    count: u64,
    pods: u64,
    score_assumed: bool,
}

impl Row<'_> {
    fn cost(&self) -> f64 {
        self.node.hourly_price_usd * self.count as f64
    }
}

pub fn planned(document: &mut Document, plan: &PlanResponse) {
    let rows = rows(&plan.nodes);
    let rest = |rest: &[Row]| {
        format!(
            "{} in {} more offerings for {} a month",
            quantity(rest.iter().map(|row| row.count).sum::<u64>(), "node"),
            rest.len(),
            monthly(rest.iter().map(Row::cost).sum())
        )
    };
    if !rows.is_empty() {
        document.heading("Nodes to buy (risk is that of an interruption in a month)");
    }
    let assumed = |row: &Row| row.node.assumed.unwrap_or_default();
    let spot =
        |row: &Row, text: String| if row.node.capacity_type == "spot" { text } else { "".into() };
    TableOf::first(&rows, rest)
        .number("Nodes", |row| whole(row.count))
        .text("Type", |row| row.node.instance_type.clone())
        .text("Zone", |row| row.node.zone.clone())
        .text("Capacity", |row| row.node.capacity_type.clone())
        .text("NodePool", |row| row.node.node_pool.clone().unwrap_or_default())
        .text("Commitment", |row| commitment(row.node))
        .number("Pods", |row| whole(row.pods))
        .number("Hourly each", |row| marked(hourly(row.node.hourly_price_usd), assumed(row).price))
        .number("Monthly", |row| marked(monthly(row.cost()), assumed(row).price))
        .number("CPU score", |row| marked(amount(row.node.cpu_score), row.score_assumed))
        .number("Risk", |row| spot(row, marked(percent(row.node.risk), assumed(row).risk)))
        .number("Volatility", |row| row.node.volatility.map(percent).unwrap_or_default())
        .add_to(document);
}

fn commitment(node: &NodeGroup) -> String {
    match &node.commitment {
        Some(name) if node.uncovered_share > 0.0 => {
            format!("{name} ({})", percent(1.0 - node.uncovered_share))
        }
        name => name.clone().unwrap_or_default(),
    }
}

fn rows(groups: &[NodeGroup]) -> Vec<Row<'_>> {
    let mut rows = BTreeMap::new();
    for node in groups {
        let offering = (&node.instance_type, &node.zone, &node.capacity_type);
        let empty = Row { node, count: 0, pods: 0, score_assumed: false };
        let row = rows.entry((offering, &node.node_pool, commitment(node))).or_insert(empty);
        let pods_each: u64 = node.pods.iter().map(|pods| u64::from(pods.count)).sum();
        row.count += u64::from(node.count);
        row.pods = row.pods.saturating_add(pods_each.saturating_mul(node.count.into()));
        row.score_assumed |= node.assumed.is_some_and(|assumed| assumed.score);
    }
    rows.into_values().sorted_by(|a, b| b.cost().total_cmp(&a.cost())).collect()
}

/// The nodes that a cluster has now.
pub fn current(document: &mut Document, plan: &PlanResponse) {
    let Some(today) = &plan.current else { return };
    let nodes = |groups: &[FleetGroup]| {
        quantity(groups.iter().map(|group| u64::from(group.count)).sum::<u64>(), "node")
    };
    let cost = |group: &FleetGroup| group.hourly_price_usd.map(|usd| usd * f64::from(group.count));
    let mut heading = format!("Today: {}", nodes(&today.nodes));
    if let Some(change) = ratio(plan.hourly_cost_usd, today.hourly_cost_usd) {
        heading += &format!(", {}", hourly_and_monthly(today.hourly_cost_usd));
        // Two bills compare only when each is whole.
        if !plan.commitments.is_empty() {
            heading += " before commitments";
        } else if plan.unplaced.is_empty() && today.nodes.iter().all(|group| cost(group).is_some())
        {
            heading += &format!("; the plan costs {}", more_or_less(change));
        }
    }
    document.heading(heading);

    let mut groups = today.nodes.clone();
    groups.sort_by(|a, b| cost(b).unwrap_or(0.0).total_cmp(&cost(a).unwrap_or(0.0)));
    TableOf::first(&groups, |rest| format!("{} more", nodes(rest)))
        .number("Nodes", |group| whole(group.count))
        .text("Type", |group| group.instance_type.clone())
        .text("Zone", |group| group.zone.clone())
        .text("Capacity", |group| group.capacity_type.clone())
        .number("Hourly each", |group| group.hourly_price_usd.map_or("unknown".into(), hourly))
        .number("Monthly", |group| cost(group).map(monthly).unwrap_or_default())
        .add_to(document);
}
