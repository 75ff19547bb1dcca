//! From typed Kubernetes objects to the core's.

mod karpenter;
mod pod;
mod workloads;

use chrono::DateTime;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::ResourceExt;
use serde::Deserialize;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_core::cluster::{Node, VolumeClaim};
use spotwright_core::names;
use spotwright_core::time::Time;

pub use self::karpenter::{
    INTERRUPTIONS, KARPENTER, WatchedPool, claim, interruption, karpenter, pool,
};
pub use self::pod::{PodReader, UNFINISHED, pod_condition};
pub use self::workloads::{cluster_settings, daemon_set, disruption_budget, template};
use crate::crds::spot_policy::{SpotPolicySpec, SpotPolicyStatus};
use crate::crds::{UncheckedSpotPolicy, manifest};
use crate::manifests::{self, Error};

/// A SpotPolicy, with the status that was last written.
#[derive(Debug, Clone, PartialEq)]
pub struct WatchedPolicy {
    pub policy: std::sync::Arc<LivePolicy>,
    pub status: SpotPolicyStatus,
}

pub fn policy(object: &UncheckedSpotPolicy) -> WatchedPolicy {
    let spec = SpotPolicySpec::deserialize(&object.spec).map_err(|error| error.to_string());
    let policy = LivePolicy {
        name: object.name_any(),
        uid: object.uid().unwrap_or_default(),
        generation: object.metadata.generation,
        created: instant(&object.metadata.creation_timestamp),
        // Even a policy that is wrong keeps its NodePools from younger ones.
        node_pools: Vec::deserialize(&object.spec["nodePools"]).unwrap_or_default(),
        settings: spec.and_then(|spec| spec.settings()).map(Into::into),
    };
    let status = SpotPolicyStatus::deserialize(&object.status).unwrap_or_default();
    WatchedPolicy { policy: policy.into(), status }
}

pub fn node(object: &v1::Node) -> Result<Node, Error> {
    let (node, spec) = (manifests::node(&manifest(object))?, object.spec.as_ref());
    let mut conditions = object.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let addresses = object.status.iter().flat_map(|status| status.addresses.iter().flatten());
    let is_set = |key: &str| object.labels().get(key).is_some_and(|value| value == "true");
    Ok(Node {
        name: node.name,
        provider_id: spec.and_then(|spec| given(&spec.provider_id)),
        addresses: addresses.map(|address| address.address.clone()).collect(),
        labels: node.labels,
        taints: node.taints,
        capacity: node.capacity,
        allocatable: node.allocatable,
        ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true)),
        deleting: object.metadata.deletion_timestamp.is_some(),
        registered: is_set("karpenter.sh/registered"),
        initialized: is_set("karpenter.sh/initialized"),
        do_not_disrupt: forbids_disruption(object),
    })
}

pub fn volume_claim(object: &v1::PersistentVolumeClaim) -> VolumeClaim {
    let spec = object.spec.as_ref();
    VolumeClaim {
        volume: spec.and_then(|spec| given(&spec.volume_name)),
        class: spec.and_then(|spec| given(&spec.storage_class_name)),
    }
}

fn forbids_disruption(object: &impl ResourceExt) -> bool {
    object.annotations().get(names::DO_NOT_DISRUPT).is_some_and(|value| value == "true")
}

/// Go leaves a text empty where it means none.
fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

pub fn instant(time: &Option<meta::Time>) -> Option<Time> {
    DateTime::from_timestamp_millis(time.as_ref()?.0.as_millisecond())
}
