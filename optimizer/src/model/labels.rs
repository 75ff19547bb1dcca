//! What each node label is about.

use spotwright_core::node_labels::AUTO_MODE_HARDWARE;

use crate::{InstanceType, Market, NodePool, Offering, Requirement, label};

/// A host name that no rule can name.
const NEW_HOST: &str = "(new node)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LabelKind {
    Arch,
    Os,
    InstanceType,
    Region,
    Zone,
    ZoneId,
    CapacityType,
    Hostname,
    /// A label of the instance type, or of the NodePool.
    Other,
}

/// The labels that every node gets.
pub(crate) const STANDARD_LABELS: [&str; 6] = [
    label::ARCH,
    label::OS,
    label::INSTANCE_TYPE,
    label::REGION,
    label::ZONE,
    label::CAPACITY_TYPE,
];

impl LabelKind {
    /// Older and storage drivers' spellings mean the same as the standard ones, as they do to Karpenter.
    pub fn of(key: &str, market: &Market) -> Self {
        match key {
            label::ARCH | "beta.kubernetes.io/arch" => Self::Arch,
            label::OS | "beta.kubernetes.io/os" => Self::Os,
            label::INSTANCE_TYPE | "beta.kubernetes.io/instance-type" => Self::InstanceType,
            label::REGION | "failure-domain.beta.kubernetes.io/region" => Self::Region,
            label::ZONE
            | "failure-domain.beta.kubernetes.io/zone"
            | "topology.ebs.csi.aws.com/zone" => Self::Zone,
            label::CAPACITY_TYPE => Self::CapacityType,
            label::HOSTNAME => Self::Hostname,
            _ if market.zone_id_label.as_deref() == Some(key) => Self::ZoneId,
            _ => Self::Other,
        }
    }

    pub fn is_read_by(self, rule: &Requirement, market: &Market) -> bool {
        Self::of(&rule.key, market) == self
    }
}

/// A label of a new node, unless it is one that only a NodePool gives.
pub(crate) fn cloud_label<'a>(
    key: &str,
    market: &'a Market,
    instance_type: &'a InstanceType,
    offering: &'a Offering,
    zone_name: &'a str,
    pool: Option<&NodePool>,
) -> Option<&'a str> {
    Some(match LabelKind::of(key, market) {
        LabelKind::Arch => &instance_type.arch,
        LabelKind::Os => instance_type.labels.get(label::OS).map_or("linux", String::as_str),
        LabelKind::InstanceType => &instance_type.name,
        LabelKind::Region => &market.region,
        LabelKind::Zone => zone_name,
        LabelKind::ZoneId => &offering.zone.0,
        LabelKind::CapacityType => offering.capacity_type.as_str(),
        LabelKind::Hostname => NEW_HOST,
        LabelKind::Other => instance_type.label_in(pool, key)?,
    })
}

/// Whether only a NodePool could give a node this label.
pub(crate) fn is_custom(key: &str, market: &Market) -> bool {
    // `karpenter.k8s.aws/instance-gpu-name` describes hardware even in a market with no GPUs.
    let stem = key.find("/instance-").map_or(key, |at| &key[..at + "/instance-".len()]);
    let describes_hardware = market.instance_types.iter().any(|instance_type| {
        instance_type.labels.contains_key(key)
            || (stem != key && instance_type.labels.keys().any(|known| known.starts_with(stem)))
    });
    LabelKind::of(key, market) == LabelKind::Other
        && key != "node.kubernetes.io/windows-build"
        && !key.starts_with(AUTO_MODE_HARDWARE)
        && !describes_hardware
}
