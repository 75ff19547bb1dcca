//! Who decided what: controllers' own Events, and the nodes that came and went.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::time::Instant;

use super::ledger::{Ledger, Note};
use crate::experiment::record::{Agent, Entry, Node};

/// A controller that repeats a complaint must not fill the report.
const MOST_NOTES: usize = 500;
/// Claims this close together were one decision.
const ONE_DECISION_SECONDS: f64 = 2.0;

pub(super) fn see_event(ledger: &mut Ledger, name: &str, event: Option<&Value>, at: Instant) {
    let Some(event) = event else { return };
    let warning = event["type"] == "Warning";
    let agent = match event["involvedObject"]["kind"].as_str() {
        Some("HorizontalPodAutoscaler") => Agent::Hpa,
        Some("PredictiveScaler") => Agent::Scaler,
        Some("SpotPolicy") => Agent::Provisioner,
        Some("NodePool") if warning => Agent::Karpenter,
        _ if warning => Agent::Kubernetes,
        _ => return,
    };
    // The same decision twice is news, and the same warning twice is not.
    let count = event["count"].as_u64().filter(|_| !warning).unwrap_or_default();
    if ledger.notes.len() < MOST_NOTES && ledger.events.insert((name.into(), count)) {
        let text = event["message"].as_str().unwrap_or_default().to_owned();
        ledger.notes.push(Note { at, agent, text });
    }
}

/// `nodes` are in the order of their claims.
pub(super) fn tell(notes: impl Iterator<Item = Entry>, nodes: &[Node]) -> Vec<Entry> {
    let together = |one: &Node, next: &Node| {
        one.claimed_by == next.claimed_by
            && next.claimed_second - one.claimed_second < ONE_DECISION_SECONDS
    };
    // Spotwright tells of its own claims in Events.
    let karpenters = nodes.chunk_by(together).filter_map(|batch| {
        let first = batch.first().filter(|node| node.claimed_by == Agent::Karpenter)?;
        let text = format!("Claimed {}.", listed(batch));
        Some(Entry { second: first.claimed_second, agent: Agent::Karpenter, text })
    });
    let removals = nodes.iter().filter_map(|node| {
        let text = format!("Began to drain a {} in {}.", node.instance_type, node.zone);
        Some(Entry { second: node.deleted_second?, agent: Agent::Karpenter, text })
    });
    let mut entries: Vec<_> = notes.chain(karpenters).chain(removals).collect();
    entries.sort_by(|one, other| one.second.total_cmp(&other.second));
    entries
}

fn listed(nodes: &[Node]) -> String {
    let mut counts = BTreeMap::<_, u32>::new();
    for node in nodes {
        *counts.entry((&node.instance_type, &node.capacity_type)).or_default() += 1;
    }
    let part = |((name, capacity), count)| format!("{count} {capacity} {name}");
    counts.into_iter().map(part).collect::<Vec<_>>().join(", ")
}
