//! The report of an audit.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use spotwright_proto::v1::{AuditResponse, AuditedNode, Bill, Blocked, CostShare, NodeChange};
use spotwright_server::query::figures::{
    hourly, hourly_and_monthly, marked, monthly, percent, prices, quantity, whole,
};

use super::document::{Block, Document, Figure, TableOf, Tile};
use super::sources::age;
use super::warnings;

/// Names, images and patches beyond these are counted, so that a report fits a ticket.
const MOST_LISTED: usize = 10;

/// `now` is what the prices' age counts up to.
pub fn audit(audit: &AuditResponse, now: DateTime<Utc>) -> Document {
    let mut document = warnings::document(&audit.warnings, audit.market.as_ref(), now);
    let [today, proposed] =
        [&audit.today, &audit.proposed].map(|bill| bill.clone().unwrap_or_default());
    bills(&mut document, audit, &today, &proposed);
    changes(&mut document, audit);
    options(&mut document, audit);
    blocked(&mut document, &audit.blocked);
    risks(&mut document, &today, &proposed);
    document.heading("Where the money goes, a month");
    shares(&mut document, "NodePool", &audit.node_pools, "(no NodePool)");
    shares(&mut document, "Namespace", &audit.namespaces, "(empty nodes)");
    shares(&mut document, "Workload", &audit.workloads, "(empty nodes)");

    document.heading("Sources, the same for both bills (~ marks an estimate)");
    let sources = audit.market.iter().flat_map(|market| &market.sources);
    document.facts(
        sources.filter(|own| own.name.ends_with("prices") || own.name == "interruptions").map(
            |own| {
                (
                    marked(own.name.clone(), own.estimated),
                    format!("{}; {}", own.origin, age(own.as_of.as_deref(), now)),
                )
            },
        ),
    );
    warnings::assumptions(&mut document, &audit.warnings);
    document
}

fn bills(document: &mut Document, audit: &AuditResponse, today: &Bill, proposed: &Bill) {
    let (before, after) = (today.hourly_cost_usd, proposed.hourly_cost_usd);
    document.title(match audit.delete.len() {
        0 => format!("Today {} a month, and no cheaper layout was found", monthly(before)),
        _ => format!(
            "Today {} a month, proposed {}: {} a month less ({})",
            monthly(before),
            monthly(after),
            monthly(before - after),
            percent((before - after) / before.max(f64::MIN_POSITIVE))
        ),
    });
    let bar = |label: &str, usd: f64| (label.to_owned(), usd, monthly(usd));
    document
        .blocks
        .push(Block::Figure(Figure::Bars(vec![bar("Today", before), bar("Proposed", after)])));
    let state = |bill: &Bill| {
        let idle = percent(bill.idle_hourly_cost_usd / bill.hourly_cost_usd.max(f64::MIN_POSITIVE));
        format!(
            "{}, {} an hour, {idle} of it idle",
            quantity(bill.nodes, "node"),
            hourly(bill.hourly_cost_usd)
        )
    };
    let region = audit.market.as_ref().map_or("", |market| &market.region);
    let parts = audit.savings.iter().filter(|part| part.hourly_saving_usd != 0.0);
    let parts = parts
        .map(|part| format!("{} {}", part.name.replace('-', " "), monthly(part.hourly_saving_usd)))
        .join(", ");
    let work = format!(
        "delete {}, launch {}, restart {}",
        quantity(audit.delete.len() as u64, "node"),
        whole(audit.launch.len() as u64),
        quantity(audit.moves.len() as u64, "pod")
    );
    let proof =
        format!("within {} of the best possible under today's rules", percent(proposed.gap()));
    let facts = [
        ("Today", state(today)),
        ("Proposed", state(proposed)),
        ("Saving from", parts),
        ("To get there", if audit.delete.is_empty() { String::new() } else { work }),
        // A gap of the whole bill proves nothing.
        ("Proof", if proposed.gap() < 1.0 { proof } else { String::new() }),
        ("Prices", format!("{region}, {}", prices(audit.market.as_ref()))),
    ];
    document.facts(facts.into_iter().filter(|(_, text)| !text.is_empty()));

    let stays = audit.nodes.iter().filter(|node| audit.delete.binary_search(&node.name).is_err());
    let groups = vec![
        (
            format!("Today: {}", hourly_and_monthly(before)),
            tiles(audit.nodes.iter(), |node| node.fill),
        ),
        (
            format!("Proposed: {}", hourly_and_monthly(after)),
            tiles(stays.chain(&audit.launch), |node| node.proposed_fill),
        ),
    ];
    document.blocks.push(Block::Figure(Figure::Nodes(groups)));
}

