//! Passes on what a round has decided and seen.

use std::sync::Arc;

use spotwright_board::{Obstacle, PostedPlan};

use super::{Leader, Round};
use crate::objects::LivePolicy;
use crate::provisioning::Decision;
use crate::report::{Gain, describe};
use crate::standing::Standing;
use crate::time::Time;

impl Leader<'_> {
    /// Shows a decision in the policy's status and Events, and on the board.
    pub(super) fn announce(
        &mut self,
        standing: &Standing,
        decision: Decision,
        gain: Option<Gain>,
        grounds: Option<String>,
        at: Time,
    ) {
        let Some((outcome, status)) = describe(&decision, gain, grounds, at) else { return };
        let (policy, summary) = (standing.policy.name.clone(), status.summary.clone());
        self.reporter.planned(&standing.policy, (outcome, status), at);
        let (market, request, plan) =
            (decision.market, decision.assignment.request, decision.assignment.plan);
        let (saving, gain) =
            (gain.map(|gain| gain.saving), gain.and_then(|gain| gain.work_per_dollar));
        let posted =
            PostedPlan { at, policy, outcome, summary, saving, gain, market, request, plan };
        self.means.board.plan.send_replace(Some(Arc::new(posted)));
    }

    /// Writes each status that has changed, even after one has failed.
    pub(super) async fn report(
        &mut self,
        round: &Round<'_>,
        unable: &[(Arc<LivePolicy>, Obstacle)],
    ) -> Result<(), String> {
        let Round { scene, fleet, standings } = round;
        let mut outcome = Ok(());
        for (policy, status) in self.reporter.survey(scene, fleet, standings, unable) {
            let written = self.means.writes.set_status(&policy, &status).await;
            let explain = |error| format!("cannot write the status of {}: {error}", policy.name);
            outcome = outcome.and(written.map_err(explain));
        }
        outcome
    }
}
