//! The controllers of pods, and their disruption budgets.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{PodSpec, PodTemplateSpec};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use spotwright_core::cluster::{ContainerSizes, DisruptionBudget};
use spotwright_core::{Pod, PodSelector, Resources, Workload};

use super::identity::Key;
use super::pod::PER_POD_LABELS;
use super::selector::label_selector;
use super::template::PodTemplate;
use super::{ClusterSettings, References, container_sizes};
use crate::error::Error;

pub(crate) fn workload(id: String, count: u32, pod: Pod) -> Workload {
    let mut workload = Workload::new(id, count, Resources::default());
    workload.pod = pod;
    workload
}

/// With its settings, which are the default for any but aws-node.
pub fn daemon_set(object: &DaemonSet) -> Result<(Workload, ClusterSettings), Error> {
    let key = Key::of("DaemonSet", &object.metadata)?;
    let given = object.spec.as_ref().map(|spec| spec.template.clone()).unwrap_or_default();
    let mut template = PodTemplate::of(&given, &key.namespace)?;
    template.tolerate_as_daemon();
    let settings = cluster_settings("DaemonSet", &object.metadata, given.spec.as_ref());
    Ok((workload(key.to_string(), 1, template.admit(&References::default()).0), settings))
}

/// What Karpenter's Deployment or aws-node says. One that cannot be read stops provisioning.
pub(super) fn cluster_settings(
    kind: &str,
    metadata: &ObjectMeta,
    pod: Option<&PodSpec>,
) -> ClusterSettings {
    ClusterSettings::of(kind, metadata, pod).unwrap_or_else(|error| {
        let mut unknown = ClusterSettings::default();
        unknown.unmodelled.push(format!("{kind} {}: {error}", super::value::text(&metadata.name)));
        unknown
    })
}

/// A Deployment keeps up to ten ReplicaSets with no pods, whose templates are of no use.
pub fn template(
    replicas: Option<i32>,
    template: Option<&PodTemplateSpec>,
) -> Result<Option<ContainerSizes>, Error> {
    let template = template.filter(|_| replicas != Some(0));
    template.map(|own| container_sizes(own.metadata.as_ref(), own.spec.as_ref())).transpose()
}

/// `None` for one with no selector, which covers no pod. One that cannot be read covers all in its namespace.
pub fn disruption_budget(object: &PodDisruptionBudget) -> Option<DisruptionBudget> {
    let mut selector = PodSelector::default();
    selector.namespaces = Some(vec![object.namespace().unwrap_or_default()]);
    selector.requirements =
        label_selector(&object.spec.as_ref()?.selector).transpose()?.unwrap_or_default();
    // Pods are kept without these labels, so the budget is taken to cover their siblings too.
    selector.requirements.retain(|rule| !PER_POD_LABELS.contains(&rule.key.as_str()));
    let allowed = object.status.as_ref().map_or(0, |status| status.disruptions_allowed.max(0));
    Some(DisruptionBudget { selector, allowed: allowed.unsigned_abs() })
}
