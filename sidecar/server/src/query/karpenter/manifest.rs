//! A pool as a `karpenter.sh/v1` object.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use spotwright_optimizer::{Market, NodePool, Operator, Policy, Requirement, label};
use spotwright_proto::v1::File;

use super::pool::{Pool, is_reserved};

/// The highest that the CRD allows.
const MAX_WEIGHT: i32 = 100;
/// Above a pool with no weight, with room for the user's own on both sides.
const OWN_WEIGHT: i32 = 10;

/// The `spec` of each NodePool as the user wrote it, with the fields that planning does not read.
pub fn originals(files: &[File]) -> BTreeMap<String, Value> {
    let parsed = |file: &File| serde_saphyr::from_multiple::<Value>(&file.text).unwrap_or_default();
    let objects = files.iter().flat_map(parsed).flat_map(|document| match &document["items"] {
        Value::Array(items) => items.clone(),
        _ => vec![document],
    });
    let well_formed = |object: &Value| {
        let template = &object["spec"]["template"]["spec"];
        object["kind"] == "NodePool" && template["nodeClassRef"].is_object()
    };
    let named = |object: Value| {
        Some((object["metadata"]["name"].as_str()?.to_owned(), object["spec"].clone()))
    };
    objects.filter(well_formed).filter_map(named).collect()
}

/// The object, and what to check before applying it.
pub fn node_pool(
    market: &Market,
    policy: &Policy,
    pool: &Pool,
    originals: &BTreeMap<String, Value>,
) -> (Value, Vec<String>) {
    let mut own = NodePool::default();
    own.labels = pool.labels.clone();
    let base = pool.original.unwrap_or(&own);
    let written = pool.original.and_then(|original| originals.get(&original.name));
    let mut spec = written.cloned().unwrap_or_else(|| spec_of(market, base));

    let mut advice = Vec::new();
    match pool.original {
        Some(NodePool { name, .. }) => advice.push(format!(
            "Apply it beside your NodePool {name}, which stays the fallback. Limits count for each pool apart."
        )),
        None => advice.push("Set nodeClassRef to your node class, and add limits.".into()),
    }
    if pool.original.is_some() && written.is_none() {
        advice.push("Copy startupTaints, expireAfter and disruption from your own pool.".into());
    }
    if base.weight >= MAX_WEIGHT {
        advice.push(format!("Lower your own pool's weight, since {MAX_WEIGHT} is the highest."));
    }

    let weight = pool.original.map_or(OWN_WEIGHT, |p| p.weight.clamp(0, MAX_WEIGHT - 1) + 1);
    spec["weight"] = weight.into();
    spec["template"]["spec"]["requirements"] = requirements(policy, pool, base).into();
    if let Some(spec) = spec.as_object_mut() {
        // A static pool launches its nodes whatever is pending, and may have no weight.
        spec.shift_remove("replicas");
    }
    let object = json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": pool.name},
        "spec": spec,
    });
    (object, advice)
}

/// The user's requirements, narrowed to the policy's capacity types and the pool's instance types.
fn requirements(policy: &Policy, pool: &Pool, base: &NodePool) -> Vec<Value> {
    let architectures = pool.types.values().filter_map(|node| node.labels.get(label::ARCH));
    let narrowed: [(&str, BTreeSet<&str>); 3] = [
        (label::CAPACITY_TYPE, policy.capacity_types.iter().map(|kind| kind.as_str()).collect()),
        (label::ARCH, architectures.map(String::as_str).collect()),
        (label::INSTANCE_TYPE, pool.types.keys().map(String::as_str).collect()),
    ];
    let mut all = base.requirements.clone();
    if !all.iter().any(|requirement| requirement.key == label::OS) {
        all.push(Requirement::new(label::OS, Operator::In, ["linux"]));
    }
    for (key, mut values) in narrowed {
        let own: Vec<_> = all.extract_if(.., |requirement| requirement.key == key).collect();
        values.retain(|value| own.iter().all(|requirement| requirement.allows(Some(value))));
        // The CRD refuses a minValues above the number of values.
        let most = u32::try_from(values.len()).ok();
        let mut merged = Requirement::new(key, Operator::In, values);
        merged.min_values = own.iter().filter_map(|r| r.min_values).max().min(most);
        all.push(merged);
    }
    all.iter().map(requirement).collect()
}

fn requirement(requirement: &Requirement) -> Value {
    let operator = format!("{:?}", requirement.operator);
    let mut value = json!({"key": requirement.key, "operator": operator});
    if !requirement.values.is_empty() {
        value["values"] = json!(requirement.values);
    }
    if let Some(least) = requirement.min_values {
        value["minValues"] = least.into();
    }
    value
}

/// A `spec` from what the planner knows of a pool.
fn spec_of(market: &Market, pool: &NodePool) -> Value {
    let (group, kind) = match market.cloud.as_str() {
        _ if pool.node_class.auto_mode => ("eks.amazonaws.com", "NodeClass"),
        "azure" => ("karpenter.azure.com", "AKSNodeClass"),
        "gcp" => ("karpenter.k8s.gcp", "GCENodeClass"),
        _ => ("karpenter.k8s.aws", "EC2NodeClass"),
    };
    let class = pool.labels.get(&format!("{group}/{}", kind.to_lowercase()));
    let reference =
        json!({"group": group, "kind": kind, "name": class.map_or("default", String::as_str)});
    let mut spec = json!({"weight": pool.weight, "template": {}});

    let labels: BTreeMap<_, _> = pool.labels.iter().filter(|(key, _)| !is_reserved(key)).collect();
    if !labels.is_empty() {
        spec["template"]["metadata"] = json!({"labels": labels});
    }
    spec["template"]["spec"] = json!({"nodeClassRef": reference});
    if !pool.taints.is_empty() {
        let taints = pool.taints.iter().map(|taint| {
            let mut value = json!({"key": taint.key, "effect": format!("{:?}", taint.effect)});
            if !taint.value.is_empty() {
                value["value"] = json!(taint.value);
            }
            value
        });
        spec["template"]["spec"]["taints"] = taints.collect();
    }
    let limits = &pool.limits;
    let standard = [
        limits.cpu.map(|cpu| ("cpu", format!("{}m", cpu.0))),
        limits.memory.map(|memory| ("memory", memory.0.to_string())),
        limits.nodes.map(|nodes| ("nodes", nodes.to_string())),
    ];
    let extended = limits.extended.iter().map(|(name, most)| (name.as_str(), most.to_string()));
    let limits = standard.into_iter().flatten().chain(extended);
    let limits: Map<_, _> = limits.map(|(name, most)| (name.into(), most.into())).collect();
    if !limits.is_empty() {
        spec["limits"] = limits.into();
    }
    spec
}
