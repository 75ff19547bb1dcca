//! Which of a cluster's nodes a fresh plan may replace.
//!
//! A node stays when it is no ordinary worker, or holds a pod that no new node could take.

use std::collections::BTreeMap;

use spotwright_optimizer::{NodePool, Operator, Pod, Requirement, RunningNode, label};

use super::catalog::PodObject;
use super::warnings::Warnings;
use crate::manifests::context::Context;
use crate::manifests::live::PodRole;
use crate::manifests::object::Key;
use crate::manifests::selector::tolerates_all;

/// Removes from `nodes` those that can go, and returns them. Their pods then count as demand.
pub(super) fn take_replaceable(
    nodes: &mut BTreeMap<String, RunningNode>,
    pods: &[(Key, PodObject)],
    pools: &[NodePool],
    context: &Context,
    warnings: &mut Warnings,
) -> Vec<RunningNode> {
    let mut staying: BTreeMap<String, String> = nodes
        .values()
        .filter_map(|node| Some((node.name.clone(), special_role(node)?.into())))
        .collect();
    for (key, pod) in pods.iter().filter(|(_, pod)| pod.standing.role == PodRole::Workload) {
        let Some(node) = pod.standing.node.as_ref().filter(|name| nodes.contains_key(*name)) else {
            continue;
        };
        if !staying.contains_key(node) && !can_move(&pod.draft.admit(context).0, pools) {
            staying.insert(
                node.clone(),
                format!("no new node could take {}", pod.standing.workload(key)),
            );
        }
    }
    let replaceable =
        nodes.extract_if(.., |name, _| !staying.contains_key(name)).map(|(_, node)| node).collect();
    for (node, reason) in staying {
        warnings.add(
            format!("Node/{node}"),
            format!("kept as it is and left out of both costs, since {reason}"),
        );
    }
    replaceable
}

fn special_role(node: &RunningNode) -> Option<&'static str> {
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

fn can_move(pod: &Pod, pools: &[NodePool]) -> bool {
    let selects = |possible: &dyn Fn(&Requirement) -> bool| {
        let possible = |r: &Requirement| {
            !(r.key == label::HOSTNAME && r.operator == Operator::In) && possible(r)
        };
        pod.node_selectors.iter().all(|s| s.terms.iter().any(|term| term.iter().all(possible)))
    };
    if pools.is_empty() {
        return selects(&|_| true);
    }
    pools.iter().any(|pool| tolerates_all(pod, &pool.taints) && selects(&|r| could_meet(pool, r)))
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
