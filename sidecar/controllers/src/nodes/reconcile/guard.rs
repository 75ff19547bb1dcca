//! Creates and deletes guards.

use std::time::Duration;

use futures::{StreamExt, stream};
use spotwright_control::nodes::guard;
use tokio::time::Instant;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

/// For the watch to show a new guard, and for a pod that has preempted one to bind.
const PAUSE: Duration = Duration::from_secs(10);

impl Leader<'_> {
    pub(super) async fn guard(&mut self, round: &Round<'_>) -> Result<(), String> {
        let ((mut create, mut delete), writes) =
            (guard::decide(&round.context, &round.fleet), &self.shared.writes);
        self.guarded.retain(|_, at| at.elapsed() < PAUSE);
        create.retain(|guard| !self.guarded.contains_key(&guard.node.name));
        self.guarded.extend(create.iter().map(|guard| (guard.node.name.clone(), Instant::now())));
        delete.retain(|pod| pod.shape.namespace == writes.namespace);

        let deletions = stream::iter(&delete).map(|pod| writes.delete_guard(&pod.name));
        let mut replies: Vec<_> = deletions.buffer_unordered(CONCURRENCY).collect().await;
        let creations = stream::iter(&create).map(|guard| writes.create_guard(guard));
        replies.extend(creations.buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await);
        replies
            .into_iter()
            .collect::<Result<(), _>>()
            .map_err(|error| format!("cannot create or delete a guard: {error}"))
    }
}
