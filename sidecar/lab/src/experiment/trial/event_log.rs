//! Who decided what: controllers' own Events, and the nodes that came and went.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Event;
use tokio::time::Instant;

use super::history::{History, Note};
use crate::experiment::record::{Agent, Entry, Node};

/// A controller that repeats a complaint must not fill the report.
const MOST_NOTES: usize = 500;
/// Claims this close together were one decision.
const ONE_DECISION_SECONDS: f64 = 2.0;

pub(super) fn see_event(history: &mut History, name: &str, event: Option<Event>, at: Instant) {
    let Some(event) = event else { return };
    let warning = event.type_.as_deref() == Some("Warning");
    let agent = match event.involved_object.kind.as_deref() {
        Some("HorizontalPodAutoscaler") => Agent::Hpa,
        Some("PredictiveScaler") => Agent::Scaler,
        Some("SpotPolicy") => Agent::Provisioner,
        Some("NodePool") if warning => Agent::Karpenter,
        _ if warning => Agent::Kubernetes,
        _ => return,
    };
    // A repeated decision is logged each time, and a repeated warning once.
    let count = event.count.filter(|_| !warning).unwrap_or_default();
    if history.notes.len() < MOST_NOTES && history.events.insert((name.into(), count)) {
        history.notes.push(Note { at, agent, text: event.message.unwrap_or_default() });
    }
}

/// `notes` with the launches and drains of `nodes`, which are in the order of their claims.
pub(super) fn merge(notes: impl Iterator<Item = Entry>, nodes: &[Node]) -> Vec<Entry> {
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
