//! Bounds on how much may be taken: caps, pool share and NodePool limits.

use std::collections::BTreeMap;

use super::scene::{OfferingKey, Origin};
use super::{Findings, Scene, ViolationKind as Kind};
use crate::{CapacityType, NodePool, Resources, label};

/// Shares are decimal fractions: 0.1 × 30 must round as 3 does.
pub(super) const SHARE_ROUNDING: f64 = 1e-9;

#[derive(Default)]
struct Usage {
    cap: Option<u32>,
    new_nodes: u64,
    running_nodes: u64,
    new_pods: f64,
    running_pods: f64,
}

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let request = scene.request;
    let mut usage: BTreeMap<OfferingKey, Usage> = BTreeMap::new();
    let mut all_pods: f64 = request.workloads.iter().map(|w| f64::from(w.count)).sum();
    for candidate in &scene.candidates {
        let mut unknown = Usage::default();
        let used = candidate.offering.map_or(&mut unknown, |key| usage.entry(key).or_default());
        used.new_pods +=
            candidate.added.iter().map(|a| (a.count * candidate.nodes) as f64).sum::<f64>();
        match candidate.origin {
            Origin::New(bought) => {
                used.cap = bought.machine.offering.cap;
                used.new_nodes += candidate.nodes;
            }
            Origin::Running(node) => {
                let pods: f64 = node.pods.iter().map(|w| f64::from(w.count)).sum();
                used.running_nodes += 1;
                used.running_pods += pods;
                all_pods += pods;
            }
        }
    }

    let share = (request.policy.max_pool_share * all_pods - SHARE_ROUNDING).ceil().max(1.0);
    for (key, used) in usage {
        let spot = key.capacity_type == CapacityType::Spot;
        let (nodes, cap) = match used.cap {
            Some(cap) => (used.new_nodes + used.running_nodes, Some(cap)),
            None => (used.new_nodes, spot.then_some(scene.plan.unknown_cap)),
        };
        if let Some(cap) = cap.filter(|cap| nodes > u64::from(*cap)) {
            found.add(Kind::Cap, key, format!("has {nodes} nodes, but a cap of {cap}"));
        }
        let pods = used.new_pods + used.running_pods;
        if spot && used.new_pods > 0.0 && pods > share {
            found.add(Kind::PoolShare, key, format!("holds {pods} pods; at most {share}"));
        }
    }

    for pool in &request.node_pools {
        check_limits(scene, pool, found);
    }
}

fn check_limits(scene: &Scene, pool: &NodePool, found: &mut Findings) {
    let new = scene.bought().filter(|(_, b)| b.group.node_pool.as_ref() == Some(&pool.name));
    let new: Vec<_> = new
        .map(|(candidate, b)| (&b.machine.instance_type.kubelet.capacity, candidate.nodes))
        .collect();
    let mut compare = |name: &str, limit: Option<u64>, amount: &dyn Fn(&Resources) -> u64| {
        let Some(limit) = limit else { return };
        let added: u128 =
            new.iter().map(|(r, nodes)| u128::from(amount(r)) * u128::from(*nodes)).sum();
        if added == 0 {
            return;
        }
        let running = scene
            .running()
            .filter(|(candidate, _)| candidate.label(label::NODE_POOL) == Some(&pool.name));
        let total =
            added + running.map(|(_, node)| u128::from(amount(&node.capacity))).sum::<u128>();
        if total > limit.into() {
            found.add(
                Kind::Limit,
                &pool.name,
                format!("has {total} of {name}, but a limit of {limit}"),
            );
        }
    };
    compare("cpu", pool.limits.cpu.map(|cpu| cpu.0), &|r| r.cpu.0);
    compare("memory", pool.limits.memory.map(|memory| memory.0), &|r| r.memory.0);
    compare("nodes", pool.limits.nodes, &|_| 1);
    for (name, limit) in &pool.limits.extended {
        compare(name, Some(*limit), &|r| r.extended(name));
    }
}
