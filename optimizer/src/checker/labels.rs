//! A node group tells the truth about its labels, taints, score and risk.

use std::collections::HashMap;

use super::scene::{Bought, Candidate};
use super::{Findings, Scene, ViolationKind as Kind};
use crate::{InstanceType, Market, NodePool, Offering, Pod, Zone, label};

/// Stands for a new node's name, which exists but which no selector can know.
pub(super) const UNKNOWN_HOSTNAME: &str = "(new node)";

const ALWAYS_PRESENT: [&str; 5] =
    [label::INSTANCE_TYPE, label::ARCH, label::OS, label::ZONE, label::CAPACITY_TYPE];

/// The current name of a label that nodes also carry under an older one.
pub(super) fn canonical(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => label::ARCH,
        "beta.kubernetes.io/os" => label::OS,
        "beta.kubernetes.io/instance-type" => label::INSTANCE_TYPE,
        "failure-domain.beta.kubernetes.io/zone" | "topology.ebs.csi.aws.com/zone" => label::ZONE,
        "failure-domain.beta.kubernetes.io/region" => label::REGION,
        key => key,
    }
}

/// An offering with its type and market, which together fix the cloud's labels.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub market: &'a Market,
    pub zones: &'a [Zone],
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
    pub pool: Option<&'a NodePool>,
}

impl<'a> Machine<'a> {
    pub fn label(&self, key: &str) -> Option<&'a str> {
        let own = |key: &str| self.instance_type.label_in(self.pool, key);
        let zone = &self.offering.zone;
        match canonical(key) {
            label::INSTANCE_TYPE => Some(&self.instance_type.name),
            label::ARCH => Some(&self.instance_type.arch),
            label::OS => own(label::OS).or(Some("linux")),
            label::REGION => Some(&self.market.region),
            label::CAPACITY_TYPE => Some(self.offering.capacity_type.as_str()),
            label::ZONE => {
                let named = self.zones.iter().find(|z| z.id == *zone && !z.name.is_empty());
                Some(named.map_or(&zone.0, |z| &z.name))
            }
            key if self.market.zone_id_label.as_deref() == Some(key) => Some(&zone.0),
            key => own(key),
        }
    }
}

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let mut custom = HashMap::new();
    for (candidate, bought) in scene.bought() {
        let Bought { group, machine, pool } = bought;
        for (key, value) in &group.labels {
            let truthful = match (machine.label(key), pool) {
                (Some(truth), _) => truth == value,
                (None, Some(pool)) if key == label::NODE_POOL => pool.name == *value,
                (None, Some(pool)) if pool.labels.contains_key(key) => true,
                (None, _) => *custom
                    .entry((pool.map(|p| &p.name), key))
                    .or_insert_with(|| may_be_chosen(scene, bought, key)),
            };
            if !truthful {
                found.add(Kind::Labels, candidate, format!("would not carry {key}={value}"));
            }
        }

        let of_type = machine.instance_type.labels_in(pool);
        let of_type = of_type.keys().chain(&scene.market.zone_id_label);
        let expected = of_type.map(String::as_str).chain(ALWAYS_PRESENT);
        for key in expected.chain(pool.map(|_| label::NODE_POOL)) {
            if !group.labels.contains_key(key) {
                found.add(Kind::Labels, candidate, format!("lacks the label {key}"));
            }
        }
        check_template(candidate, bought, found);

        let score = machine.instance_type.scores.cpu;
        if score.is_some_and(|score| score.value != group.cpu_score) {
            found.add(Kind::Offering, candidate, format!("does not score {}", group.cpu_score));
        }
        if group.risk != machine.offering.planned_risk() {
            found.add(Kind::Offering, candidate, format!("does not have a risk of {}", group.risk));
        }
    }
}

/// A label can be set at will if the NodePool, or without one a pod, asks for it and the cloud does not own it.
fn may_be_chosen(scene: &Scene, bought: Bought, key: &str) -> bool {
    let asked_for = match bought.pool {
        Some(pool) => pool.requirements.iter().any(|r| r.key == key),
        None => scene.request.workloads.iter().any(|w| needs_label(&w.pod, key)),
    };
    asked_for
        && key != label::HOSTNAME
        && !scene.market.instance_types.iter().any(|t| t.label_in(None, key).is_some())
}

fn needs_label(pod: &Pod, key: &str) -> bool {
    pod.node_selectors.iter().flat_map(|s| s.terms.iter().flatten()).any(|r| r.key == key)
        || pod.affinity.iter().any(|term| term.topology_key == key)
        || pod.spread.iter().any(|spread| spread.topology_key == key)
}

fn check_template(candidate: &Candidate, bought: Bought, found: &mut Findings) {
    let Some(pool) = bought.pool else { return };
    for (key, value) in pool.labels.iter().filter(|(k, v)| candidate.label(k) != Some(v)) {
        found.add(
            Kind::Labels,
            candidate,
            format!("lacks {key}={value} of NodePool {}", pool.name),
        );
    }
    let same_taints = pool.taints.iter().all(|taint| candidate.taints.contains(taint))
        && candidate.taints.iter().all(|taint| pool.taints.contains(taint));
    if !same_taints {
        found.add(Kind::Labels, candidate, format!("has other taints than NodePool {}", pool.name));
    }
}
