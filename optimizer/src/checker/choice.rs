//! The policy, the NodePool and each pod allow the node.

use std::collections::{BTreeSet, HashSet};

use super::labels::{Machine, canonical};
use super::scene::{Bought, Candidate};
use super::{Findings, Scene, ViolationKind as Kind, pattern};
use crate::{NodePool, Operator, Pod, Policy, Requirement, label};

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    for candidate in &scene.candidates {
        for added in &candidate.added {
            let (id, pod) = (&added.workload.id, &added.workload.pod);
            for selector in pod.node_selectors.iter().filter(|s| !candidate.is_selected_by(s)) {
                found.add(
                    Kind::Selector,
                    id,
                    format!("its {} rules out {candidate}", selector.origin),
                );
            }
            if let Some(taint) = candidate.untolerated_by(pod) {
                found.add(Kind::Taint, id, format!("does not tolerate {taint} on {candidate}"));
            }
        }
    }

    let mut counted = HashSet::new();
    for (candidate, bought) in scene.bought() {
        check_policy(&scene.request.policy, candidate, bought, found);
        let class = scene.request.class_of(bought.pool);
        let unmet = class.launchable.iter().filter(|selector| !candidate.is_selected_by(selector));
        let lacking = class.features.difference(&bought.machine.instance_type.features);
        for setting in unmet.map(|selector| &selector.origin).chain(lacking) {
            found.add(
                Kind::NodePool,
                candidate,
                format!("does not suit its node class ({setting})"),
            );
        }
        let Some(pool) = bought.pool else { continue };
        for requirement in &pool.requirements {
            if !candidate.meets(requirement) {
                found.add(
                    Kind::NodePool,
                    candidate,
                    format!("fails {requirement} of {}", pool.name),
                );
            }
            let Some(least) = requirement.min_values else { continue };
            for added in &candidate.added {
                if counted.insert((&pool.name, &requirement.key, added.index))
                    && !has_values(
                        candidate,
                        bought,
                        pool,
                        &added.workload.pod,
                        &requirement.key,
                        least,
                    )
                {
                    let problem = format!(
                        "has fewer than {least} values of {} in NodePool {}",
                        requirement.key, pool.name
                    );
                    found.add(Kind::NodePool, &added.workload.id, problem);
                }
            }
        }
    }
}

fn check_policy(policy: &Policy, candidate: &Candidate, bought: Bought, found: &mut Findings) {
    let instance_type = bought.machine.instance_type;
    let name = &instance_type.name;
    if !pattern::covers(&policy.include, name) || pattern::any_matches(&policy.exclude, name) {
        found.add(Kind::Policy, candidate, "is not included, or is excluded");
    }
    if !policy.capacity_types.contains(&bought.group.capacity_type) {
        found.add(Kind::Policy, candidate, "has a capacity type that may not be bought");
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
    for added in &candidate.added {
        let own = added.workload.pod.node_selectors.iter().flat_map(|s| s.terms.iter().flatten());
        let rules = || own.clone().chain(pool_rules);
        let names_type =
            |r: &Requirement| r.operator == Operator::In && r.values.iter().any(is_name);
        if !arch_allowed && !rules().any(|r| canonical(&r.key) == label::ARCH || names_type(r)) {
            let problem = format!("may not run on {}, as {candidate} is", instance_type.arch);
            found.add(Kind::Policy, &added.workload.id, problem);
        }
        if !burst_allowed && !rules().any(names_type) {
            found.add(
                Kind::Policy,
                &added.workload.id,
                format!("may not run on burstable {candidate}"),
            );
        }
    }
}

/// `minValues`: whether the types that `pool` offers `pod` have `least` values of `key`.
fn has_values(
    candidate: &Candidate,
    bought: Bought,
    pool: &NodePool,
    pod: &Pod,
    key: &str,
    least: u32,
) -> bool {
    let market = bought.machine.market;
    let chosen = |key: &str| candidate.label(key).filter(|_| bought.machine.label(key).is_none());
    if chosen(key).is_some() {
        // A custom label does not narrow the types.
        return true;
    }
    let mut values = BTreeSet::new();
    let large_enough = (market.instance_types.iter())
        .filter(|t| t.cpu >= pod.requests.cpu && t.memory >= pod.requests.memory);
    for instance_type in large_enough {
        for offering in &instance_type.offerings {
            let machine = Machine { instance_type, offering, ..bought.machine };
            let Some(value) = machine.label(key).filter(|v| !values.contains(v)) else { continue };
            let meets =
                |r: &Requirement| r.allows(machine.label(&r.key).or_else(|| chosen(&r.key)));
            if pool.requirements.iter().all(meets)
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
