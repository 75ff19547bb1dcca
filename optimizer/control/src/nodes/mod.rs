//! Which nodes to launch and to delete, from a snapshot of the cluster and the time.

pub mod advised_market;
pub mod anticipation;
pub mod breaches;
pub mod context;
pub mod gain;
pub mod karpenter_check;
pub mod learning;
pub mod node_claim;
pub mod observe;
pub mod planner;
pub mod policy;
pub mod provisioning;
pub mod rebalancing;
pub mod resolved_policy;
pub mod spend;
pub mod view;
