//! Which pods wait, and which of them already have a machine coming.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Machine, Owner, Phase, Topology};
use spotwright_core::time::{Time, since};

use crate::nodes::planner::Pods;

/// After this many nodes were claimed for a pod in vain, something is at work that we do not model.
const MOST_PURCHASES: u8 = 5;
/// An interrupted node has two minutes. Pods that stay longer are held by something, and need no node yet.
const DRAIN_TIME: Duration = Duration::from_mins(2);

#[derive(Debug, Default)]
pub struct Seats {
    by_pod: HashMap<Arc<str>, Seat>,
}

#[derive(Debug, Default)]
struct Seat {
    machine: String,
    purchases: u8,
}

impl Seats {
    /// Seats waiting pods on the machines of `fleet`, and returns the loose ones.
    pub fn fill(&mut self, cache: &ClusterSnapshot, fleet: &mut [Machine], now: Time) -> Pods {
        let waiting = waiting(cache, fleet, now);
        let uids: HashSet<_> = waiting.iter().map(|pod| &pod.uid).collect();
        self.by_pod.retain(|uid, _| uids.contains(uid));

        let mut rooms: HashMap<_, _> = (fleet.iter_mut())
            .filter(|machine| machine.is_arriving(now))
            .map(|machine| (machine.name.clone(), (machine.room(), machine)))
            .collect();
        let mut loose = Vec::new();
        for pod in waiting {
            let seat = self.by_pod.get(&pod.uid);
            // A steered pod carries its seat, so that a new leader finds it.
            let name = seat.map(|seat| &seat.machine).or(pod.reserved.last());
            match name.and_then(|name| rooms.get_mut(name)) {
                Some((room, machine)) if room.holds(&pod.shape.requests) => {
                    room.take(&pod.shape.requests);
                    machine.seated.push(pod);
                }
                _ if seat.is_some_and(|seat| seat.purchases >= MOST_PURCHASES) => {}
                _ => loose.push(pod),
            }
        }
        loose
    }

    pub fn seat(&mut self, pods: &[Arc<LivePod>], machine: &str, bought: bool) {
        for pod in pods {
            let seat = self.by_pod.entry(pod.uid.clone()).or_default();
            seat.machine = machine.into();
            seat.purchases = seat.purchases.saturating_add(bought.into());
        }
    }
}

/// The pods that Karpenter would provision for: those the scheduler refused, and those on nodes being deleted.
fn waiting(cache: &ClusterSnapshot, fleet: &[Machine], now: Time) -> Pods {
    let refused = cache.pods.iter().filter(|pod| pod.refused.is_some());
    let draining = |machine: &&Machine| {
        let deleted = machine.claim.as_ref().and_then(|claim| claim.deleted);
        machine.phase == Phase::Leaving && deleted.is_some_and(|at| since(at, now) < DRAIN_TIME)
    };
    let displaced = (fleet.iter().filter(draining).flat_map(|machine| &machine.pods))
        .filter(|pod| pod.owner == Owner::Controller && !pod.do_not_disrupt);
    let plannable =
        |pod: &&Arc<LivePod>| pod.owner != Owner::Node && !pod.terminating && pod.understood;
    refused.chain(displaced).filter(plannable).cloned().collect()
}

/// Takes out the pods that Karpenter has already provisioned for, and gives them their room.
///
/// Each of its passes covers every pod that waits at that moment.
pub(super) fn cede(cache: &ClusterSnapshot, loose: &mut Pods, fleet: &mut [Machine], now: Time) {
    let theirs = fleet.iter().filter(|machine| machine.is_karpenters() && machine.is_arriving(now));
    let Some(pass) = theirs.filter_map(|machine| Some(machine.claim.as_ref()?.created)).max()
    else {
        return;
    };
    let waits_since = |pod: &LivePod| {
        pod.refused.or_else(|| {
            let on = |m: &&Machine| m.node.as_ref().map(|node| &node.name) == pod.node.as_ref();
            fleet.iter().find(on)?.claim.as_ref()?.deleted
        })
    };
    let ceded: Pods = loose.extract_if(.., |pod| waits_since(pod) <= Some(pass)).collect();
    let mut open: Vec<_> =
        fleet.iter_mut().filter(|m| m.takes_pods() && !m.is_reserved()).collect();
    let mut bins: Vec<_> = open.iter().map(|machine| machine.bin()).collect();
    for (pod, bin) in cache.first_fit(&ceded, &mut bins, Topology::Trusted) {
        if let Some(machine) = bin.and_then(|bin| open.get_mut(bin)) {
            machine.seated.push(pod);
        }
    }
}
