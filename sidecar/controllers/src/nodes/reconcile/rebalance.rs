//! Carries out moves, if the referee grants them.

use itertools::Itertools;
use spotwright_control::nodes::ResolvedPolicy;
use spotwright_control::nodes::rebalancing::{Move, dispensable, to_terminate};
use spotwright_control::referee::{Action, Agent, Proposal};
use spotwright_core::cluster::{StateNode, assemble};

use super::provision::new_order;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn rebalance(&mut self, round: &Round<'_>) -> Result<(), String> {
        let Round { context, fleet, policies, .. } = round;
        self.searches.retain(|uid, _| context.policies.iter().any(|policy| policy.uid == *uid));
        let shared = self.shared;
        let has_changed = || shared.cache.borrow().urgent_changes != round.watched.urgent_changes;
        for resolved in policies {
            let replaced = to_terminate(context, resolved, fleet);
            if !replaced.is_empty() {
                self.replace(round, resolved, &replaced, "its replacement is ready").await?;
                continue;
            }
            if self.batch.opened().is_some() || self.pending_writes.is_waiting() {
                continue;
            }
            let allowance = self.launch_rate.allowance(resolved);
            let search = self.searches.entry(resolved.policy.uid.clone()).or_default();
            let found = search.run(context, resolved, fleet, &new_order(), allowance, &has_changed);
            self.reporter.metrics.searches.inc_by((search.last_run == Some(context.now)).into());
            let Some(Move { decision, replaces, gain }) = found.map_err(|e| e.to_string())? else {
                continue;
            };
            let grounds = format!("replacing {} {gain}", replaces.join(", "));
            let referee = &shared.state.referee;
            referee.observe(Agent::Rebalancing, subject(resolved), &grounds);
            let begun = if decision.claims.is_empty() {
                // The search may have taken seconds, and with no new node to wait for, no later round checks the move again.
                let cache = shared.cache.borrow().clone().snapshot();
                let fleet = assemble(&cache, &[], context.catalog);
                let old = dispensable(&replaces, &fleet, &cache);
                let why = "its pods fit on other nodes";
                !old.is_empty() && self.replace(round, resolved, &old, why).await?
            } else {
                // New nodes would be wasted on a replacement that the referee then refuses.
                let old: Vec<_> =
                    fleet.iter().filter(|node| replaces.contains(&node.name)).collect();
                referee.dry_run(proposal(resolved, &old, &grounds)).is_ok()
                    && self.claim(round, resolved, &decision.claims, "rebalancing", None).await?
            };
            if begun {
                self.announce(resolved, decision, Some(gain), Some(grounds), context.now);
            }
        }
        Ok(())
    }

    /// Deletes the old nodes' claims. Returns false if the referee refuses.
    async fn replace(
        &mut self,
        round: &Round<'_>,
        resolved: &ResolvedPolicy,
        old: &[&StateNode],
        why: &str,
    ) -> Result<bool, String> {
        let names = old.iter().map(|node| &*node.name).join(", ");
        let proposal = proposal(resolved, old, &format!("for each of {names}, {why}"));
        let Ok(grant) = self.shared.state.referee.propose(proposal) else { return Ok(false) };
        let deleted = self.delete(round, old, "replaced", why).await;
        grant.finish(deleted.clone().map(|()| format!("deleted the NodeClaims {names}")));
        deleted.map(|()| true)
    }
}

fn subject(resolved: &ResolvedPolicy) -> String {
    format!("SpotPolicy/{}", resolved.policy.name)
}

fn proposal(resolved: &ResolvedPolicy, old: &[&StateNode], reason: &str) -> Proposal {
    let workloads =
        old.iter().flat_map(|node| &node.pods).map(|pod| &*pod.workload).sorted().dedup();
    let nodes = old.iter().filter_map(|node| node.node_name());
    Proposal::new(Action::ReplaceNodes, subject(resolved), reason).touching(workloads, nodes)
}
