//! Tells a pod's owner about a mistaken annotation, in an Event.

use std::collections::HashSet;
use std::time::Duration;

use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};

use crate::Placement;

/// A mistake in a template is in every pod. The rest wait for later rounds.
const MOST_PER_ROUND: usize = 20;
/// The API's limit, in bytes.
const LONGEST_NOTE: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Warnings {
    /// Each pod's id with its note.
    sent: HashSet<(u64, String)>,
}

impl Warnings {
    pub async fn publish(&mut self, agent: &Placement, client: &Client) {
        let mistaken = agent.cluster().pods(|pod| !pod.mistakes.is_empty());
        let (mut earlier, mut room) = (std::mem::take(&mut self.sent), MOST_PER_ROUND);
        for pod in mistaken {
            let mut note = pod.mistakes.join(". ");
            note.truncate(note.floor_char_boundary(LONGEST_NOTE));
            let warning = (pod.id(), note);
            if !earlier.remove(&warning) {
                let Some(left) = room.checked_sub(1) else { continue };
                room = left;
                tracing::warn!(pod = pod.key(), "{}", warning.1);
                let event = Event {
                    type_: EventType::Warning,
                    reason: "InvalidAnnotation".into(),
                    note: Some(warning.1.clone()),
                    action: "Place".into(),
                    secondary: None,
                };
                let (recorder, about) =
                    (Recorder::new(client.clone(), "spotwright".into()), pod.reference());
                let sent = tokio::time::timeout(TIMEOUT, recorder.publish(&event, &about)).await;
                if !matches!(sent, Ok(Ok(()))) {
                    agent.metrics.errors.add("events", format!("cannot warn {}", pod.key()));
                }
            }
            self.sent.insert(warning);
        }
    }
}
