//! Adds tolerations, and opens and lifts reservations. This goes on whatever the policies say, and with none at all.

use std::time::Duration;

use futures::{StreamExt, stream};
use spotwright_control::nodes::provisioning::steering::{self, TaintPatch, TolerationPatch};
use tokio::time::Instant;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

/// The rest wait for the next round, so that a large plan delays no other.
const STEERING_TIME: Duration = Duration::from_secs(1);

impl Leader<'_> {
    pub(super) async fn tolerate(&mut self, round: &Round<'_>) -> Result<(), String> {
        let mut patches = steering::tolerations(&round.fleet);
        let earlier = std::mem::take(&mut self.tolerated);
        let sent = patches.extract_if(.., |(pod, node)| earlier.get(&pod.uid) == Some(node));
        self.tolerated.extend(sent.map(|(pod, node)| (pod.uid.clone(), node)));
        self.add_tolerations(&patches).await
    }

    pub(super) async fn add_tolerations(
        &mut self,
        patches: &[TolerationPatch],
    ) -> Result<(), String> {
        let (writes, began) = (&self.shared.writes, Instant::now());
        let mut replies = stream::iter(patches)
            .take_while(|_| async { began.elapsed() < STEERING_TIME })
            .map(|patch| async move { (patch, writes.tolerate(patch).await) })
            .buffer_unordered(CONCURRENCY)
            .boxed_local();
        while let Some(((pod, node), reply)) = replies.next().await {
            let error = reply.err().filter(|error| !error.is(404));
            self.reporter.steering_error =
                error.map(|error| format!("cannot add a toleration to pod {}: {error}", pod.name));
            self.reporter.steering_error.clone().map_or(Ok(()), Err)?;
            self.tolerated.insert(pod.uid.clone(), node.clone());
        }
        Ok(())
    }

    pub(super) async fn retaint(&self, round: &Round<'_>) -> Result<(), String> {
        let has_failed = self.reporter.steering_error.is_some();
        self.patch_taints(steering::taints(&round.fleet, has_failed, round.context.now)).await
    }

    /// Before we stop, in case nobody comes after us.
    pub(super) async fn release_all(&self) -> Result<(), String> {
        let nodes = self.shared.cache.borrow().cluster.nodes.clone();
        let reserved = nodes.iter().filter(|node| node.reservation().is_some());
        self.patch_taints(reserved.map(|node| (node.clone(), None)).collect()).await
    }

    async fn patch_taints(&self, patches: Vec<TaintPatch>) -> Result<(), String> {
        let replies = stream::iter(&patches).map(|patch| async move {
            match self.shared.writes.retaint(patch).await {
                // 422 is a list of taints that has changed. The next round sees the new one.
                Err(error) if !error.is(404) && !error.is(422) => {
                    Err(format!("cannot change our taint on node {}: {error}", patch.0.name))
                }
                _ => Ok(()),
            }
        });
        replies.buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
    }
}
