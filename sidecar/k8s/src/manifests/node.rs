//! Nodes that already run.

use serde_json::Value;
use spotwright_optimizer::{RunningNode, label};

use crate::manifests::error::Error;
use crate::manifests::object::Object;
use crate::manifests::resource_list::ResourceList;
use crate::manifests::selector;
use crate::manifests::volumes::is_block_driver;

/// Converts a Node, with no pods on it yet. One that is cordoned or being deleted is unschedulable.
pub fn node(node: &Value) -> Result<RunningNode, Error> {
    Object::with_json(node, "Node", read)
}

pub(crate) fn read(object: Object) -> Result<RunningNode, Error> {
    let capacity = ResourceList::read(object.at("status.capacity")?)?;
    let allocatable = ResourceList::read(object.at("status.allocatable")?)?;
    let mut node = RunningNode::default();
    node.name = object.name()?.into();
    node.labels = selector::node_labels(object.at("metadata.labels")?)?;
    node.labels.entry(label::HOSTNAME.into()).or_insert_with(|| node.name.clone());
    node.taints = object.at("spec.taints")?.each(selector::taint)?;
    node.unschedulable = object.at("spec.unschedulable")?.flag()? || object.is_being_deleted()?;
    node.capacity = capacity.clone().or(&allocatable).into_resources();
    node.allocatable = if allocatable.is_empty() { capacity } else { allocatable }.into_resources();
    Ok(node)
}

/// The block volumes that a CSINode says its node can attach.
pub fn volume_slots(csi_node: &Value) -> Result<Option<u32>, Error> {
    Object::with_json(csi_node, "CSINode", read_volume_slots)
}

pub(crate) fn read_volume_slots(csi_node: Object) -> Result<Option<u32>, Error> {
    let mut limits = Vec::new();
    for driver in csi_node.at("spec.drivers")?.items()? {
        if driver.get("name")?.text()?.is_some_and(is_block_driver) {
            limits.extend(driver.at("allocatable.count")?.count()?);
        }
    }
    Ok(limits.into_iter().min())
}
