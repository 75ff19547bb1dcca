//! A NodeClaim, and why we made it.

use serde::{Deserialize, Serialize};

use crate::time::Time;
use crate::{Labels, Resources, Taint};

/// A NodeClaim.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Claim {
    pub name: String,
    pub created: Time,
    pub deleted: Option<Time>,
    /// Its labels, and the values that its requirements leave no choice about.
    pub labels: Labels,
    /// Without start-up taints.
    pub taints: Vec<Taint>,
    /// Known once it has launched, as are the capacity and allocatable.
    pub provider_id: Option<String>,
    pub launched: Option<Time>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub node: Option<String>,
    pub registered: bool,
    pub initialized: Option<Time>,
    /// When Karpenter last saw a pod come to its node or leave it, other than a DaemonSet's.
    pub last_pod_event: Option<Time>,
    /// By `expireAfter`.
    pub expires: Option<Time>,
    pub drifted: bool,
    /// It has drifted from its NodePool, which a claim of ours can cause. A new AMI or subnet cannot.
    pub differs_from_pool: bool,
    /// Karpenter is disrupting it as underutilized.
    pub consolidated: bool,
    pub do_not_disrupt: bool,
    /// Only our own claims have one.
    pub order: Option<Order>,
}

/// Why we made a claim. It is stored on the claim, so that another leader can carry on.
///
/// Later releases may add fields, and never change these.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Order {
    /// Shared by the claims of one plan.
    pub plan: String,
    /// The number of pods that it was bought for.
    pub pods: usize,
    pub node_pool_generation: i64,
    /// In a wave, the NodeClaims that the plan's `nodes` replace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    pub nodes: usize,
    /// In a scale-up, the NodeClaims whose pods the plan has room for too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub room_for: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Ahead>,
    /// The planned type, where the claim offers others too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_type: Option<String>,
}

/// The forecast that a claim was made for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ahead {
    pub workload: String,
    /// By then the pods have come, or the forecast was wrong.
    pub due: Time,
}
