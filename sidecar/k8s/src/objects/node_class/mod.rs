//! What a node class does to the nodes of its NodePools.

mod auto_mode;
mod ec2;
mod launchable;

use spotwright_core::{Labels, NodeClass, Requirement, ZoneId};

use crate::crds::karpenter::Status;
use crate::error::{Error, quoted};

/// An EC2NodeClass, or a NodeClass of EKS Auto Mode.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Class {
    pub settings: NodeClass,
    /// What the class narrows its NodePools to.
    pub requirements: Vec<Requirement>,
    /// Labels of all its nodes.
    pub labels: Labels,
    /// The id and the name of each subnet's zone.
    pub zones: Vec<(ZoneId, String)>,
    /// What a plan assumes or leaves out.
    pub caveats: Vec<String>,
    /// Settings by which a planned node may fail to launch, or to hold its pods.
    pub unmodelled: Vec<String>,
    /// Why Karpenter launches nothing with it.
    pub unready: Option<String>,
    pub has_reservations: bool,
}

impl Class {
    /// One that cannot be read stops its NodePools from being provisioned.
    pub fn unreadable(error: Error) -> Self {
        Self {
            unmodelled: vec![format!("its node class cannot be read: {error}")],
            ..Self::default()
        }
    }
}

/// The reason that a NodePool or a node class gives, if its status says that it is not ready.
pub(super) fn unready(kind: &str, status: &Status) -> Option<String> {
    let ready = status.conditions.failing("Ready")?;
    Some(format!("the {kind} is not ready: {}", quoted(&ready.reason)))
}
