//! What a pod's volumes ask of its node.

use crate::{NodeSelector, Requirement};

/// A PersistentVolumeClaim.
#[derive(Debug, Clone, PartialEq)]
pub struct VolumeClaim {
    pub volume: Option<String>,
    pub class: Option<String>,
}

/// A PersistentVolume, or each volume of a StorageClass.
#[derive(Debug, Clone, PartialEq)]
pub struct Storage {
    /// Alternatives of which a node must meet one. With none, any node will do.
    pub terms: Vec<Vec<Requirement>>,
    /// It is block storage, which takes one of a node's attachments.
    pub attaches: bool,
    /// Of a class: its volumes are made where the pod is scheduled.
    pub waits_for_pod: bool,
}

impl Storage {
    /// The nodes that can mount it, if not all can. Messages call it by the pod's name for the volume.
    pub fn selector(&self, volume: &str) -> Option<NodeSelector> {
        let selector = || NodeSelector::new(format!("volume {volume}"), self.terms.clone());
        (!self.terms.is_empty()).then(|| NodeSelector { from_volume: true, ..selector() })
    }
}
