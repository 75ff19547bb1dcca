//! Launches and releases nodes for forecast replicas, if the referee grants it.

use spotwright_control::nodes::anticipation::{ForecastPods, purchase, to_release};
use spotwright_control::referee::{Action, Proposal};
use spotwright_core::cluster::StateNode;

use super::provision::new_order;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn anticipate(&mut self, round: &Round<'_>) -> Result<(), String> {
        let Round { context, fleet, forecast_pods, .. } = round;
        self.queue.note(fleet, self.shared.state.referee.rules().dwell, context.now);
        if self.batch.opened().is_some()
            || self.pending_writes.is_waiting()
            || fleet.iter().any(StateNode::is_unsized)
        {
            return Ok(());
        }
        self.release_headroom(round, forecast_pods).await?;
        if self.pending_writes.is_waiting() {
            return Ok(());
        }
        self.launch_headroom(round, forecast_pods).await
    }

    async fn launch_headroom(
        &mut self,
        round: &Round<'_>,
        forecast_pods: &ForecastPods,
    ) -> Result<(), String> {
        let Round { context, fleet, policies, .. } = round;
        let Some(shortfall) = self.queue.next(&forecast_pods.shortfalls, context.now) else {
            return Ok(());
        };
        for resolved in policies {
            let (order, allowance) = (new_order(), self.launch_rate.allowance(resolved));
            let planned =
                purchase(context, resolved, fleet, (forecast_pods, shortfall), &order, allowance);
            let Some(decision) = planned.map_err(|e| e.to_string())? else { continue };
            let (workload, replicas) = (&*shortfall.workload, shortfall.expectation.replicas);
            let grounds = format!("{workload} is forecast to need {replicas} replicas");
            let (nodes, cost) = (decision.claims.len(), decision.assignment.plan.totals.cost.0);
            let reason = format!("{grounds}, which takes {nodes} more nodes at ${cost:.4} an hour");
            let proposal = Proposal {
                observing: shortfall.expectation.observing || !resolved.provisions(),
                ..proposal(workload, &reason)
            };
            let Ok(grant) = self.shared.state.referee.propose(proposal) else { continue };
            let claimed = self.claim(round, resolved, &decision.claims, "forecast", None).await;
            grant.finish(match &claimed {
                Ok(true) => Ok(format!("claimed {nodes} nodes")),
                Ok(false) => Err("other NodeClaims appeared meanwhile".into()),
                Err(error) => Err(error.clone()),
            });
            if claimed? {
                self.shared.host.planned(&decision.assignment.request, &decision.assignment.plan);
                self.announce(resolved, decision, None, Some(grounds), context.now);
            } else {
                self.queue.requeue(workload);
            }
            break;
        }
        Ok(())
    }

    async fn release_headroom(
        &mut self,
        round: &Round<'_>,
        forecast_pods: &ForecastPods,
    ) -> Result<(), String> {
        let released = to_release(&round.fleet, forecast_pods, round.context.now);
        // The scheduler may be about to bind an untried pod to a headroom node.
        if released.is_empty() || round.context.cluster.pods.iter().any(|pod| pod.untried) {
            return Ok(());
        }
        for (workload, headroom) in released {
            let why = format!("the replicas forecast for {workload} did not come");
            let nodes = headroom.iter().filter_map(|node| node.node_name());
            let proposal = Proposal { undo: true, ..proposal(workload, &why).touching([], nodes) };
            let Ok(grant) = self.shared.state.referee.propose(proposal) else { continue };
            let deleted = self.delete(round, &headroom, "unused", &why).await;
            grant
                .finish(deleted.clone().map(|()| format!("deleted {} NodeClaims", headroom.len())));
            deleted?;
        }
        Ok(())
    }
}

fn proposal(workload: &str, reason: &str) -> Proposal {
    Proposal::new(Action::LaunchAhead, workload, reason).touching([workload], [])
}
