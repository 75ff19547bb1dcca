//! The cluster as the controller posts it for the agents and the dashboard.

use spotwright_board::{Survey, SurveyedNode, SurveyedPod};
use spotwright_optimizer::label;

use crate::fleet::{Machine, Phase};
use crate::objects::{LivePod, Owner};
use crate::planner::lessons;
use crate::scene::Scene;
use crate::standing::Standing;

/// The scene's market is without the agents' own advice, which would otherwise feed itself.
pub(crate) fn survey(scene: &Scene, fleet: &[Machine], standings: &[Standing]) -> Survey {
    let learned: Vec<_> = standings.iter().map(|s| lessons(scene, s, fleet).risks).collect();
    let node = |machine: &Machine| {
        let at = standings.iter().position(|standing| machine.is_under(&standing.policy));
        let (standing, key) = (at.and_then(|at| standings.get(at)), machine.offering.as_ref());
        let offering = key.and_then(|key| scene.catalog.offering(key));
        let name = machine.labels.get(label::INSTANCE_TYPE);
        let instance_type = name.and_then(|name| scene.catalog.instance_type(name));
        let learned = || learned.get(at?)?.get(key?).copied();
        SurveyedNode {
            name: machine.node.as_ref().map(|node| node.name.clone()),
            claim: machine.claim.as_ref().map(|claim| claim.name.clone()),
            policy: standing.map(|standing| standing.policy.name.clone()),
            claimed_by_spotwright: machine.is_ours(),
            created: machine.claim.as_ref().map(|claim| claim.created),
            initialized: machine.claim.as_ref().and_then(|claim| claim.initialized),
            open: machine.phase == Phase::Open,
            leaving: machine.phase == Phase::Leaving,
            labels: machine.labels.clone(),
            allocatable: machine.allocatable.clone(),
            pool: key.cloned(),
            price: offering.zip(name).map(|(offering, name)| match standing {
                Some(standing) => standing.settings.plan.price_of(name, offering),
                None => offering.price,
            }),
            cpu_score: instance_type.and_then(|t| t.scores.cpu).map(|score| score.value),
            monthly_risk: learned().or(offering.map(|offering| offering.planned_risk())),
            pods: machine.pods.iter().map(|pod| surveyed(pod)).collect(),
        }
    };
    Survey {
        at: scene.now,
        nodes: fleet.iter().filter(|m| !m.is_ahead_of_its_claim()).map(node).collect(),
        waiting_pods: scene.cache.pods.iter().filter(|pod| pod.refused.is_some()).count(),
        reference_cpu_score: scene.catalog.market.reference.cpu.map(|score| score.value),
    }
}

fn surveyed(pod: &LivePod) -> SurveyedPod {
    SurveyedPod {
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        workload: pod.workload.clone(),
        shape: pod.shape.clone(),
        created: pod.created,
        terminating: pod.terminating,
        movable: pod.owner == Owner::Controller && !pod.do_not_disrupt,
    }
}
