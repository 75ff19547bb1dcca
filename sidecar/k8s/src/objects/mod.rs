//! From typed Kubernetes objects to the core's, whether they come from a file or from a cluster.

pub(crate) mod annotations;
mod cluster_settings;
pub(crate) mod identity;
mod karpenter;
mod node;
mod node_class;
mod node_overlay;
mod node_pool;
pub(crate) mod pod;
mod policy;
pub(crate) mod references;
pub(crate) mod resource_list;
pub(crate) mod security_groups;
pub(crate) mod selector;
pub(crate) mod template;
pub(crate) mod value;
pub(crate) mod volumes;
pub(crate) mod workloads;

pub use self::annotations::{AnnotationError, parse_annotations};
pub use self::cluster_settings::ClusterSettings;
pub use self::karpenter::{INTERRUPTIONS, KARPENTER, claim, interruption, karpenter};
pub use self::node::{node, volume_slots};
pub use self::node_class::Class;
pub use self::node_overlay::Overlay;
pub use self::node_pool::{UnresolvedPool, pool};
pub use self::pod::{PodReader, UNFINISHED, pod_condition};
pub use self::policy::{WatchedPolicy, policy};
pub use self::references::References;
pub(crate) use self::template::SCHEDULING_FIELDS;
pub use self::template::container_sizes;
pub use self::value::instant;
pub use self::volumes::{storage_class, volume, volume_claim};
pub use self::workloads::{daemon_set, disruption_budget, template};
