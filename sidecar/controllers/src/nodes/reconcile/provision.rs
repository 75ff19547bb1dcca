//! Carries out purchases.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use chrono::Utc;
use futures::{StreamExt, stream};
use spotwright_control::nodes::node_claim::NewClaim;
use spotwright_control::nodes::provisioning::{Allowance, Batch, decide};
use spotwright_control::nodes::{Pods, ResolvedPolicy, gain_over_karpenter};
use spotwright_core::cluster::Order;
use spotwright_core::time::{Time, since};
use spotwright_k8s::events::Notice;
use spotwright_k8s::node_claim::node_claim;
use spotwright_k8s::objects;
use spotwright_k8s::writer::WriteError;
use tokio::time::Instant;

use super::{Leader, Round};

/// Requests in flight at once: well within what the API server gives one client.
pub(super) const CONCURRENCY: usize = 16;
/// How long to wait for the watch to show a claim, before solving again without it.
const WATCH_LAG: Duration = Duration::from_secs(2);

pub(super) fn new_order() -> Order {
    Order {
        plan: format!("{:06x}", RandomState::new().hash_one(()) & 0xff_ffff),
        ..Order::default()
    }
}

impl Leader<'_> {
    pub(super) async fn provision(
        &mut self,
        round: &Round<'_>,
        mut pending: Pods,
    ) -> Result<(), String> {
        let Round { context, fleet, policies, .. } = round;
        let Some(window) = Batch::window(policies) else {
            self.batch.close(fleet, context.now);
            return Ok(());
        };
        let more_coming = self.batch.is_more_coming(context.cluster, context.now);
        let lags = |(name, at): &(String, Instant)| {
            context.cluster.claims.get(name).is_none() && at.elapsed() < WATCH_LAG
        };
        if self.missed.as_ref().is_some_and(lags)
            || !self.batch.is_due(window, more_coming, fleet, context.now)
        {
            return Ok(());
        }
        // Closed first, so that a solve that panics is not tried again at once.
        let batch = self.batch.clone();
        self.batch.close(fleet, context.now);

        let (mut outcome, mut ceded) = (Ok(()), None);
        for resolved in policies {
            let may_steer = self.turns.is_ours(context.now)
                && self.may_gate()
                && self.shared.hold.error.borrow().is_none();
            let (order, allowance) = (new_order(), self.allowance(resolved, may_steer));
            let asked = pending.clone();
            let decided = decide(context, resolved, fleet, &mut pending, &batch, &order, allowance);
            let mut decision = match decided {
                Ok(Some(decision)) => decision,
                Ok(None) => continue,
                Err(error) => {
                    let note = format!("Left to Karpenter, since planning failed: {error}");
                    let notice = Notice::on_policy(&resolved.policy, "PlanningFailed", &note);
                    self.reporter.warn_once(note.clone(), context.now, notice);
                    outcome = Err(note);
                    continue;
                }
            };
            if resolved.provisions() {
                self.try_steering(&mut decision).await;
                if !self
                    .claim(round, resolved, &decision.claims, "provisioning", batch.opened())
                    .await?
                {
                    self.batch = batch;
                    return Ok(());
                }
                for (node, pods) in &decision.assignment.on_running {
                    self.nominations.nominate(pods, node, false);
                }
                ceded = Some(decision.ceded(ceded.as_ref().unwrap_or(&asked)).cloned().collect());
            }
            self.shared.host.planned(&decision.assignment.request, &decision.assignment.plan);
            let gain = gain_over_karpenter(context, &decision);
            self.announce(resolved, decision, gain, None, context.now);
        }
        self.turns.cede(
            &ceded
                .unwrap_or_else(|| pending.into_iter().filter(|pod| pod.node.is_none()).collect()),
        );
        outcome
    }

    /// Whether the round knows every NodeClaim that exists.
    async fn is_current(&mut self, round: &Round<'_>) -> Result<bool, String> {
        let present = self.shared.writes.claim_names().await;
        let mut present = present.map_err(|e| format!("cannot list NodeClaims: {e}"))?.into_iter();
        let known: HashSet<_> = round.fleet.iter().map(|node| &node.name).collect();
        let missed =
            present.find(|name| !known.contains(name) && !self.pending_writes.is_created(name));
        self.missed = missed.map(|name| (name, Instant::now()));
        Ok(self.missed.is_none())
    }

    fn allowance(&mut self, resolved: &ResolvedPolicy, may_steer: bool) -> Allowance {
        let looks = self.looks.get(&resolved.policy.uid);
        let is_restless = looks.is_some_and(|looks| looks.keeper.is_restless());
        Allowance { nodes: self.launch_rate.allowance(resolved), may_steer, is_restless }
    }

    /// Creates the claims. Returns false, having made none, if others have appeared since the snapshot.
    pub(super) async fn claim(
        &mut self,
        round: &Round<'_>,
        resolved: &ResolvedPolicy,
        claims: &[NewClaim],
        reason: &str,
        waiting_since: Option<Time>,
    ) -> Result<bool, String> {
        if claims.is_empty() {
            return Ok(true);
        }
        if !self.is_current(round).await? {
            return Ok(false);
        }
        let writes = &self.shared.writes;
        let pools = &round.watched.node_pools;
        let made = claims
            .iter()
            .filter_map(|claim| Some((claim, node_claim(claim, pools.get(&claim.pool.name)?))));
        let mut replies = stream::iter(made)
            .map(|(claim, object)| async move {
                let reply = writes.create_claim(&object).await;
                (claim, object, reply)
            })
            .buffer_unordered(CONCURRENCY);
        let (mut created, mut problem) = (0, None);
        while let Some((claim, object, reply)) = replies.next().await {
            self.nominations.nominate(&claim.pods, &claim.name, true);
            if let (Ok(()) | Err(WriteError::Unanswered(_)), Ok(claim)) =
                (&reply, objects::claim(&object, Utc::now()))
            {
                self.pending_writes.create(claim);
            }
            match reply {
                Ok(()) => {
                    created += 1;
                    self.batch.served(&claim.pods);
                }
                Err(error) => problem = Some(format!("cannot create a NodeClaim: {error}")),
            }
        }
        let waited = waiting_since.map(|at| since(at, Utc::now()));
        self.reporter.metrics.claimed(&resolved.policy, reason, created, waited);
        let Some(problem) = problem else { return Ok(true) };
        self.reporter
            .publish(Notice::on_policy(&resolved.policy, "ClaimFailed", &problem).warning());
        Err(problem)
    }
}
