//! What a node class does to the nodes of its NodePools.

mod auto_mode;
mod ec2;
mod launchable;

use spotwright_optimizer::{Labels, NodeClass, Requirement, ZoneId};

pub(crate) use self::auto_mode::GROUP as AUTO_MODE_GROUP;
use crate::error::Error;
use crate::object::Object;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Class {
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
}

impl Class {
    pub fn read(object: Object) -> Result<Self, Error> {
        match object.kind {
            "EC2NodeClass" => Self::read_ec2(object),
            "NodeClass" => Self::read_auto_mode(object),
            _ => Ok(Self::default()),
        }
    }
}
