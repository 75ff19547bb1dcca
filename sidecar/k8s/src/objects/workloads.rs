//! The controllers of pods, and their disruption budgets.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use serde_json::{Value, json};
use spotwright_core::cluster::{ContainerSizes, DisruptionBudget};
use spotwright_core::{Operator, PodSelector, Requirement, Workload};

use crate::crds::manifest;
use crate::manifests::{ClusterSettings, Context, Error, container_sizes};

/// With its settings, which are the default for any but aws-node.
pub fn daemon_set(object: &DaemonSet) -> Result<(Workload, ClusterSettings), Error> {
    let object = manifest(object);
    Ok((Context::default().daemon_set(&object)?.value, cluster_settings(&object)))
}

/// What Karpenter's Deployment or aws-node says. One that cannot be read stops provisioning.
pub fn cluster_settings(object: &Value) -> ClusterSettings {
    ClusterSettings::of(object).unwrap_or_else(|error| {
        let mut unknown = ClusterSettings::default();
        unknown.unmodelled.push(error.to_string());
        unknown
    })
}

/// A Deployment keeps up to ten ReplicaSets with no pods, whose templates are of no use.
pub fn template(
    replicas: Option<i32>,
    template: Option<&PodTemplateSpec>,
) -> Result<Option<ContainerSizes>, Error> {
    template
        .filter(|_| replicas != Some(0))
        .map(|template| container_sizes(&json!(template)))
        .transpose()
}

/// `None` for one with no selector, which covers no pod.
pub fn disruption_budget(object: &PodDisruptionBudget) -> Option<DisruptionBudget> {
    let given = object.spec.as_ref()?.selector.as_ref()?;
    let exact = given.match_labels.iter().flatten();
    let exact = exact.map(|(key, value)| Requirement::new(key, Operator::In, [value]));
    let expressions = given.match_expressions.iter().flatten().map(|rule| {
        let operator = match rule.operator.as_str() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            _ => Operator::DoesNotExist,
        };
        Requirement::new(&rule.key, operator, rule.values.iter().flatten())
    });
    let mut selector = PodSelector::default();
    selector.namespaces = Some(vec![object.namespace().unwrap_or_default()]);
    selector.requirements = exact.chain(expressions).collect();
    let allows_eviction =
        object.status.as_ref().is_some_and(|status| status.disruptions_allowed > 0);
    Some(DisruptionBudget { selector, allows_eviction })
}
