//! Passes on what a round has decided and seen.

use std::sync::Arc;

use spotwright_control::Blocker;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::provisioning::Decision;
use spotwright_control::nodes::view::PostedPlan;
use spotwright_control::nodes::{Gain, ResolvedPolicy};
use spotwright_core::time::Time;

use super::{Leader, Round};
use crate::nodes::report::describe;

impl Leader<'_> {
    /// Shows a decision in the policy's status and Events, and in the shared state.
    pub(super) fn announce(
        &mut self,
        resolved: &ResolvedPolicy,
        decision: Decision,
        gain: Option<Gain>,
        grounds: Option<String>,
        at: Time,
    ) {
        let Some((outcome, status)) = describe(&decision, gain, grounds, at) else { return };
        let (policy, summary) = (resolved.policy.name.clone(), status.summary.clone());
        self.reporter.planned(&resolved.policy, outcome, status, at);
        let (market, request, plan) =
            (decision.market, decision.assignment.request, decision.assignment.plan);
        let (saving, gain) =
            (gain.map(|gain| gain.saving), gain.and_then(|gain| gain.work_per_dollar));
        let posted =
            PostedPlan { at, policy, outcome, summary, saving, gain, market, request, plan };
        self.shared.state.plan.send_replace(Some(Arc::new(posted)));
    }

    /// Writes each status that has changed, even after one has failed.
    pub(super) async fn report(
        &mut self,
        round: &Round<'_>,
        unable: &[(Arc<LivePolicy>, Blocker)],
    ) -> Result<(), String> {
        let Round { context, fleet, policies, .. } = round;
        let (watched, mut outcome) = (&round.watched.policies, Ok(()));
        self.reporter.hold_error.clone_from(&self.shared.hold.error.borrow());
        self.reporter.rebalancing = self.shared.state.rebalancing.borrow().clone();
        for (policy, status) in self.reporter.statuses(context, watched, fleet, policies, unable) {
            let written = self.shared.writes.set_status(&policy, &status).await;
            let explain = |error| format!("cannot write the status of {}: {error}", policy.name);
            outcome = outcome.and(written.map_err(explain));
        }
        outcome
    }
}
