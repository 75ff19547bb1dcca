//! Tells a pod's owner about a mistaken annotation, in an Event.

use std::collections::HashSet;

use k8s_openapi::api::core::v1;
use spotwright_k8s::events::{Events, Notice};

use crate::placement::Placement;

/// A mistake in a template is in every pod. The rest wait for later rounds.
const MOST_PER_ROUND: usize = 20;

#[derive(Default)]
pub(crate) struct Warnings {
    /// Each pod's id with its note.
    sent: HashSet<(u64, String)>,
}

impl Warnings {
    pub fn publish(&mut self, agent: &Placement, events: &Events) {
        let mistaken = agent.cluster().pods(|pod| !pod.mistakes.is_empty());
        let (mut earlier, mut room) = (std::mem::take(&mut self.sent), MOST_PER_ROUND);
        for pod in mistaken {
            let warning = (pod.id(), pod.mistakes.join(". "));
            if !earlier.remove(&warning) {
                let Some(left) = room.checked_sub(1) else { continue };
                room = left;
                let notice = Notice::on::<v1::Pod>(
                    Some(&pod.namespace),
                    &pod.name,
                    &pod.uid,
                    "InvalidAnnotation",
                    &warning.1,
                );
                events.publish(notice.warning(), agent.metrics.errors.sink("events"));
            }
            self.sent.insert(warning);
        }
    }
}
