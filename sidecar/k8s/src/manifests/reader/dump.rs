//! What an audit needs of a cluster beyond what a plan does.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use spotwright_core::cluster::{ClusterSnapshot, DisruptionBudget, StateNode};

use super::autoscaler::Target;
use crate::crds::karpenter::{Conditions, Quantities};
use crate::error::Error;
use crate::manifests::document::Field;
use crate::manifests::object::Object;
use crate::objects::identity::Key;
use crate::objects::{self, resource_list::ResourceList};

/// Containers that a webhook adds to a pod: those of Istio, Linkerd, Consul, Dapr and Vault.
const INJECTED: [&str; 5] =
    ["istio-proxy", "linkerd-proxy", "consul-dataplane", "daprd", "vault-agent"];

/// A cluster as it runs. Workloads go by their ids.
#[derive(Debug, Clone, Default)]
pub struct Dump {
    pub cluster: ClusterSnapshot,
    pub fleet: Vec<StateNode>,
    /// Each pod's images, by `namespace/name`.
    pub images: BTreeMap<String, Vec<String>>,
    /// By the same key, the containers that are not in the `containers` of the pod's template.
    pub sidecars: BTreeMap<String, Vec<String>>,
    /// From VerticalPodAutoscalers, by workload and container.
    pub recommendations: BTreeMap<(String, String), Recommendation>,
    /// The workloads that an autoscaler scales on CPU, and those that one scales on memory.
    pub scaled_on: [BTreeSet<String>; 2],
    /// Of every workload that an autoscaler scales, on whatever metric.
    pub ranges: BTreeMap<String, ScalingRange>,
}

/// What an autoscaler allows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScalingRange {
    /// The fewest replicas.
    pub least: u32,
    /// The most replicas.
    pub most: u32,
    /// In percent of the pods' requests, where the autoscaler has such a target.
    pub cpu_target: Option<u32>,
}

/// What a container should request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Recommendation {
    /// Millicores and bytes. Zero is no advice.
    pub requests: [u64; 2],
    /// False when it rests on too little history.
    pub is_confident: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VerticalPodAutoscaler {
    spec: VpaSpec,
    status: VpaStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VpaSpec {
    target_ref: Target,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VpaStatus {
    conditions: Conditions,
    recommendation: PodAdvice,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodAdvice {
    container_recommendations: Vec<ContainerAdvice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerAdvice {
    container_name: String,
    target: Quantities,
}

/// The parts of a [`Dump`] that single objects give.
#[derive(Default)]
pub(super) struct DumpInput {
    pub dump: Dump,
    pub budgets: BTreeMap<String, DisruptionBudget>,
}

impl DumpInput {
    pub fn add(&mut self, object: Object) -> Result<(), Error> {
        let key = || Key::of(object.kind, &object.metadata()?);
        match (object.kind, object.group) {
            ("PodDisruptionBudget", None | Some("policy")) => {
                let (Key { namespace, name, .. }, mut read) = (key()?, object.root.decode()?);
                let budget = budget(&mut read, &namespace);
                self.budgets.extend(budget.map(|own| (format!("{namespace}/{name}"), own)));
            }
            ("VerticalPodAutoscaler", None | Some("autoscaling.k8s.io")) => {
                let VerticalPodAutoscaler { spec, status } = object.root.decode()?;
                let workload = spec.target_ref.beside(&key()?, "targetRef")?.to_string();
                let is_confident = status.conditions.holding("LowConfidence").is_none();
                for advice in status.recommendation.container_recommendations {
                    let target = ResourceList::read(Some(&advice.target))?.into_resources();
                    let own =
                        Recommendation { requests: [target.cpu.0, target.memory.0], is_confident };
                    self.dump
                        .recommendations
                        .insert((workload.clone(), advice.container_name), own);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// It reads the document, since images are not decoded for a plan.
    pub fn add_containers(&mut self, key: &Key, pod: Field) {
        let [own, init] = ["spec.containers", "spec.initContainers"].map(|path| pod.at(path));
        let text = |container: Field, field| container.get(field).scalar().map(String::from);
        let images = own.items().chain(init.items()).filter_map(|own| text(own, "image"));
        let key = format!("{}/{}", key.namespace, key.name);
        self.dump.images.insert(key.clone(), images.collect());
        let names = |list: Field| Vec::from_iter(list.items().filter_map(|own| text(own, "name")));
        let injected = names(own).into_iter().filter(|name| INJECTED.contains(&&**name));
        self.dump.sidecars.insert(key, injected.chain(names(init)).collect());
    }
}

/// One with no status, as in a manifest, is taken at its word.
fn budget(object: &mut PodDisruptionBudget, namespace: &str) -> Option<DisruptionBudget> {
    object.metadata.namespace = Some(namespace.into());
    let (mut budget, spec) = (objects::disruption_budget(object)?, object.spec.as_ref()?);
    let is = |value: &Option<IntOrString>, texts: &[&str]| match value {
        Some(IntOrString::Int(count)) => texts.contains(&&*count.to_string()),
        Some(IntOrString::String(text)) => texts.contains(&&**text),
        None => false,
    };
    if object.status.is_none() {
        let is_closed =
            is(&spec.max_unavailable, &["0", "0%"]) || is(&spec.min_available, &["100%"]);
        budget.allowed = u32::from(!is_closed);
    }
    Some(budget)
}
