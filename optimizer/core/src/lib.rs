//! Spotwright's model of a market and a cluster, with no I/O and no clock.
//!
//! It holds the one answer to each of these: whether a pod [fits](fit) on a node, whether a node
//! [may be disrupted](cluster::ClusterSnapshot::pins), and which offering a node is and what it costs ([`Catalog`]).
//! Only what `spotwright-optimizer` exports again is stable.

mod allocatable;
mod catalog;
pub mod cluster;
mod error;
pub mod fit;
mod market;
pub mod names;
pub mod node_labels;
mod node_pool;
mod offering_key;
mod overlay;
mod policy;
mod preference;
pub mod pricing;
mod request;
mod resources;
mod selector;
mod selector_index;
mod speeds;
pub mod time;
mod units;
mod workload;

pub use catalog::{Catalog, NodePrice};
pub use error::Error;
pub use market::{
    Attachments, CapacityType, Gpu, InstanceType, Kubelet, Market, Offering, Score, Scores, Source,
    Zone,
};
pub use node_labels::LateLabels;
pub use node_pool::{Limits, NodeClass, NodePool, Reservation, RunningNode, Threshold};
pub use offering_key::OfferingKey;
pub use overlay::{NodeOverlay, PriceChange};
pub use policy::{Commitment, Coverage, Discount, Objective, Overhead, Policy, Rate};
pub use preference::{Dimension, Preference};
pub use request::{MAX_PODS, MAX_WORKLOADS, Request};
pub use resources::Resources;
pub use selector::{
    Labels, NodeSelector, Operator, PodSelector, Requirement, Taint, TaintEffect, Toleration, label,
};
pub use selector_index::SelectorIndex;
pub use speeds::{SpeedScale, Speeds};
pub use units::{Bytes, Millicores, UsdPerHour, ZoneId};
pub use workload::{
    Elasticity, Hardware, HostPort, Pod, PodAffinity, PreferredNodes, Spread, Workload,
};
