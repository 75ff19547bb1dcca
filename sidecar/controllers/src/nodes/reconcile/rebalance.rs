//! Begins waves and takes their steps, if the referee grants them.

use std::time::Duration;

use itertools::Itertools;
use spotwright_control::nodes::learning::History;
use spotwright_control::nodes::rebalancing::progress::{Step, step};
use spotwright_control::nodes::rebalancing::{Proposed, Wave};
use spotwright_control::nodes::view::RebalancingView;
use spotwright_control::nodes::{ReconcileContext, ResolvedPolicy};
use spotwright_control::referee::{Action, Agent, Proposal};
use spotwright_core::cluster::{Phase, StateNode, allowances};
use tokio::time::Instant;

use super::history::StoredHistory;
use super::{Leader, Round};

/// Each check replays the scheduler, which is too slow for every round.
const STEP_INTERVAL: Duration = Duration::from_secs(1);

impl Leader<'_> {
    pub(super) async fn rebalance(
        &mut self,
        round: &Round<'_>,
        stored: &mut StoredHistory,
    ) -> Result<(), String> {
        let Round { context, policies, .. } = round;
        self.looks.retain(|uid, _| context.policies.iter().any(|policy| policy.uid == *uid));
        // Without the hold, Karpenter would buy nodes for the pods that wait at a gate.
        let may_steer = self.may_gate() && self.shared.hold.error.borrow().is_none();
        for wave in &mut stored.history.waves {
            if !self.may_gate() || wave.end.is_some() {
                wave.places.clear();
            }
        }
        for resolved in policies {
            let looks = self.looks.entry(resolved.policy.uid.clone()).or_default();
            looks.keeper.note(context, resolved);
        }
        // Pods that wait come first, and the room that is free is not known until they have their nodes.
        if self.batch.opened().is_some() || self.pending_writes.is_waiting() {
            return Ok(());
        }
        if self.stepped.is_none_or(|at| at.elapsed() >= STEP_INTERVAL) {
            self.stepped = Some(Instant::now());
            self.advance(round, &mut stored.history).await?;
        }
        for resolved in policies {
            let looks = self.looks.entry(resolved.policy.uid.clone()).or_default();
            let due = looks.end(round, resolved)?;
            if context.history.is_moving(&resolved.policy.name) {
                looks.pace.moved();
            } else if due.is_empty() {
                self.reporter
                    .metrics
                    .searches
                    .inc_by(looks.begin(round, resolved, may_steer).into());
            }
            let mut allowance = self.launch_rate.allowance(resolved);
            for proposed in due {
                let Some(left) = allowance.checked_sub(proposed.decision.claims.len()) else {
                    break;
                };
                allowance = left;
                // Each wave counts on the room that those before it leave.
                if !self.begin(round, resolved, proposed, stored).await? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Stores the wave and claims its nodes. Returns false if it may not begin.
    async fn begin(
        &mut self,
        round: &Round<'_>,
        resolved: &ResolvedPolicy,
        Proposed { mut wave, decision, .. }: Proposed,
        stored: &mut StoredHistory,
    ) -> Result<bool, String> {
        let (referee, now, grounds) =
            (&self.shared.state.referee, round.context.now, wave.to_string());
        if !resolved.provisions() {
            self.reporter.proposed(&resolved.policy, &wave, now);
            return Ok(true);
        }
        let old: Vec<_> = round
            .fleet
            .iter()
            .filter(|node| wave.replaces(node) && node.phase == Phase::Initialized)
            .collect();
        referee.observe(Agent::Rebalancing, subject(&wave), &grounds);
        // New nodes would be wasted on a wave that the cluster has overtaken, or that the referee then refuses.
        if old.len() < wave.old.len() || referee.dry_run(proposal(&wave, &old, &grounds)).is_err() {
            return Ok(false);
        }
        wave.began = now;
        stored.history.waves.push(wave.clone());
        let saved = stored.save(&self.shared.store).await;
        let claimed = match stored.is_saved() {
            true => self.claim(round, resolved, &decision.claims, "rebalancing", None).await,
            false => Ok(false),
        };
        // After an error some claims may exist, and the wave's next step deals with those.
        if claimed == Ok(false) {
            stored.history.waves.pop();
            return saved.map(|()| false);
        }
        self.reporter.metrics.wave_began(&resolved.policy, &wave);
        self.announce(resolved, decision, Some(wave.gain()), Some(grounds), now);
        claimed
    }

    async fn advance(&mut self, round: &Round<'_>, history: &mut History) -> Result<(), String> {
        let Round { context, fleet, policies, .. } = round;
        if history.running_waves().next().is_none() {
            return Ok(());
        }
        let allowed = allowances(
            context.cluster.node_pools.iter().map(|pool| &**pool),
            fleet.iter(),
            context.now,
        );
        for wave in history.waves.iter_mut().filter(|wave| wave.end.is_none()) {
            let resolved = policies.iter().find(|resolved| resolved.policy.name == wave.policy);
            let step = step(wave, context, resolved, fleet, &allowed);
            match &step {
                Step::Wait | Step::Crowded => wave.take(&step, context.now),
                Step::Drain(old) => {
                    let names = old.iter().map(|node| &*node.name).join(", ");
                    let asked =
                        proposal(wave, old, &format!("there is room for the pods of {names}"));
                    let Ok(grant) = self.shared.state.referee.propose(asked) else { continue };
                    wave.take(&step, context.now);
                    let deleted =
                        self.delete(round, old, "replaced", "there is room for its pods").await;
                    grant.finish(
                        deleted.clone().map(|()| format!("deleted the NodeClaims {names}")),
                    );
                    // The next wave's check must see these pods on the move.
                    return deleted;
                }
                Step::End(_, unused) => {
                    self.delete(round, unused, "abandoned", "its wave has ended without using it")
                        .await?;
                    wave.take(&step, context.now);
                    let policy = context.policies.iter().find(|policy| policy.name == wave.policy);
                    policy.inspect(|policy| self.reporter.wave_ended(policy, wave));
                    let swept = self.shared.writes.delete_failed_guards().await;
                    swept.map_err(|error| format!("cannot delete a guard: {error}"))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn rebalancing_view(&self, round: &Round, history: &History) -> RebalancingView {
        let looking =
            round.policies.iter().filter(|resolved| resolved.settings.rebalancing.is_some());
        let findings = looking.filter_map(|resolved| {
            let findings = self.looks.get(&resolved.policy.uid)?.findings.clone()?;
            let context = ReconcileContext { history, ..round.context };
            Some((resolved.policy.name.clone(), findings.updated(&context, resolved, &round.fleet)))
        });
        RebalancingView { findings: findings.collect(), waves: history.waves.clone() }
    }
}

fn subject(wave: &Wave) -> String {
    format!("SpotPolicy/{}", wave.policy)
}

fn proposal(wave: &Wave, old: &[&StateNode], reason: &str) -> Proposal {
    let workloads =
        old.iter().flat_map(|node| &node.pods).map(|pod| &*pod.workload).sorted().dedup();
    let nodes = old.iter().filter_map(|node| node.node_name());
    Proposal::new(Action::ReplaceNodes, subject(wave), reason).touching(workloads, nodes)
}
