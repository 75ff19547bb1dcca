//! Deletes claims and lifts taints. This goes on whatever the policies say, and with none at all.

use std::sync::Arc;

use futures::{StreamExt, stream};
use spotwright_control::nodes::learning::{History, Loss, Setback, SetbackKind};
use spotwright_control::nodes::planner::Pods;
use spotwright_control::nodes::provisioning::{steering, withdrawal};
use spotwright_control::nodes::rebalancing::abandoned;
use spotwright_core::cluster::{Node, StateNode};
use spotwright_core::time::Time;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn withdraw(
        &mut self,
        round: &Round<'_>,
        pending: &Pods,
        history: &mut History,
    ) -> Result<(), String> {
        let Round { context, fleet, resolved_policies, .. } = round;
        let stuck = withdrawal::stuck(fleet, resolved_policies, context.now);
        for node in &stuck {
            let at = context.now;
            if let Some(offering) = node.offering.clone() {
                history.fail_launch(Loss { offering, node_claim: node.name.clone(), at });
            }
            set_back(history, SetbackKind::Stuck, node, at);
        }
        if !stuck.is_empty() {
            return self
                .delete(round, &stuck, "stuck", "it did not launch in time, and stalls Karpenter")
                .await;
        }
        let mut unused = Vec::new();
        for (node, broken) in abandoned(fleet, context.now) {
            // A node that was lost for lack of capacity has set its offering aside instead.
            let plan = node.name.rsplit_once('-').map_or("", |(plan, _)| plan);
            let failed =
                history.launch_failures.iter().any(|loss| loss.node_claim.starts_with(plan));
            if broken && !failed {
                set_back(history, SetbackKind::Undone, node, context.now);
            }
            unused.push(node);
        }
        self.delete(round, &unused, "abandoned", "the move that it was for cannot finish").await?;
        let duplicates = withdrawal::duplicates(context.cluster, fleet, pending);
        self.delete(
            round,
            &duplicates,
            "duplicate",
            "Karpenter claimed room for its pods at the same moment",
        )
        .await
    }

    /// Deletes NodeClaims, all at once so that no pod moves from one to the next.
    pub(super) async fn delete(
        &mut self,
        round: &Round<'_>,
        nodes: &[&StateNode],
        reason: &str,
        why: &str,
    ) -> Result<(), String> {
        let writes = &self.means.writes;
        let mut replies = stream::iter(nodes)
            .map(|node| async move { (node, writes.delete_claim(&node.name).await) })
            .buffer_unordered(CONCURRENCY);
        let mut outcome = Ok(());
        while let Some((node, reply)) = replies.next().await {
            if let Some(error) = reply.err().filter(|error| !error.is(404)) {
                outcome = Err(format!("cannot delete NodeClaim {}: {error}", node.name));
                continue;
            }
            self.observer.excuse(&node.name);
            self.unseen.delete(&node.name, round.context.now);
            let mut policies = round.context.policies.iter();
            if let Some(policy) = policies.find(|policy| policy.covers(node)) {
                self.reporter.deleted(policy, &node.name, reason, why);
            }
        }
        outcome
    }

    pub(super) async fn release(&self, round: &Round<'_>) -> Result<(), String> {
        self.lift(steering::to_release(&round.fleet, round.context.now)).await
    }

    /// Before we stop, in case nobody comes after us.
    pub(super) async fn release_all(&self) -> Result<(), String> {
        let nodes = self.means.cache.borrow().cluster.nodes.clone();
        self.lift(nodes.iter().filter(|node| node.reservation().is_some()).cloned().collect()).await
    }

    async fn lift(&self, nodes: Vec<Arc<Node>>) -> Result<(), String> {
        let lifts = stream::iter(&nodes).map(|node| async move {
            match self.means.writes.release(node).await {
                // 422 is a list of taints that has changed. The next round sees the new one.
                Err(error) if !error.is(404) && !error.is(422) => {
                    Err(format!("cannot lift our taint from node {}: {error}", node.name))
                }
                _ => Ok(()),
            }
        });
        lifts.buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
    }
}

fn set_back(history: &mut History, kind: SetbackKind, node: &StateNode, at: Time) {
    if let Some((order, pool)) = node.order().zip(node.pool()) {
        history.set_back(Setback {
            kind,
            plan: order.plan.clone(),
            node_pool: pool.into(),
            node_pool_generation: order.node_pool_generation,
            at,
        });
    }
}
