//! The NodeClaim for one planned node: what Karpenter would make from the NodePool, narrowed to the planned offering
//! and its alternatives.
//!
//! On AWS a claim's labels and taints name its launch template, and templates are made one at a time. So none is unique to a claim.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Taint;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::core::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::json;
use spotwright_control::nodes::node_claim::NewClaim;
use spotwright_core::cluster::LivePod;
use spotwright_core::{Labels, Resources, label, names};

use crate::crds::karpenter::{NodeClaim, Requests, Requirement};
use crate::objects::UnresolvedPool;

pub fn node_claim(
    claim: &NewClaim,
    UnresolvedPool { pool, object, .. }: &UnresolvedPool,
) -> NodeClaim {
    let mut labels = pool.plan.labels.clone();
    labels.extend(claim.custom_labels.clone());
    labels.insert(label::NODE_POOL.into(), pool.name.clone());
    labels.insert(pool.node_class.label(), pool.node_class.name.clone());

    let mut spec = object.spec.template.spec.clone();
    spec.requirements
        .retain(|rule| !claim.pins.contains_key(&rule.key) && !labels.contains_key(&rule.key));
    spec.requirements.extend(claim.pins.iter().chain(&labels).map(|(key, value)| Requirement {
        key: key.clone(),
        operator: "In".into(),
        values: vec![value.clone()],
        min_values: None,
    }));
    let mut order = claim.order.clone();
    let types = spec.requirements.iter_mut().find(|rule| rule.key == label::INSTANCE_TYPE);
    if let Some(types) = types.filter(|_| !claim.alternatives.is_empty()) {
        order.instance_type = types.values.first().cloned();
        types.values.extend(claim.alternatives.clone());
        let own = pool.plan.requirements.iter().filter(|rule| rule.key == label::INSTANCE_TYPE);
        types.min_values = own.filter_map(|rule| rule.min_values).max();
    }
    let requests = requests(&claim.pods).into_iter().map(|(name, amount)| (name, Quantity(amount)));
    spec.resources = Some(Requests { requests: requests.collect() });
    spec.taints.extend(claim.is_reserved.then(|| Taint {
        key: names::RESERVED.into(),
        effect: "NoSchedule".into(),
        ..Taint::default()
    }));
    labels.insert(names::POLICY.into(), label_value(&claim.policy));

    let mut annotations = object.spec.template.metadata.annotations.clone().unwrap_or_default();
    for key in [names::POOL_HASH, names::POOL_HASH_VERSION] {
        annotations.extend(object.annotations().get(key).map(|value| (key.into(), value.clone())));
    }
    annotations.insert(names::ORDER.into(), json!(order).to_string());
    let mut owners = Vec::from_iter(object.owner_ref(&()));
    owners.iter_mut().for_each(|owner| owner.block_owner_deletion = Some(true));
    let metadata = ObjectMeta {
        name: Some(claim.name.clone()),
        labels: Some(labels),
        annotations: Some(annotations),
        owner_references: Some(owners),
        ..ObjectMeta::default()
    };
    NodeClaim { metadata, spec, ..NodeClaim::default() }
}

/// An object's name may be longer than a label's value.
fn label_value(name: &str) -> String {
    name.chars().take(63).collect::<String>().trim_end_matches(['-', '.']).to_owned()
}

/// Karpenter waits for the extended resources among these before it calls the node initialized.
fn requests(pods: &[Arc<LivePod>]) -> Labels {
    let sum = |of: &dyn Fn(&Resources) -> u64| {
        pods.iter().fold(0u64, |sum, pod| sum.saturating_add(of(&pod.shape.requests)))
    };
    let mut requests = Labels::from([
        ("cpu".into(), format!("{}m", sum(&|r| r.cpu.0))),
        ("memory".into(), sum(&|r| r.memory.0).to_string()),
        ("pods".into(), pods.len().to_string()),
    ]);
    for name in pods.iter().flat_map(|pod| pod.shape.requests.extended.keys()) {
        let total = || sum(&|r| r.extended.get(name).copied().unwrap_or(0)).to_string();
        requests.entry(name.clone()).or_insert_with(total);
    }
    requests
}