fn tiles<'a>(
    nodes: impl Iterator<Item = &'a AuditedNode>,
    fill: fn(&AuditedNode) -> f64,
) -> Vec<Tile> {
    let tile = |node: &AuditedNode| {
        let (price, fill) = (node.hourly_price_usd?, fill(node));
        let description = format!(
            "{}: {}, {} a month, {} full",
            node.name,
            offering(node),
            monthly(price),
            percent(fill)
        );
        Some(Tile { price, fill, is_spot: node.capacity_type == "spot", description })
    };
    nodes
        .filter_map(tile)
        .sorted_by(|a, b| a.is_spot.cmp(&b.is_spot).then(b.price.total_cmp(&a.price)))
        .collect()
}

fn offering(node: &AuditedNode) -> String {
    format!("{} {}", node.capacity_type, node.instance_type)
}

fn changes(document: &mut Document, audit: &AuditResponse) {
    if audit.changes.is_empty() {
        return;
    }
    document
        .heading("Changes, the largest saving first (risk is that of an interruption in a month)");
    let nodes: HashMap<_, _> = audit.nodes.iter().map(|node| (&node.name, node)).collect();
    let rest = |rest: &[NodeChange]| {
        format!(
            "{} more that save {}",
            rest.len(),
            monthly(rest.iter().map(|own| own.hourly_saving_usd).sum())
        )
    };
    TableOf::first(&audit.changes, rest)
        .text("Delete", |change| change.node.clone())
        .text("Type", |change| {
            nodes.get(&change.node).map(|node| offering(node)).unwrap_or_default()
        })
        .number("Saves a month", |change| monthly(change.hourly_saving_usd))
        .number("Pods restarted", |change| whole(change.pods))
        .number("Their risk", |own| match own.pods {
            0 => String::new(),
            _ => format!("{} to {}", percent(own.risk), percent(own.proposed_risk)),
        })
        .add_to(document);

    let alike =
        audit.launch.iter().into_group_map_by(|node| (offering(node), &node.zone, &node.node_pool));
    let cost =
        |nodes: &[&AuditedNode]| nodes.iter().map(|node| node.hourly_price_usd()).sum::<f64>();
    let groups: Vec<_> = alike
        .into_iter()
        .sorted_by(|a, b| cost(&b.1).total_cmp(&cost(&a.1)).then(a.0.cmp(&b.0)))
        .collect();
    TableOf::first(&groups, |rest| format!("{} more kinds", rest.len()))
        .text("Launch", |((offering, ..), _)| offering.clone())
        .text("Zone", |((_, zone, _), _)| zone.to_string())
        .text("NodePool", |((.., pool), _)| pool.to_string())
        .number("Nodes", |(_, nodes)| whole(nodes.len() as u64))
        .number("Costs a month", |(_, nodes)| monthly(cost(nodes)))
        .add_to(document);
}

