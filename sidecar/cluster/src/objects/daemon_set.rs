use serde_json::Value;
use spotwright_manifests::{ClusterSettings, Context, Error};
use spotwright_optimizer::Workload;

use super::cluster_settings;

/// A DaemonSet.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DaemonSet {
    pub workload: Workload,
    /// The default for any but aws-node.
    pub settings: ClusterSettings,
}

impl DaemonSet {
    pub fn read(object: &Value) -> Result<Self, Error> {
        let workload = Context::default().daemon_set(object)?.value;
        Ok(Self { workload, settings: cluster_settings(object) })
    }
}
