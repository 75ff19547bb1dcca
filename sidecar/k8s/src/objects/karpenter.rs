//! Karpenter's resources, its Deployment and its Events.

use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use serde_json::json;
use spotwright_core::cluster::{Claim, Interruption, Karpenter, NodeBudget, Pool};
use spotwright_core::time::Time;
use spotwright_core::{Labels, names};

use super::{cluster_settings, forbids_disruption, given, instant};
use crate::crds::karpenter::{Budget, NodeClaim, NodePool};
use crate::crds::manifest;
use crate::manifests::{self, ClusterSettings, Error};

/// The label selector of Karpenter's Deployment.
pub const KARPENTER: &str = "app.kubernetes.io/name=karpenter";
/// The field selector of its Events for spot interruptions.
pub const INTERRUPTIONS: &str = "reason=SpotInterrupted";

/// A NodePool before its node class is known, with the object whose template our claims copy.
#[derive(Debug, Clone, PartialEq)]
pub struct WatchedPool {
    pub pool: Pool,
    pub object: NodePool,
}

/// `now` dates a claim that the API server has yet to see.
pub fn claim(object: &NodeClaim, now: Time) -> Result<Claim, Error> {
    let NodeClaim { metadata, spec, status } = object;
    let pinned =
        spec.requirements.iter().filter(|rule| rule.operator == "In" && rule.values.len() == 1);
    let mut labels: Labels = pinned.map(|rule| (rule.key.clone(), rule.values.concat())).collect();
    labels.extend(object.labels().clone());
    let node = manifests::node(&json!({
        "metadata": {"name": metadata.name, "labels": labels},
        "spec": {"taints": spec.taints},
        "status": {"capacity": status.capacity, "allocatable": status.allocatable},
    }))?;
    let reason = |kind| status.conditions.holding(kind).map(|condition| condition.reason.as_str());
    let order = object.annotations().get(names::ORDER);
    Ok(Claim {
        name: node.name,
        created: instant(&metadata.creation_timestamp).unwrap_or(now),
        deleted: instant(&metadata.deletion_timestamp),
        labels: node.labels,
        taints: node.taints,
        provider_id: given(&status.provider_id),
        capacity: node.capacity,
        allocatable: node.allocatable,
        node: given(&status.node_name),
        registered: reason("Registered").is_some(),
        initialized: status.conditions.holding("Initialized").and_then(|c| c.last_transition_time),
        has_had_pods: status.last_pod_event_time.is_some(),
        drifted: reason("Drifted").is_some(),
        differs_from_pool: matches!(
            reason("Drifted"),
            Some("NodePoolDrifted" | "RequirementsDrifted")
        ),
        consolidated: reason("DisruptionReason") == Some("Underutilized"),
        do_not_disrupt: forbids_disruption(object),
        order: order.map(|order| serde_json::from_str(order).unwrap_or_default()),
    })
}

pub fn pool(object: &NodePool) -> Result<WatchedPool, Error> {
    let NodePool { metadata, spec, status } = object;
    // Until Karpenter has seen an edit, the hash is that of the old template.
    let is_ready = status.conditions.holding("Ready").is_some_and(|ready| {
        ready.observed_generation.is_none_or(|seen| Some(seen) == metadata.generation)
    });
    let unusable = if metadata.deletion_timestamp.is_some() {
        Some("is being deleted")
    } else if spec.replicas.is_some() {
        Some("is static")
    } else {
        (!is_ready || !object.annotations().contains_key(names::POOL_HASH))
            .then_some("is not ready")
    };
    let disruption = &spec.disruption;
    let applies = |budget: &Budget| {
        budget.reasons.as_ref().is_none_or(|all| all.iter().any(|r| r == "Underutilized"))
    };
    let budgets = disruption.budgets.clone().unwrap_or_else(|| vec![Budget::default()]);
    let budgets = budgets.into_iter().filter(applies).map(|budget| NodeBudget {
        nodes: given(&budget.nodes).unwrap_or_else(|| "10%".into()),
        schedule: given(&budget.schedule),
        duration: budget.duration.and_then(|text| humantime::parse_duration(&text).ok()),
    });
    let after = disruption.consolidate_after.as_deref().unwrap_or("0s");
    let pool = Pool {
        name: object.name_any(),
        uid: object.uid().unwrap_or_default(),
        generation: metadata.generation.unwrap_or_default(),
        plan: manifests::node_pool(&manifest(object), None)?.value,
        unmodelled: Vec::new(),
        unplanned_limit: ["pods", "ephemeral-storage"]
            .into_iter()
            .find(|name| spec.limits.contains_key(*name)),
        has_reservations: false,
        node_class: spec.template.spec.node_class_ref.clone(),
        hash_version: object.annotations().get(names::POOL_HASH_VERSION).cloned(),
        unusable,
        replaces_underutilized: disruption.consolidation_policy.as_deref() != Some("WhenEmpty")
            && after != "Never",
        consolidate_after: humantime::parse_duration(after).ok(),
        budgets: budgets.collect(),
    };
    Ok(WatchedPool { pool, object: object.clone() })
}

/// `None` for any other Deployment.
pub fn karpenter(object: &Deployment) -> Option<(Karpenter, ClusterSettings)> {
    let (key, name) = KARPENTER.split_once('=')?;
    object.labels().get(key).filter(|own| *own == name)?;
    let containers =
        object.spec.iter().flat_map(|spec| &spec.template.spec).flat_map(|pod| &pod.containers);
    let variables: Vec<_> =
        containers.flat_map(|container| container.env.iter().flatten()).collect();
    let setting =
        |name: &str| variables.iter().find(|variable| variable.name == name)?.value.as_deref();
    let span = |name, default| {
        let span = setting(name).and_then(|text| humantime::parse_duration(text).ok());
        span.unwrap_or(Duration::from_secs(default))
    };
    let gates = setting("FEATURE_GATES").unwrap_or_default().replace(' ', "");
    let karpenter = Karpenter {
        version: object.labels().get("app.kubernetes.io/version").and_then(|version| {
            let mut numbers = version.trim_start_matches('v').split('.').map(|n| n.parse().ok());
            numbers.next()?.zip(numbers.next()?)
        }),
        batch_idle: span("BATCH_IDLE_DURATION", 1),
        batch_max: span("BATCH_MAX_DURATION", 10),
        spot_to_spot: gates.split(',').any(|gate| gate == "SpotToSpotConsolidation=true"),
    };
    Some((karpenter, cluster_settings(&manifest(object))))
}

pub fn interruption(event: &Event) -> Option<Interruption> {
    let at = instant(&event.metadata.creation_timestamp);
    Some(Interruption { object: given(&event.involved_object.name)?, at })
}