fn options(document: &mut Document, audit: &AuditResponse) {
    document.heading("Further savings that need a decision (each alone, so they do not add up)");
    TableOf::all(&audit.options)
        .text("Option", |option| option.name.clone())
        .number("Saves a month", |option| monthly(option.hourly_saving_usd))
        .text("What it takes", |option| option.summary.clone())
        .add_to(document);
    for option in &audit.options {
        let patches = option.patches.iter().map(|patch| patch.command.clone()).collect();
        for (what, mut lines) in [
            ("Images to build for arm64", option.images.clone()),
            ("Patches for right-size", patches),
        ] {
            if lines.len() > MOST_LISTED {
                let more = lines.split_off(MOST_LISTED).len();
                lines.push(format!("# and {more} more; -o json lists all"));
            }
            if !lines.is_empty() {
                document.heading(what);
                document.blocks.push(Block::Code(lines));
            }
        }
    }
}

/// One row for each cause, however many nodes it holds.
fn blocked(document: &mut Document, blocked: &[Blocked]) {
    let by_reason = blocked.iter().into_group_map_by(|row| (&row.reason, &row.option));
    let rows = by_reason.into_iter().map(|((reason, option), rows)| {
        let nodes =
            rows.iter().filter(|row| !row.node.is_empty()).unique_by(|row| &row.node).count();
        (rows.iter().map(|row| row.hourly_saving_usd).sum::<f64>(), reason, option, nodes as u64)
    });
    let rows: Vec<_> = rows.sorted_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1))).collect();
    if !rows.is_empty() {
        document.heading("What blocks more");
    }
    TableOf::first(&rows, |rest| {
        format!("{} more that cost {}", rest.len(), monthly(rest.iter().map(|row| row.0).sum()))
    })
    .text("Cause", |row| row.1.clone())
    .number("Nodes held", |row| if row.3 > 0 { whole(row.3) } else { String::new() })
    .number("Costs a month", |row| monthly(row.0))
    .text("Option", |row| row.2.clone())
    .add_to(document);
}

fn risks(document: &mut Document, today: &Bill, proposed: &Bill) {
    type Measure = fn(&Bill) -> String;
    let measures: [(&str, Measure); 4] = [
        ("Pods interrupted in a month", |bill| percent(bill.pod_interruption_share)),
        ("Pods in the largest spot pool", |bill| percent(bill.largest_pool_share)),
        ("Workloads with every replica on one spot node", |bill| {
            whole(bill.replicas_on_one_spot_node.len() as u64)
        }),
        ("Single replicas on spot", |bill| whole(bill.single_replicas_on_spot.len() as u64)),
    ];
    document.heading("Risks");
    TableOf::all(&measures)
        .text("Risk", |(name, _)| name.to_string())
        .number("Today", |(_, measure)| measure(today))
        .number("Proposed", |(_, measure)| measure(proposed))
        .add_to(document);
    let some = |names: &[String]| {
        let more =
            names.len().checked_sub(MOST_LISTED + 1).map(|more| format!("{} more", more + 1));
        names.iter().take(MOST_LISTED).chain(&more).join(", ")
    };
    let named = [
        ("Largest pool today", today.largest_pool.clone()),
        ("On one spot node today", some(&today.replicas_on_one_spot_node)),
        ("Alone on spot today", some(&today.single_replicas_on_spot)),
    ];
    document.facts(named.into_iter().filter(|(_, text)| !text.is_empty()));
}

fn shares(document: &mut Document, of: &'static str, shares: &[CostShare], nameless: &str) {
    let rest = |rest: &[CostShare]| {
        format!(
            "{} more at {}",
            rest.len(),
            monthly(rest.iter().map(|own| own.hourly_cost_usd).sum())
        )
    };
    TableOf::first(shares, rest)
        .text(of, |share| if share.name.is_empty() { nameless.into() } else { share.name.clone() })
        .number("Today", |share| monthly(share.hourly_cost_usd))
        .number("Of which idle", |share| monthly(share.idle_hourly_cost_usd))
        .number("Proposed", |share| monthly(share.proposed_hourly_cost_usd))
        .add_to(document);
}
