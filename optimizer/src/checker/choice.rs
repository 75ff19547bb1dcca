//! The policy, the NodePool and each pod allow the node.

use std::collections::{BTreeSet, HashSet};

use super::cluster::{Added, Bought, Node};
use super::labels::canonical;
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{Operator, Pod, Policy, Requirement, label};

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    for node in &cluster.nodes {
        for added in &node.added {
            let (id, pod) = (&added.workload.id, &added.workload.pod);
            for selector in pod.node_selectors.iter().filter(|s| !node.is_selected_by(s)) {
                let problem = format!("its {} rules out {node}", selector.origin);
                found.add(Kind::Selector, id, problem);
            }
            if let Some(taint) = node.untolerated_by(pod) {
                found.add(Kind::Taint, id, format!("does not tolerate {taint} on {node}"));
            }
        }
    }

    let mut counted = HashSet::new();
    for (node, bought) in cluster.bought() {
        check_policy(&cluster.request.policy, node, bought, found);
        let class = cluster.request.class_of(bought.pool);
        let unmet = class.launchable.iter().filter(|selector| !node.is_selected_by(selector));
        let lacking = class.features.difference(&bought.instance_type.features);
        for setting in unmet.map(|selector| &selector.origin).chain(lacking) {
            let problem = format!("does not suit its node class ({setting})");
            found.add(Kind::NodePool, node, problem);
        }
        let Some(pool) = bought.pool else { continue };
        for requirement in &pool.requirements {
            if !node.meets(requirement) {
                let problem = format!("fails {requirement} of {}", pool.name);
                found.add(Kind::NodePool, node, problem);
            }
            let Some(least) = requirement.min_values else { continue };
            for Added { index, workload, .. } in &node.added {
                let (key, name) = (&requirement.key, &pool.name);
                if counted.insert((name, key, index))
                    && !has_values(node, bought, &workload.pod, key, least)
                {
                    let problem =
                        format!("has fewer than {least} values of {key} in NodePool {name}");
                    found.add(Kind::NodePool, &workload.id, problem);
                }
            }
        }
    }
}

fn check_policy(policy: &Policy, node: &Node, bought: Bought, found: &mut Findings) {
    let instance_type = bought.instance_type;
    let name = &instance_type.name;
    if !policy.includes(name) {
        found.add(Kind::Policy, node, "is not included, or is excluded");
    }
    if !policy.capacity_types.contains(&bought.group.capacity_type) {
        found.add(Kind::Policy, node, "has a capacity type that may not be bought");
    }

    let pool_rules = bought.pool.map_or(&[][..], |pool| &pool.requirements);
    let pool_labels = || bought.pool.into_iter().flat_map(|pool| &pool.labels);
    let is_name = |value: &String| value == name || *value == instance_type.family;
    let arch_allowed = policy.architectures.is_empty()
        || policy.architectures.contains(&instance_type.arch)
        || pool_labels().any(|(key, value)| canonical(key) == label::ARCH || is_name(value));
    let burst_allowed = !instance_type.burstable
        || policy.allow_burstable
        || pool_labels().any(|(_, value)| is_name(value));
    for added in &node.added {
        let rules = || added.workload.pod.required_on_node().chain(pool_rules);
        let names_type =
            |r: &Requirement| r.operator == Operator::In && r.values.iter().any(is_name);
        if !arch_allowed && !rules().any(|r| canonical(&r.key) == label::ARCH || names_type(r)) {
            let problem = format!("may not run on {}, as {node} is", instance_type.arch);
            found.add(Kind::Policy, &added.workload.id, problem);
        }
        if !burst_allowed && !rules().any(names_type) {
            let problem = format!("may not run on burstable {node}");
            found.add(Kind::Policy, &added.workload.id, problem);
        }
    }
}

/// `minValues`: whether the types that the NodePool offers `pod` have `least` values of `key`.
fn has_values(node: &Node, bought: Bought, pod: &Pod, key: &str, least: u32) -> bool {
    let chosen = |key: &str| node.label(key).filter(|_| bought.label(key).is_none());
    if chosen(key).is_some() {
        // A custom label does not narrow the types.
        return true;
    }
    let mut values = BTreeSet::new();
    let large_enough = (bought.market.instance_types.iter())
        .filter(|t| t.cpu >= pod.requests.cpu && t.memory >= pod.requests.memory);
    for instance_type in large_enough {
        for offering in &instance_type.offerings {
            let other = Bought { instance_type, offering, ..bought };
            let Some(value) = other.label(key).filter(|v| !values.contains(v)) else { continue };
            let meets = |r: &Requirement| r.allows(other.label(&r.key).or_else(|| chosen(&r.key)));
            if bought.pool.iter().flat_map(|pool| &pool.requirements).all(meets)
                && pod.node_selectors.iter().all(|s| s.terms.iter().any(|t| t.iter().all(meets)))
            {
                values.insert(value);
            }
        }
        if values.len() as u64 >= least.into() {
            return true;
        }
    }
    false
}
