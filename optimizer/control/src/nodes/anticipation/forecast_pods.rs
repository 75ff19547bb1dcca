//! Where forecast replicas would go, and which have no room.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Machine, Owner, Topology};

use super::headroom::is_unused;
use crate::nodes::context::Scene;
use crate::nodes::planner::Pods;
use crate::{Expectation, Expectations};

/// Keeps one wild forecast from slowing the rounds in which real pods are served.
const MOST_PER_WORKLOAD: usize = 500;

/// One workload's phantoms that may need a node.
#[derive(Debug)]
pub struct Lack {
    pub workload: Arc<str>,
    pub expectation: Expectation,
    pub pods: Pods,
}

#[derive(Debug, Default)]
pub struct Phantoms {
    /// By machine name.
    pub seated: BTreeMap<String, Pods>,
    pub lacking: Vec<Lack>,
}

impl Phantoms {
    /// Gives phantoms the free room of `fleet`, that of spares last.
    pub fn seat(scene: &Scene, fleet: &[Machine], expected: &Expectations) -> Self {
        let mut phantoms = Self::default();
        if expected.is_empty() {
            return phantoms;
        }
        let mut live: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pod in scene.cache.pods.iter().filter(|pod| !pod.terminating) {
            if expected.get(&pod.workload).is_some_and(|e| e.expires > scene.now) {
                live.entry(&pod.workload).or_default().push(pod);
            }
        }
        let mut open: Vec<_> = fleet.iter().filter(|machine| machine.takes_pods()).collect();
        open.sort_by_key(|machine| is_unused(machine));
        let mut bins: Vec<_> = open.iter().map(|machine| machine.bin()).collect();

        // Forecasts that are only observed take no room from those that are acted on.
        let acted_on = expected.iter().filter(|(_, e)| !e.observing);
        for (workload, expectation) in acted_on.chain(expected.iter().filter(|(_, e)| e.observing))
        {
            let Some(live) = live.get(workload) else { continue };
            let mut pods = conjure(live, expectation.replicas, scene.cache);
            if pods.first().is_some_and(|pod| fits_by_room(pod)) {
                for (pod, bin) in
                    scene.cache.first_fit(&std::mem::take(&mut pods), &mut bins, Topology::Trusted)
                {
                    match bin.and_then(|bin| open.get(bin)) {
                        Some(_) if expectation.observing => {}
                        Some(on) => phantoms.seated.entry(on.name.clone()).or_default().push(pod),
                        None => pods.push(pod),
                    }
                }
            }
            if !pods.is_empty() {
                let (workload, expectation) = (workload.clone(), *expectation);
                phantoms.lacking.push(Lack { workload, expectation, pods });
            }
        }
        phantoms
    }

    /// `fleet` with the room of the seated phantoms taken.
    pub(super) fn haunt(&self, fleet: &[Machine]) -> Vec<Machine> {
        let mut fleet = fleet.to_vec();
        for machine in &mut fleet {
            machine.seated.extend(self.seated.get(&machine.name).into_iter().flatten().cloned());
        }
        fleet
    }
}

fn conjure(live: &[&Arc<LivePod>], replicas: u32, cache: &ClusterSnapshot) -> Pods {
    let newest = live.iter().max_by_key(|pod| pod.created);
    let Some(model) = newest.filter(|pod| pod.owner == Owner::Controller && pod.understood) else {
        return Vec::new();
    };
    let model = &cache.successor(model);
    let phantom = |number| {
        let name = format!("{}#forecast-{number}", model.workload);
        let uid = name.as_str().into();
        Arc::new(LivePod { name, uid, node: None, reserved: Vec::new(), ..LivePod::clone(model) })
    };
    (live.len()..replicas as usize).take(MOST_PER_WORKLOAD).map(phantom).collect()
}

/// Otherwise only the optimizer can tell whether free room is of use to the pod.
fn fits_by_room(pod: &LivePod) -> bool {
    let shape = &pod.shape;
    shape.spread.is_empty()
        && shape.affinity.is_empty()
        && shape.anti_affinity.is_empty()
        && shape.host_ports.is_empty()
        && pod.volumes.is_empty()
}
