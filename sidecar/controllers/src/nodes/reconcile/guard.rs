//! Creates and deletes guards.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use spotwright_control::nodes::guard::{self, Guard, Kind};
use tokio::time::Instant;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

/// For the watch to show a new guard, and for a pod that has preempted one to bind.
const PAUSE: Duration = Duration::from_secs(10);

impl Leader<'_> {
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
            (guard::decide(context, fleet, &kept, &self.gates(round)), &self.shared.writes);
        self.guarded.retain(|_, at| at.elapsed() < PAUSE);
        // Pods wait for a gate, so it does not wait for a guard of another kind.
        let key = |guard: &Guard| (guard.node.name.clone(), guard.kind == Kind::Gate);
        create.retain(|guard| !self.guarded.contains_key(&key(guard)));
        self.guarded.extend(create.iter().map(|guard| (key(guard), Instant::now())));
        delete.retain(|pod| pod.shape.namespace == writes.namespace);

        let deletions = stream::iter(&delete).map(|pod| writes.delete_guard(&pod.name));
        let mut replies: Vec<_> = deletions.buffer_unordered(CONCURRENCY).collect().await;
        let creations = stream::iter(&create).map(|guard| writes.create_guard(guard));
        let created: Vec<_> = creations.buffered(CONCURRENCY).collect().await;
        let gates = create.iter().zip(&created).filter(|(guard, _)| guard.kind == Kind::Gate);
        for error in gates.filter_map(|(_, reply)| reply.as_ref().err()) {
            self.note_refusal("create a gate", error);
        }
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
