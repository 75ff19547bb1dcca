//! Bounds on how much may be taken: caps, pool share and NodePool limits.

use std::collections::BTreeMap;

use super::cluster::{OfferingKey, Origin};
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{CapacityType, NodePool, Resources, Workload, label};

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

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let request = cluster.request;
    let mut usage: BTreeMap<OfferingKey, Usage> = BTreeMap::new();
    let mut all_pods = Workload::total(&request.workloads) as f64;
    for node in &cluster.nodes {
        let mut unknown = Usage::default();
        let used = node.offering.map_or(&mut unknown, |key| usage.entry(key).or_default());
        used.new_pods += node.added.iter().map(|a| (a.count * node.count) as f64).sum::<f64>();
        match node.origin {
            Origin::New(bought) => {
                used.cap = bought.offering.cap;
                used.new_nodes += node.count;
            }
            Origin::Running(running) => {
                let pods = Workload::total(&running.pods) as f64;
                used.running_nodes += 1;
                used.running_pods += pods;
                all_pods += pods;
            }
        }
    }

    // The plan says how far the default share holds.
    let share =
        request.policy.max_pool_share.min(cluster.plan.safety.max_pool_share.unwrap_or(1.0));
    let share = (share * all_pods - SHARE_ROUNDING).ceil().max(1.0);
    for (key, used) in usage {
        let spot = key.capacity_type == CapacityType::Spot;
        let (nodes, cap) = match used.cap {
            Some(cap) => (used.new_nodes + used.running_nodes, Some(cap)),
            None => (used.new_nodes, spot.then_some(cluster.plan.unknown_cap)),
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
        check_limits(cluster, pool, found);
    }
}

fn check_limits(cluster: &Cluster, pool: &NodePool, found: &mut Findings) {
    let new = cluster.bought().filter(|(_, b)| b.group.node_pool.as_ref() == Some(&pool.name));
    let new: Vec<_> =
        new.map(|(node, b)| (&b.instance_type.kubelet.capacity, node.count)).collect();
    let mut compare = |name: &str, limit: Option<u64>, amount: &dyn Fn(&Resources) -> u64| {
        let Some(limit) = limit else { return };
        let added: u128 =
            new.iter().map(|(r, nodes)| u128::from(amount(r)) * u128::from(*nodes)).sum();
        if added == 0 {
            return;
        }
        let running =
            cluster.running().filter(|(node, _)| node.label(label::NODE_POOL) == Some(&pool.name));
        let total =
            added + running.map(|(_, running)| u128::from(amount(&running.capacity))).sum::<u128>();
        if total > limit.into() {
            let problem = format!("has {total} of {name}, but a limit of {limit}");
            found.add(Kind::Limit, &pool.name, problem);
        }
    };
    compare("cpu", pool.limits.cpu.map(|cpu| cpu.0), &|r| r.cpu.0);
    compare("memory", pool.limits.memory.map(|memory| memory.0), &|r| r.memory.0);
    compare("nodes", pool.limits.nodes, &|_| 1);
    for (name, limit) in &pool.limits.extended {
        compare(name, Some(*limit), &|r| r.extended(name));
    }
}
