//! The cluster as the controller posts it for the agents and the dashboard.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Machine, Phase};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Policy, label};

use crate::nodes::context::Scene;
use crate::nodes::planner::{Planner, lessons};
use crate::nodes::resolved_policy::Standing;
use crate::nodes::view::{PolicyPods, Survey, SurveyedNode, SurveyedPod};

/// The scene's market is without the agents' own advice, which would otherwise feed itself.
pub fn survey(
    scene: &Scene,
    fleet: &[Machine],
    standings: &[Standing],
    demands: &mut Demands,
) -> Survey {
    let learned: Vec<_> = standings.iter().map(|s| lessons(scene, s, fleet).risks).collect();
    let list_prices = Policy::default();
    let node = |machine: &Machine| {
        let at = standings.iter().position(|standing| standing.policy.covers(machine));
        let (standing, key) = (at.and_then(|at| standings.get(at)), machine.offering.as_ref());
        let offering = key.and_then(|key| scene.catalog.offering(key));
        let name = machine.labels.get(label::INSTANCE_TYPE);
        let instance_type = name.and_then(|name| scene.catalog.instance_type(name));
        let policy = standing.map_or(&list_prices, |standing| &standing.settings.plan);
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
            taints: machine.taints.clone(),
            daemons: machine.daemons.clone(),
            price: scene.catalog.price(&machine.labels, policy).map(|price| price.hourly),
            cpu_score: instance_type.and_then(|t| t.scores.cpu).map(|score| score.value),
            monthly_risk: learned().or(offering.map(|offering| offering.planned_risk())),
            pods: machine.pods.iter().map(|pod| surveyed(pod, scene.cache)).collect(),
        }
    };
    Survey {
        at: scene.now,
        nodes: fleet.iter().filter(|m| !m.is_ahead_of_its_claim()).map(node).collect(),
        waiting_pods: scene.cache.pods.iter().filter(|pod| pod.refused.is_some()).count(),
        reference_cpu_score: scene.catalog.market.reference.cpu.map(|score| score.value),
        demands: demands.get(scene, fleet, standings),
    }
}

/// Each policy's running pods as a request. Making them takes a pass over every pod, so they are kept for a while.
#[derive(Default)]
pub struct Demands {
    latest: Arc<Vec<PolicyPods>>,
    /// When they were made, and a hash of the pods then.
    made: Option<(Time, u64)>,
}

impl Demands {
    /// After a change of the pods.
    const SOONEST: Duration = Duration::from_secs(3);
    /// Prices and NodePools change too.
    const LATEST: Duration = Duration::from_mins(1);

    fn get(
        &mut self,
        scene: &Scene,
        fleet: &[Machine],
        standings: &[Standing],
    ) -> Arc<Vec<PolicyPods>> {
        let pods = fleet.iter().flat_map(|machine| machine.pods.iter().chain(&machine.seated));
        let shapes = pods.filter(|pod| !pod.terminating).map(|pod| pod.shape_id);
        let hash = shapes.fold(standings.len() as u64, u64::wrapping_add);
        let is_due = |(at, old): (Time, u64)| {
            since(at, scene.now) >= if old == hash { Self::LATEST } else { Self::SOONEST }
        };
        if self.made.is_none_or(is_due) {
            let demand = |standing| Planner::new(scene, standing, fleet).afresh(fleet);
            self.latest = Arc::new(standings.iter().map(demand).collect());
            self.made = Some((scene.now, hash));
        }
        self.latest.clone()
    }
}

fn surveyed(pod: &Arc<LivePod>, cache: &ClusterSnapshot) -> SurveyedPod {
    SurveyedPod {
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        workload: pod.workload.clone(),
        shape: pod.shape.clone(),
        successor: cache.constraints(&cache.successor(pod)),
        created: pod.created,
        terminating: pod.terminating,
        movable: pod.may_be_evicted(),
    }
}
