//! Nodes.

use k8s_openapi::api::core::v1;
use k8s_openapi::api::storage::v1::CSINode;
use kube::ResourceExt;
use spotwright_core::cluster::Node;
use spotwright_core::{Labels, Resources, label, names};

use super::identity::Key;
use super::resource_list::ResourceList;
use super::selector;
use super::value::{count, given};
use super::volumes::is_block_driver;
use crate::crds::karpenter::Quantities;
use crate::error::Error;

pub fn node(object: &v1::Node) -> Result<Node, Error> {
    let (spec, status) = (object.spec.clone().unwrap_or_default(), object.status.as_ref());
    let name = Key::of_cluster("Node", &object.metadata)?.name;
    let (capacity, allocatable) = resources(
        status.and_then(|status| status.capacity.as_ref()),
        status.and_then(|status| status.allocatable.as_ref()),
    )?;
    let mut conditions = status.iter().flat_map(|status| status.conditions.iter().flatten());
    let addresses = status.iter().flat_map(|status| status.addresses.iter().flatten());
    let is_set = |key: &str| object.labels().get(key).is_some_and(|value| value == "true");
    Ok(Node {
        labels: with_host_name(selector::node_labels(&object.metadata), &name),
        name,
        uid: object.uid().unwrap_or_default(),
        provider_id: given(&spec.provider_id),
        addresses: addresses.map(|address| address.address.clone()).collect(),
        taints: selector::taints(&spec.taints.unwrap_or_default())?,
        capacity,
        allocatable,
        ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        cordoned: spec.unschedulable == Some(true),
        deleting: object.metadata.deletion_timestamp.is_some(),
        registered: is_set("karpenter.sh/registered"),
        initialized: is_set("karpenter.sh/initialized"),
        do_not_disrupt: forbids_disruption(object),
    })
}

pub(super) fn with_host_name(mut labels: Labels, name: &str) -> Labels {
    labels.entry(label::HOSTNAME.into()).or_insert_with(|| name.into());
    labels
}

/// A node's capacity and its allocatable resources. Either stands in where the other is left out.
pub(super) fn resources(
    capacity: Option<&Quantities>,
    allocatable: Option<&Quantities>,
) -> Result<(Resources, Resources), Error> {
    let (capacity, allocatable) = (ResourceList::read(capacity)?, ResourceList::read(allocatable)?);
    let whole = capacity.clone().or(&allocatable).into_resources();
    Ok((whole, if allocatable.is_empty() { capacity } else { allocatable }.into_resources()))
}

pub(super) fn forbids_disruption(object: &impl ResourceExt) -> bool {
    object.annotations().get(names::DO_NOT_DISRUPT).is_some_and(|value| value == "true")
}

/// The block volumes that a CSINode says its node can attach.
pub fn volume_slots(object: &CSINode) -> Result<Option<u32>, Error> {
    let drivers = object.spec.drivers.iter().filter(|driver| is_block_driver(&driver.name));
    count("count", drivers.filter_map(|driver| driver.allocatable.as_ref()?.count).min())
}
