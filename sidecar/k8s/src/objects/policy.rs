//! SpotPolicies in a cluster.

use kube::ResourceExt;
use serde::Deserialize;
use spotwright_control::nodes::policy::LivePolicy;

use super::instant;
use crate::crds::UncheckedSpotPolicy;
use crate::crds::spot_policy::{SpotPolicySpec, SpotPolicyStatus};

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
