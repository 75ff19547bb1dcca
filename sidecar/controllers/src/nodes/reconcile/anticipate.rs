//! Launches and releases nodes for forecast replicas, with the referee's leave.

use spotwright_control::nodes::anticipation::{Phantoms, purchase, to_release};
use spotwright_control::referee::{Action, Proposal};
use spotwright_core::cluster::Machine;

use super::provision::new_order;
use super::{Leader, Round};

impl Leader<'_> {
    pub(super) async fn anticipate(&mut self, round: &Round<'_>) -> Result<(), String> {
        let Round { scene, fleet, standings, .. } = round;
        let board = &self.means.board;
        self.turns.note(fleet, board.referee.rules().dwell, scene.now);
        // Real pods come first, and how much room is free is not known until they have theirs.
        if self.batch.opened().is_some()
            || self.unseen.is_waiting()
            || fleet.iter().any(Machine::is_unsized)
        {
            return Ok(());
        }
        let opted_in = standings.iter().any(|s| s.settings.launch_ahead_budget.is_some());
        let expected = if opted_in { board.expected.borrow().clone() } else { Default::default() };
        let phantoms = Phantoms::seat(scene, fleet, &expected);
        self.release_spares(round, &phantoms).await?;
        if self.unseen.is_waiting() {
            return Ok(());
        }
        self.launch_spares(round, &phantoms).await
    }

    async fn launch_spares(
        &mut self,
        round: &Round<'_>,
        phantoms: &Phantoms,
    ) -> Result<(), String> {
        let Round { scene, fleet, standings, .. } = round;
        let Some(lack) = self.turns.next(&phantoms.lacking, scene.now) else { return Ok(()) };
        for standing in standings {
            let allowance = self.launch_rate.allowance(standing);
            let planned =
                purchase(scene, standing, fleet, (phantoms, lack), &new_order(), allowance);
            let Some(decision) = planned.map_err(|e| e.to_string())? else { continue };
            let (workload, replicas) = (&*lack.workload, lack.expectation.replicas);
            let grounds = format!("{workload} is forecast to need {replicas} replicas");
            let (nodes, cost) = (decision.claims.len(), decision.assignment.plan.totals.cost.0);
            let reason = format!("{grounds}, which takes {nodes} more nodes at ${cost:.4} an hour");
            let proposal = Proposal {
                observing: lack.expectation.observing || !standing.provisions(),
                ..proposal(workload, reason)
            };
            let Ok(grant) = self.means.board.referee.propose(proposal) else { continue };
            let claimed = self.claim(round, standing, &decision.claims, "forecast", None).await;
            grant.finish(match &claimed {
                Ok(true) => Ok(format!("claimed {nodes} nodes")),
                Ok(false) => Err("other NodeClaims appeared meanwhile".into()),
                Err(error) => Err(error.clone()),
            });
            if claimed? {
                self.means.host.planned(&decision.assignment.request, &decision.assignment.plan);
                self.announce(standing, decision, None, Some(grounds), scene.now);
            } else {
                self.turns.again(workload);
            }
            break;
        }
        Ok(())
    }

    async fn release_spares(
        &mut self,
        round: &Round<'_>,
        phantoms: &Phantoms,
    ) -> Result<(), String> {
        let released = to_release(&round.fleet, phantoms, round.scene.now);
        // The scheduler may be about to bind an untried pod to a spare.
        if released.is_empty() || round.scene.cache.pods.iter().any(|pod| pod.untried) {
            return Ok(());
        }
        for (workload, spares) in released {
            let why = format!("the replicas forecast for {workload} did not come");
            let proposal = Proposal {
                undo: true,
                nodes: spares.iter().filter_map(|m| Some(m.node.as_ref()?.name.clone())).collect(),
                ..proposal(workload, why.clone())
            };
            let Ok(grant) = self.means.board.referee.propose(proposal) else { continue };
            let deleted = self.delete(round, &spares, "unused", &why).await;
            grant.finish(deleted.clone().map(|()| format!("deleted {} NodeClaims", spares.len())));
            deleted?;
        }
        Ok(())
    }
}

fn proposal(workload: &str, reason: String) -> Proposal {
    Proposal {
        workloads: vec![workload.into()],
        ..Proposal::new(Action::LaunchAhead, workload, reason)
    }
}
