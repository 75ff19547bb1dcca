//! Names that Spotwright writes into a cluster, and those of Karpenter's that it reads.

/// Our field manager, Event source and Lease.
pub const SPOTWRIGHT: &str = "spotwright";

/// Label on our NodeClaims: the SpotPolicy that they were bought under.
pub const POLICY: &str = "spotwright.io/policy";
/// Annotation on our NodeClaims: the JSON form of an [`Order`](crate::cluster::Order).
pub const ORDER: &str = "spotwright.io/order";
/// Taint that keeps a new node empty until its gate stands.
pub const RESERVED: &str = "spotwright.io/reserved";
/// Label on a waiting pod, which lets it through the gate of the node of that NodeClaim.
pub const ADMITTED: &str = "spotwright.io/admitted-to";
/// Label on our pause pods, with their kind: `keep`, `fill` or `gate`.
pub const GUARD: &str = "spotwright.io/guard";
/// The ConfigMap whose deadlines hold back others' NodeClaims, by NodePool.
pub const HOLD: &str = "spotwright-hold";

pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub const DISRUPTED: &str = "karpenter.sh/disrupted";
pub const POOL_HASH: &str = "karpenter.sh/nodepool-hash";
pub const POOL_HASH_VERSION: &str = "karpenter.sh/nodepool-hash-version";
