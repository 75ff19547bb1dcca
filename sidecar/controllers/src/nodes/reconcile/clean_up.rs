//! Deletes claims. This goes on whatever the policies say, and with none at all.

use futures::{StreamExt, stream};
use spotwright_control::nodes::Pods;
use spotwright_control::nodes::learning::History;
use spotwright_control::nodes::provisioning::withdrawal;
use spotwright_core::cluster::StateNode;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn withdraw(
        &mut self,
        round: &Round<'_>,
        pending: &Pods,
        history: &mut History,
    ) -> Result<(), String> {
        let Round { context, fleet, policies, .. } = round;
        for (nodes, reason, why) in
            withdrawal::decide(context, fleet, policies, pending, history, self.stalled)
        {
            self.delete(round, &nodes, reason, why).await?;
        }
        Ok(())
    }

    /// Deletes NodeClaims, all at once so that no pod moves from one to the next.
    pub(super) async fn delete(
        &mut self,
        round: &Round<'_>,
        nodes: &[&StateNode],
        reason: &str,
        why: &str,
    ) -> Result<(), String> {
        let writes = &self.shared.writes;
        let mut replies = stream::iter(nodes)
            .map(|node| async move { (node, writes.delete_claim(&node.name).await) })
            .buffer_unordered(CONCURRENCY);
        let mut outcome = Ok(());
        while let Some((node, reply)) = replies.next().await {
            if let Some(error) = reply.err().filter(|error| !error.is(404)) {
                outcome = Err(format!("cannot delete NodeClaim {}: {error}", node.name));
                continue;
            }
            self.observer.ignore_end_of(&node.name);
            self.pending_writes.delete(&node.name, round.context.now);
            let mut policies = round.context.policies.iter();
            if let Some(policy) = policies.find(|policy| policy.covers(node)) {
                self.reporter.deleted(policy, &node.name, reason, why);
            }
        }
        outcome
    }
}
