//! Admits pods through gates, and lifts our taints. This goes on whatever the policies say, and with none at all.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use spotwright_control::nodes::guard::{Admission, admissions};
use spotwright_control::nodes::provisioning::{Decision, steering};
use spotwright_core::cluster::Node;
use spotwright_k8s::writer::WriteError;
use tokio::time::Instant;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

/// The rest wait for the next round, so that a large plan delays no other.
const STEERING_TIME: Duration = Duration::from_secs(1);

/// After a gate or an admission is refused, nothing is steered for this long.
const UNSTEERED_TIME: Duration = Duration::from_hours(1);

impl Leader<'_> {
    pub(super) fn may_gate(&self) -> bool {
        self.gate_refused.is_none_or(|at| at.elapsed() >= UNSTEERED_TIME)
    }

    /// Returns the error's message, which begins with `what` could not be done.
    pub(super) fn note_refusal(&mut self, what: &str, error: &WriteError) -> String {
        let message = format!("cannot {what}: {error}");
        if matches!(error, WriteError::Refused { code: 400 | 403 | 422, .. }) {
            self.gate_refused = Some(Instant::now());
            self.reporter.steering_error = Some(message.clone());
        }
        message
    }

    /// The new nodes that are to have a gate.
    pub(super) fn gates<'r>(&self, round: &'r Round<'_>) -> BTreeSet<&'r str> {
        match self.may_gate() {
            true => steering::gates(round.context.cluster, &round.fleet, round.context.now),
            false => BTreeSet::new(),
        }
    }

    /// Admits the plan's first pod. If that fails no node is reserved, as we might not lift its taint either.
    pub(super) async fn try_steering(&mut self, decision: &mut Decision) {
        let mut reserved = decision.claims.iter().filter(|claim| claim.is_reserved);
        let first = reserved.find_map(|own| Some((own.pods.first()?.clone(), own.name.clone())));
        let Some((pod, claim)) = first else { return };
        let admission = Admission { pod, claim, needs_nudge: false };
        let error = self.shared.writes.admit(&admission).await.err();
        self.reporter.steering_error =
            error.map(|error| format!("cannot admit pod {}: {error}", admission.pod.name));
        if let Some(error) = &self.reporter.steering_error {
            self.reporter.metrics.errors.add("steer", error);
            decision.claims.iter_mut().for_each(|claim| claim.is_reserved = false);
        }
    }

    pub(super) async fn admit(&mut self, round: &Round<'_>) -> Result<(), String> {
        let (mut admissions, writes) = (admissions(&round.fleet), &self.shared.writes);
        if self.may_gate() && self.gate_refused.take().is_some() {
            self.reporter.steering_error = None;
        }
        admissions.retain(|_| self.may_gate());
        let (earlier, began) = (std::mem::take(&mut self.admitted), Instant::now());
        let sent = admissions.extract_if(.., |own| earlier.get(&own.pod.uid) == Some(&own.claim));
        self.admitted.extend(sent.map(|own| (own.pod.uid.clone(), own.claim)));
        let replies = stream::iter(&admissions)
            .take_while(|_| async { began.elapsed() < STEERING_TIME })
            .map(|admission| writes.admit(admission));
        let replies: Vec<_> = replies.buffered(CONCURRENCY).collect().await;
        // One pod may be refused for a reason of its own, such as its namespace's webhook.
        let (mut outcome, are_all_refused) = (Ok(()), replies.iter().all(Result::is_err));
        for (Admission { pod, claim, .. }, reply) in admissions.into_iter().zip(replies) {
            match reply {
                Ok(()) => _ = self.admitted.insert(pod.uid.clone(), claim),
                Err(error) if are_all_refused => {
                    outcome = Err(self.note_refusal(&format!("admit pod {}", pod.name), &error));
                }
                Err(error) => outcome = Err(format!("cannot admit pod {}: {error}", pod.name)),
            }
        }
        outcome
    }

    pub(super) async fn release(&self, round: &Round<'_>) -> Result<(), String> {
        self.lift_taints(steering::lifts(&round.fleet, &self.gates(round))).await
    }

    /// Before we stop, in case nobody comes after us.
    pub(super) async fn release_all(&self) -> Result<(), String> {
        let nodes = self.shared.cache.borrow().cluster.nodes.clone();
        let reserved = nodes.iter().filter(|node| node.reservation().is_some());
        self.lift_taints(reserved.cloned().collect()).await
    }

    async fn lift_taints(&self, nodes: Vec<Arc<Node>>) -> Result<(), String> {
        let replies = stream::iter(&nodes).map(|node| async move {
            match self.shared.writes.lift_taint(node).await {
                // 422 is a list of taints that has changed. The next round sees the new one.
                Err(error) if !error.is(404) && !error.is(422) => {
                    Err(format!("cannot lift our taint from node {}: {error}", node.name))
                }
                _ => Ok(()),
            }
        });
        replies.buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
    }
}
