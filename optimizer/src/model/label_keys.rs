//! What each node label is about.

use spotwright_core::node_labels::AUTO_MODE_HARDWARE;

use crate::{Market, label};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Facet {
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
pub(crate) const STANDARD: [&str; 6] = [
    label::ARCH,
    label::OS,
    label::INSTANCE_TYPE,
    label::REGION,
    label::ZONE,
    label::CAPACITY_TYPE,
];

impl Facet {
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

    /// Whether the value depends on the offering and not only on the type and the NodePool.
    pub fn varies_by_offering(self) -> bool {
        matches!(self, Self::Zone | Self::ZoneId | Self::CapacityType)
    }
}

/// Whether only a NodePool could give a node this label.
pub(crate) fn is_custom(key: &str, market: &Market) -> bool {
    // `karpenter.k8s.aws/instance-gpu-name` describes hardware even in a market with no GPUs.
    let stem = key.find("/instance-").map_or(key, |at| &key[..at + "/instance-".len()]);
    let describes_hardware = market.instance_types.iter().any(|instance_type| {
        instance_type.labels.contains_key(key)
            || (stem != key && instance_type.labels.keys().any(|known| known.starts_with(stem)))
    });
    Facet::of(key, market) == Facet::Other
        && key != "node.kubernetes.io/windows-build"
        && !key.starts_with(AUTO_MODE_HARDWARE)
        && !describes_hardware
}
