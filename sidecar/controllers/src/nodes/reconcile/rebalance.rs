//! Carries out moves, with the referee's leave.

use std::collections::BTreeSet;

use spotwright_control::nodes::rebalancing::{Move, dispensable, to_retire};
use spotwright_control::nodes::resolved_policy::Standing;
use spotwright_control::referee::{Action, Agent, Proposal};
use spotwright_core::cluster;
use spotwright_core::cluster::Machine;

use super::provision::new_order;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn rebalance(&mut self, round: &Round<'_>) -> Result<(), String> {
        let Round { scene, fleet, standings, .. } = round;
        self.prospects.retain(|uid, _| scene.policies.iter().any(|policy| policy.uid == *uid));
        let means = self.means;
        let has_changed = || means.cache.borrow().alarms != round.watched.alarms;
        for standing in standings {
            let replaced = to_retire(scene, standing, fleet);
            if !replaced.is_empty() {
                self.replace(round, standing, &replaced, "its replacement is ready").await?;
                continue;
            }
            if self.batch.opened().is_some() || self.unseen.is_waiting() {
                continue;
            }
            let allowance = self.launch_rate.allowance(standing);
            let prospect = self.prospects.entry(standing.policy.uid.clone()).or_default();
            let found =
                prospect.look(scene, standing, fleet, &new_order(), allowance, &has_changed);
            self.reporter.metrics.looks.inc_by((prospect.looked == Some(scene.now)).into());
            let Some(Move { decision, replaces, gain }) = found.map_err(|e| e.to_string())? else {
                continue;
            };
            let grounds = format!("replacing {} {gain}", replaces.join(", "));
            let referee = &means.board.referee;
            referee.observe(Agent::Rebalancing, subject(standing), &grounds);
            let begun = if decision.claims.is_empty() {
                // The search may have taken seconds, and no new node's boot gives a second look.
                let cache = means.cache.borrow().clone().snapshot();
                let fleet = cluster::assemble(&cache, &[], scene.catalog);
                let old = dispensable(&replaces, &fleet, &cache);
                let why = "its pods fit on other nodes";
                !old.is_empty() && self.replace(round, standing, &old, why).await?
            } else {
                // New nodes would be wasted on a replacement that the referee then refuses.
                let old: Vec<_> = fleet.iter().filter(|m| replaces.contains(&m.name)).collect();
                referee.rehearse(proposal(standing, &old, &grounds)).is_ok()
                    && self.claim(round, standing, &decision.claims, "rebalancing", None).await?
            };
            if begun {
                self.announce(standing, decision, Some(gain), Some(grounds), scene.now);
            }
        }
        Ok(())
    }

    /// Deletes the old nodes' claims. Returns false if the referee refuses.
    async fn replace(
        &mut self,
        round: &Round<'_>,
        standing: &Standing,
        old: &[&Machine],
        why: &str,
    ) -> Result<bool, String> {
        let names = old.iter().map(|machine| &*machine.name).collect::<Vec<_>>().join(", ");
        let proposal = proposal(standing, old, &format!("for each of {names}, {why}"));
        let Ok(grant) = self.means.board.referee.propose(proposal) else { return Ok(false) };
        let deleted = self.delete(round, old, "replaced", why).await;
        grant.finish(deleted.clone().map(|()| format!("deleted the NodeClaims {names}")));
        deleted.map(|()| true)
    }
}

fn subject(standing: &Standing) -> String {
    format!("SpotPolicy/{}", standing.policy.name)
}

fn proposal(standing: &Standing, old: &[&Machine], reason: &str) -> Proposal {
    let workloads: BTreeSet<_> = old.iter().flat_map(|m| &m.pods).map(|p| &*p.workload).collect();
    Proposal {
        workloads: workloads.into_iter().map(String::from).collect(),
        nodes: old.iter().filter_map(|m| Some(m.node.as_ref()?.name.clone())).collect(),
        ..Proposal::new(Action::ReplaceNodes, subject(standing), reason)
    }
}
