//! Which nodes to launch and to delete, from a snapshot of the cluster and the time.

mod advised_market;
mod alternatives;
pub mod anticipation;
pub mod breaches;
mod context;
mod gain;
pub mod guard;
pub mod karpenter_check;
pub mod learning;
pub mod node_claim;
pub mod observe;
mod pending_writes;
mod planner;
pub mod policy;
pub mod provisioning;
pub mod rebalancing;
mod resolved_policy;
mod spend;
mod status;
pub mod view;

pub use self::advised_market::AdvisedMarket;
pub use self::context::ReconcileContext;
pub use self::gain::{Gain, gain_over_karpenter, rounded};
pub use self::pending_writes::PendingWrites;
pub use self::planner::{Planner, Pods, name_zones, offering_health, planned_node};
pub use self::resolved_policy::{ResolvedPolicy, resolve_policies};
pub use self::spend::Spend;
pub use self::status::PolicyStatus;
