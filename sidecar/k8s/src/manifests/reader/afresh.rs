//! Which of a cluster's nodes a fresh plan may replace.
//!
//! A node stays when it is no ordinary worker, or holds a pod that no new node could take.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, Node};
use spotwright_core::fit::tolerates;
use spotwright_core::{NodePool, Operator, Pod, Requirement, label};

use super::input::PodObject;
use super::warnings::Warnings;
use crate::objects::References;
use crate::objects::identity::Key;

/// Takes the nodes that can go out of `cluster`, and returns a cluster of those. Their pods then need a node.
pub(super) fn take_replaceable(
    cluster: &mut ClusterSnapshot,
    pods: &[(Key, PodObject)],
    references: &References,
    warnings: &mut Warnings,
) -> ClusterSnapshot {
    let special = |node: &Arc<Node>| Some((node.name.clone(), special_role(node)?.into()));
    let mut staying: BTreeMap<String, String> = cluster.nodes.iter().filter_map(special).collect();
    let pools: Vec<_> = cluster.node_pools.iter().map(|pool| &pool.plan).collect();
    for (_, pod) in pods.iter().filter(|(_, pod)| !pod.ownership.is_daemon) {
        if let Some(node) = pod.node().filter(|name| cluster.nodes.get(name).is_some())
            && !staying.contains_key(node)
            && !can_move(&pod.template.admit(references).0, &pools)
        {
            let reason = format!("no new node could take {}", pod.ownership.workload);
            staying.insert(node.clone(), reason);
        }
    }
    for (node, reason) in &staying {
        let clause = format!("kept as it is and left out of both costs, since {reason}");
        warnings.add(format!("Node/{node}"), clause);
    }
    let nodes = Arc::make_mut(&mut cluster.nodes.rows);
    let mut replaced = ClusterSnapshot::default();
    replaced.nodes.rows =
        Arc::new(nodes.extract_if(.., |n, _| !staying.contains_key(&**n)).collect());
    replaced
}

fn special_role(node: &Node) -> Option<&'static str> {
    let value = |key: &str| node.labels.get(key).map(String::as_str);
    if value("node-role.kubernetes.io/control-plane")
        .or(value("node-role.kubernetes.io/master"))
        .is_some()
    {
        Some("it runs the control plane")
    } else if matches!(value("eks.amazonaws.com/compute-type"), Some("fargate" | "hybrid")) {
        Some("it is no EC2 instance")
    } else if value(label::OS).is_some_and(|os| os != "linux") {
        Some("only Linux nodes are priced")
    } else {
        None
    }
}

fn can_move(pod: &Pod, pools: &[&NodePool]) -> bool {
    let selects = |possible: &dyn Fn(&Requirement) -> bool| {
        let possible = |r: &Requirement| {
            !(r.key == label::HOSTNAME && r.operator == Operator::In) && possible(r)
        };
        pod.node_selectors.iter().all(|s| s.terms.iter().any(|term| term.iter().all(possible)))
    };
    if pools.is_empty() {
        return selects(&|_| true);
    }
    let is_tolerated = |pool: &NodePool| pool.taints.iter().all(|taint| tolerates(pod, taint));
    pools.iter().any(|pool| is_tolerated(pool) && selects(&|r| could_meet(pool, r)))
}

/// Whether some node of `pool` could meet `wanted`, taking the market to have whatever the pool allows.
fn could_meet(pool: &NodePool, wanted: &Requirement) -> bool {
    if wanted.key == label::NODE_POOL {
        return wanted.allows(Some(&pool.name));
    }
    if let Some(value) = pool.labels.get(&wanted.key) {
        return wanted.allows(Some(value));
    }
    let own: Vec<_> = pool.requirements.iter().filter(|r| r.key == wanted.key).collect();
    if own.is_empty() {
        return is_given_by_the_cloud(&wanted.key) || wanted.allows(None);
    }
    let all = || own.iter().copied().chain([wanted]);
    match all().find(|r| r.operator == Operator::In) {
        Some(listed) => listed.values.iter().any(|value| all().all(|r| r.allows(Some(value)))),
        None => true,
    }
}

fn is_given_by_the_cloud(key: &str) -> bool {
    let exact = [
        label::ARCH,
        label::OS,
        label::HOSTNAME,
        label::INSTANCE_TYPE,
        label::CAPACITY_TYPE,
        "nvidia.com/gpu.present",
    ];
    exact.contains(&key)
        || [
            "topology.kubernetes.io/",
            "topology.k8s.aws/",
            "karpenter.k8s.aws/",
            "eks.amazonaws.com/instance-",
        ]
        .iter()
        .any(|p| key.starts_with(p))
}
