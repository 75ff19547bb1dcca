//! Creates and deletes guards, and admits pods through gates.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use spotwright_control::nodes::guard::{self, Kind};
use spotwright_control::nodes::rebalancing::places::admissions;
use spotwright_k8s::writer::WriteError;
use tokio::time::Instant;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

/// For the watch to show a new guard, and for a pod that has preempted one to bind.
const PAUSE: Duration = Duration::from_secs(10);

/// After a gate or an admission is refused, waves do without steering for this long.
const UNSTEERED_TIME: Duration = Duration::from_hours(1);

impl Leader<'_> {
    pub(super) fn may_gate(&self) -> bool {
        self.gate_refused.is_none_or(|at| at.elapsed() >= UNSTEERED_TIME)
    }

    fn note_refusal(&mut self, reply: &Result<(), WriteError>) {
        if matches!(reply, Err(WriteError::Refused { code: 400 | 403 | 422, .. })) {
            self.gate_refused = Some(Instant::now());
        }
    }

    pub(super) async fn admit(&mut self, round: &Round<'_>) -> Result<(), String> {
        let (mut admissions, writes) = (admissions(&round.fleet), &self.shared.writes);
        let earlier = std::mem::take(&mut self.admitted);
        let sent = admissions.extract_if(.., |(pod, node)| earlier.get(&pod.uid) == Some(node));
        self.admitted.extend(sent.map(|(pod, node)| (pod.uid.clone(), node)));
        let replies = stream::iter(&admissions).map(|admission| writes.admit(admission));
        let replies: Vec<_> = replies.buffered(CONCURRENCY).collect().await;
        for ((pod, node), reply) in admissions.into_iter().zip(replies) {
            self.note_refusal(&reply);
            reply.map_err(|error| format!("cannot admit pod {} to {node}: {error}", pod.name))?;
            self.admitted.insert(pod.uid.clone(), node);
        }
        Ok(())
    }

    pub(super) async fn guard(&mut self, round: &Round<'_>) -> Result<(), String> {
        let Round { context, fleet, policies, forecast_pods, .. } = round;
        let mut kept = BTreeSet::new();
        for resolved in policies.iter().filter(|resolved| resolved.provisions()) {
            let keeper = self.looks.get(&resolved.policy.uid).map(|looks| &looks.keeper);
            kept.extend(
                keeper.into_iter().flat_map(|keeper| keeper.kept(resolved, fleet, context.now)),
            );
            kept.extend(forecast_pods.kept(resolved, fleet));
        }
        let ((mut create, mut delete), writes) =
            (guard::decide(context, fleet, &kept), &self.shared.writes);
        self.guarded.retain(|_, at| at.elapsed() < PAUSE);
        create.retain(|guard| !self.guarded.contains_key(&guard.node.name));
        self.guarded.extend(create.iter().map(|guard| (guard.node.name.clone(), Instant::now())));
        delete.retain(|pod| pod.shape.namespace == writes.namespace);

        let deletions = stream::iter(&delete).map(|pod| writes.delete_guard(&pod.name));
        let mut replies: Vec<_> = deletions.buffer_unordered(CONCURRENCY).collect().await;
        let creations = stream::iter(&create).map(|guard| writes.create_guard(guard));
        let created: Vec<_> = creations.buffered(CONCURRENCY).collect().await;
        let gates = create.iter().zip(&created).filter(|(guard, _)| guard.kind == Kind::Gate);
        gates.for_each(|(_, reply)| self.note_refusal(reply));
        replies.extend(created);
        // Guards that have run out, or that a kubelet refused, would pile up where no wave ends.
        if !create.is_empty() && self.swept.elapsed() >= guard::LIFE {
            self.swept = Instant::now();
            replies.push(writes.delete_failed_guards().await);
        }
        replies
            .into_iter()
            .collect::<Result<(), _>>()
            .map_err(|error| format!("cannot create or delete a guard: {error}"))
    }
}
