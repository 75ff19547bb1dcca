//! What a node class does to the nodes of its NodePools.

mod auto_mode;
mod ec2;
mod launchable;

use spotwright_optimizer::{Labels, NodeClass, Requirement, ZoneId};

pub(crate) use self::auto_mode::GROUP as AUTO_MODE_GROUP;
use crate::manifests::error::{Error, quoted};
use crate::manifests::object::Object;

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
    /// Why Karpenter launches nothing with it.
    pub unready: Option<String>,
}

impl Class {
    pub fn read(object: Object) -> Result<Self, Error> {
        let class = match object.kind {
            "EC2NodeClass" => Self::read_ec2(object)?,
            "NodeClass" => Self::read_auto_mode(object)?,
            _ => Self::default(),
        };
        Ok(Self { unready: unready(object)?, ..class })
    }
}

/// The reason that a NodePool or a node class gives, if its status says that it is not ready.
pub(crate) fn unready(object: Object) -> Result<Option<String>, Error> {
    for condition in object.at("status.conditions")?.items()? {
        let text = |field| Ok::<_, Error>(condition.get(field)?.scalar().unwrap_or_default());
        if (text("type")?, text("status")?) == ("Ready", "False") {
            return Ok(Some(format!(
                "the {} is not ready: {}",
                object.kind,
                quoted(text("reason")?)
            )));
        }
    }
    Ok(None)
}
