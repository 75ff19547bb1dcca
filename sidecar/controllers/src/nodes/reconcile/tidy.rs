//! Deletes claims and lifts taints. This goes on whatever the policies say, and with none at all.

use std::sync::Arc;

use futures::{StreamExt, stream};
use spotwright_control::nodes::learning::{History, Loss, Setback, SetbackKind};
use spotwright_control::nodes::planner::Pods;
use spotwright_control::nodes::provisioning::{steering, withdrawal};
use spotwright_control::nodes::rebalancing::abandoned;
use spotwright_core::cluster::{Machine, Node};
use spotwright_core::time::Time;

use super::provision::CONCURRENCY;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn withdraw(
        &mut self,
        round: &Round<'_>,
        loose: &Pods,
        history: &mut History,
    ) -> Result<(), String> {
        let Round { scene, fleet, standings, .. } = round;
        let stuck = withdrawal::stuck(fleet, standings, scene.now);
        for machine in &stuck {
            let at = scene.now;
            if let Some(offering) = machine.offering.clone() {
                history.fail_launch(Loss { offering, node_claim: machine.name.clone(), at });
            }
            set_back(history, SetbackKind::Stuck, machine, at);
        }
        if !stuck.is_empty() {
            return self
                .delete(round, &stuck, "stuck", "it did not launch in time, and stalls Karpenter")
                .await;
        }
        let mut unused = Vec::new();
        for (machine, broken) in abandoned(fleet, scene.now) {
            // A node that was lost for lack of capacity has set its offering aside instead.
            let plan = machine.name.rsplit_once('-').map_or("", |(plan, _)| plan);
            let failed =
                history.launch_failures.iter().any(|loss| loss.node_claim.starts_with(plan));
            if broken && !failed {
                set_back(history, SetbackKind::Undone, machine, scene.now);
            }
            unused.push(machine);
        }
        self.delete(round, &unused, "abandoned", "the move that it was for cannot finish").await?;
        let duplicates = withdrawal::duplicates(scene.cache, fleet, loose);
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
        machines: &[&Machine],
        reason: &str,
        why: &str,
    ) -> Result<(), String> {
        let writes = &self.means.writes;
        let mut replies = stream::iter(machines)
            .map(|machine| async move { (machine, writes.delete_claim(&machine.name).await) })
            .buffer_unordered(CONCURRENCY);
        let mut outcome = Ok(());
        while let Some((machine, reply)) = replies.next().await {
            if let Some(error) = reply.err().filter(|error| !error.is(404)) {
                outcome = Err(format!("cannot delete NodeClaim {}: {error}", machine.name));
                continue;
            }
            self.witness.excuse(&machine.name);
            self.unseen.delete(&machine.name, round.scene.now);
            let mut policies = round.scene.policies.iter();
            if let Some(policy) = policies.find(|policy| policy.covers(machine)) {
                self.reporter.deleted(policy, &machine.name, reason, why);
            }
        }
        outcome
    }

    pub(super) async fn release(&self, round: &Round<'_>) -> Result<(), String> {
        self.lift(steering::to_release(&round.fleet, round.scene.now)).await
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

fn set_back(history: &mut History, kind: SetbackKind, machine: &Machine, at: Time) {
    if let Some((order, pool)) = machine.order().zip(machine.pool()) {
        history.set_back(Setback {
            kind,
            plan: order.plan.clone(),
            node_pool: pool.into(),
            node_pool_generation: order.node_pool_generation,
            at,
        });
    }
}
