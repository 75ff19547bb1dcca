//! A node group tells the truth about its labels, taints, score and risk.

use std::collections::HashMap;

use super::cluster::{Bought, Node};
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{Pod, label};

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

impl<'a> Bought<'a> {
    /// A label that the cloud gives it.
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

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let mut custom = HashMap::new();
    for (node, bought) in cluster.bought() {
        let Bought { group, instance_type, offering, pool, .. } = bought;
        for (key, value) in &group.labels {
            let truthful = match (bought.label(key), pool) {
                (Some(truth), _) => truth == value,
                (None, Some(pool)) if key == label::NODE_POOL => pool.name == *value,
                (None, Some(pool)) if pool.labels.contains_key(key) => true,
                (None, _) => *custom
                    .entry((pool.map(|p| &p.name), key))
                    .or_insert_with(|| may_be_chosen(cluster, bought, key)),
            };
            if !truthful {
                found.add(Kind::Labels, node, format!("would not carry {key}={value}"));
            }
        }

        let of_type = instance_type.labels_in(pool);
        let of_type = of_type.keys().chain(&cluster.market.zone_id_label);
        let expected = of_type.map(String::as_str).chain(ALWAYS_PRESENT);
        for key in expected.chain(pool.map(|_| label::NODE_POOL)) {
            if !group.labels.contains_key(key) {
                found.add(Kind::Labels, node, format!("lacks the label {key}"));
            }
        }
        check_template(node, bought, found);

        let score = instance_type.scores.cpu;
        if score.is_some_and(|score| score.value != group.cpu_score) {
            found.add(Kind::Offering, node, format!("does not score {}", group.cpu_score));
        }
        if group.risk != offering.planned_risk() {
            found.add(Kind::Offering, node, format!("does not have a risk of {}", group.risk));
        }
    }
}

/// A label can be set at will if the NodePool, or without one a pod, asks for it and the cloud does not own it.
fn may_be_chosen(cluster: &Cluster, bought: Bought, key: &str) -> bool {
    let asked_for = match bought.pool {
        Some(pool) => pool.requirements.iter().any(|r| r.key == key),
        None => cluster.request.workloads.iter().any(|w| needs_label(&w.pod, key)),
    };
    asked_for
        && key != label::HOSTNAME
        && !cluster.market.instance_types.iter().any(|t| t.label_in(None, key).is_some())
}

fn needs_label(pod: &Pod, key: &str) -> bool {
    pod.required_on_node().any(|r| r.key == key)
        || pod.affinity.iter().any(|term| term.topology_key == key)
        || pod.spread.iter().any(|spread| spread.topology_key == key)
}

fn check_template(node: &Node, bought: Bought, found: &mut Findings) {
    let Some(pool) = bought.pool else { return };
    for (key, value) in pool.labels.iter().filter(|(k, v)| node.label(k) != Some(v)) {
        let problem = format!("lacks {key}={value} of NodePool {}", pool.name);
        found.add(Kind::Labels, node, problem);
    }
    let same_taints = pool.taints.iter().all(|taint| node.taints.contains(taint))
        && node.taints.iter().all(|taint| pool.taints.contains(taint));
    if !same_taints {
        found.add(Kind::Labels, node, format!("has other taints than NodePool {}", pool.name));
    }
}
