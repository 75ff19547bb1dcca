//! A cluster's objects, cut down to what decisions depend on. Whole objects would take ten times the memory.

mod bystanders;
mod disruption;
mod exposure;
mod karpenter;
mod launch_defaults;
mod node;
mod node_claim;
mod node_pool;
mod pod;
mod request;
mod resizable;
mod snapshot;
mod state_node;
mod table;
mod volume;
mod whole;

pub use self::disruption::{DisruptionBudget, Pin, PodPin, allowances};
pub use self::exposure::Exposure;
pub use self::karpenter::{Interruption, Karpenter};
use self::launch_defaults::LaunchDefaults;
pub use self::node::Node;
pub use self::node_claim::{Ahead, Claim, Order};
pub use self::node_pool::{NodeBudget, NodeClassRef, Pool};
pub use self::pod::{AgentOptions, ContainerSizes, LivePod, Owner, PodStatus};
pub use self::resizable::{Bounds, Progress, Resizable, Resource, Size};
pub use self::snapshot::{ClusterSnapshot, Topology};
pub use self::state_node::{BINDING_TIME, Phase, StateNode, assemble};
pub use self::table::{CATCH_UP, Rows, Table};
pub use self::volume::{Storage, VolumeClaim};
pub use self::whole::{PodsByNode, WholeCluster};
