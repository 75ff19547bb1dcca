//! Karpenter's NodeClaims, its Deployment and its Events.

use chrono::TimeDelta;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use spotwright_core::cluster::{Claim, Interruption, Karpenter, Order};
use spotwright_core::time::Time;
use spotwright_core::{label, names};

use super::cluster_settings::Program;
use super::node::{forbids_disruption, resources, with_host_name};
use super::value::given;
use super::workloads::cluster_settings;
use super::{ClusterSettings, instant, selector};
use crate::crds::karpenter::NodeClaim;
use crate::error::Error;

/// The label selector of Karpenter's Deployment.
pub const KARPENTER: &str = "app.kubernetes.io/name=karpenter";
/// The field selector of its Events for spot interruptions.
pub const INTERRUPTIONS: &str = "reason=SpotInterrupted";

/// `now` dates a claim that the API server has yet to see.
pub fn claim(object: &NodeClaim, now: Time) -> Result<Claim, Error> {
    let NodeClaim { metadata, spec, status } = object;
    let pinned =
        spec.requirements.iter().filter(|rule| rule.operator == "In" && rule.values.len() == 1);
    let mut labels = selector::node_labels(metadata);
    for rule in pinned {
        let key = selector::standard_label(&rule.key).into();
        labels.entry(key).or_insert_with(|| rule.values.concat());
    }
    let (capacity, allocatable) = resources(Some(&status.capacity), Some(&status.allocatable))?;
    let reason = |kind| status.conditions.holding(kind).map(|condition| condition.reason.as_str());
    let held_since = |kind| instant(&status.conditions.holding(kind)?.last_transition_time);
    let order = object.annotations().get(names::ORDER);
    let order = order.map(|order| serde_json::from_str::<Order>(order).unwrap_or_default());
    if let Some(planned) = order.as_ref().and_then(|order| order.instance_type.clone()) {
        labels.entry(label::INSTANCE_TYPE.into()).or_insert(planned);
    }
    let created = instant(&metadata.creation_timestamp).unwrap_or(now);
    let life = spec
        .rest
        .get("expireAfter")
        .and_then(|life| humantime::parse_duration(life.as_str()?).ok());
    Ok(Claim {
        name: object.name_any(),
        created,
        deleted: instant(&metadata.deletion_timestamp),
        labels: with_host_name(labels, &object.name_any()),
        taints: selector::taints(&spec.taints)?,
        provider_id: given(&status.provider_id),
        capacity,
        allocatable,
        node: given(&status.node_name),
        registered: reason("Registered").is_some(),
        launched: held_since("Launched"),
        initialized: held_since("Initialized"),
        last_pod_event: instant(&status.last_pod_event_time),
        expires: life.and_then(|life| created.checked_add_signed(TimeDelta::from_std(life).ok()?)),
        drifted: reason("Drifted").is_some(),
        differs_from_pool: matches!(
            reason("Drifted"),
            Some("NodePoolDrifted" | "RequirementsDrifted")
        ),
        consolidated: reason("DisruptionReason") == Some("Underutilized"),
        do_not_disrupt: forbids_disruption(object),
        order,
    })
}

/// `None` for any other Deployment.
pub fn karpenter(object: &Deployment) -> Option<(Karpenter, ClusterSettings)> {
    let (key, name) = KARPENTER.split_once('=')?;
    object.labels().get(key).filter(|own| *own == name)?;
    let pod = object.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    let setting = |name| Program::main_of(pod, "Karpenter").setting(name, &mut Vec::new());
    let gates = setting("FEATURE_GATES").unwrap_or_default().replace(' ', "");
    let karpenter = Karpenter {
        version: object.labels().get("app.kubernetes.io/version").and_then(|version| {
            let mut numbers = version.trim_start_matches('v').split('.').map(|n| n.parse().ok());
            numbers.next()?.zip(numbers.next()?)
        }),
        spot_to_spot: gates.split(',').any(|gate| gate == "SpotToSpotConsolidation=true"),
    };
    Some((karpenter, cluster_settings("Deployment", &object.metadata, pod)))
}

pub fn interruption(event: &Event) -> Option<Interruption> {
    let at = instant(&event.metadata.creation_timestamp);
    Some(Interruption { object: given(&event.involved_object.name)?, at })
}
