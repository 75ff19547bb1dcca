//! What Karpenter shows of itself.

use crate::time::Time;

/// Karpenter's own Deployment, as its chart writes it.
#[derive(Debug, Clone, PartialEq)]
pub struct Karpenter {
    /// Major and minor.
    pub version: Option<(u32, u32)>,
    pub spot_to_spot: bool,
}

/// Karpenter's Event for a spot interruption, on a NodeClaim or on its Node.
#[derive(Debug, Clone, PartialEq)]
pub struct Interruption {
    pub object: String,
    pub at: Option<Time>,
}
