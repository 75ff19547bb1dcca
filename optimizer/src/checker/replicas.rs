//! No spot node gains a pod that leaves it with every replica of a workload.

use std::collections::{HashMap, HashSet};

use super::cluster::Origin;
use super::{Cluster, Findings, ViolationKind as Kind};

pub(super) fn check(cluster @ Cluster { request, plan, .. }: &Cluster, found: &mut Findings) {
    let exempt: HashSet<&str> = match request.policy.spread_replicas {
        Some(true) => HashSet::new(),
        None if plan.safety.spread_replicas => {
            plan.safety.together.iter().map(|id| &**id).collect()
        }
        _ => return,
    };
    let mut replicas = HashMap::<_, u64>::new();
    for pods in request.running_nodes.iter().flat_map(|node| &node.pods).chain(&request.workloads) {
        *replicas.entry(pods.owner()).or_default() += u64::from(pods.count);
    }
    for node in cluster.nodes.iter().filter(|node| node.is_spot() && !node.added.is_empty()) {
        let mut held = HashMap::<_, u64>::new();
        node.added
            .iter()
            .for_each(|added| *held.entry(added.workload.owner()).or_default() += added.count);
        if let Origin::Running(running) = node.origin {
            running.pods.iter().for_each(|pods| {
                _ = held.entry(pods.owner()).and_modify(|n| *n += u64::from(pods.count))
            });
        }
        for owner in node.added.iter().map(|added| added.workload.owner()) {
            if held[owner] > 1 && held[owner] == replicas[owner] && !exempt.contains(owner) {
                found.add(Kind::Replicas, owner, format!("has every replica on one {node}"));
            }
        }
    }
}
