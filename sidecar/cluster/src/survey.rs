//! What the controller and the agents tell each other through the board.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_board::{PoolKey, Survey, SurveyedNode, SurveyedPod};
use spotwright_optimizer::{CapacityType, Market, label};

use crate::fleet::{Machine, Phase};
use crate::objects::{LivePod, Owner};
use crate::offering_key::OfferingKey;
use crate::planner::lessons;
use crate::scene::Scene;
use crate::standing::Standing;

/// The scene's market is without the agents' own advice, which would otherwise feed itself.
pub(crate) fn survey(scene: &Scene, fleet: &[Machine], standings: &[Standing]) -> Survey {
    let learned: Vec<_> = standings.iter().map(|s| lessons(scene, s, fleet).risks).collect();
    let node =
        |machine: &Machine| {
            let names_it = |s: &Standing| machine.pool().is_some_and(|pool| s.policy.names(pool));
            let at = standings.iter().position(names_it);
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
                pool: key.cloned().map(|OfferingKey { instance_type, zone, capacity_type }| {
                    PoolKey { instance_type, zone, capacity_type }
                }),
                price: offering.zip(name).map(|(offering, name)| match standing {
                    Some(standing) => standing.settings.plan.price_of(name, offering),
                    None => offering.price,
                }),
                cpu_score: instance_type.and_then(|t| t.scores.cpu).map(|score| score.value),
                monthly_risk: learned().or(offering.map(|offering| offering.planned_risk())),
                pods: machine.pods.iter().map(|pod| surveyed(pod)).collect(),
            }
        };
    let waiting = scene.cache.pods.iter().filter(|pod| pod.refused.is_some());
    Survey {
        at: scene.now,
        nodes: fleet.iter().filter(|m| !m.is_ahead_of_its_claim()).map(node).collect(),
        waiting: waiting.map(|pod| surveyed(pod)).collect(),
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

/// The market with the risk agent's advice in it. It is made anew only when either changes.
#[derive(Default)]
pub(crate) struct AdvisedMarket {
    published: Arc<Market>,
    risks: BTreeMap<PoolKey, f64>,
    advised: Arc<Market>,
}

impl AdvisedMarket {
    pub fn get(&mut self, published: &Arc<Market>, risks: &BTreeMap<PoolKey, f64>) -> Arc<Market> {
        if !Arc::ptr_eq(published, &self.published) || *risks != self.risks {
            (self.published, self.risks) = (published.clone(), risks.clone());
            self.advised = published.clone();
            for (key, risk) in risks.iter().filter(|(_, risk)| (0.0..=1.0).contains(*risk)) {
                let types = Arc::make_mut(&mut self.advised).instance_types.iter_mut();
                let offerings = (types.filter(|t| t.name == key.instance_type))
                    .flat_map(|t| &mut t.offerings)
                    .filter(|o| (&o.zone, o.capacity_type) == (&key.zone, key.capacity_type));
                for offering in offerings.filter(|o| o.capacity_type == CapacityType::Spot) {
                    if *risk > offering.planned_risk() {
                        (offering.risk, offering.risk_estimated) = (Some(*risk), true);
                    }
                }
            }
        }
        self.advised.clone()
    }
}
