//! Turns Kubernetes objects into the optimizer's [`Request`].
//!
//! [`gather`] finds and decodes files. A [`Reader`] parses them one object at a time, keeps only
//! what scheduling depends on, and works out at the end which objects describe the same pods.
//! A caller that watches a cluster converts single objects instead: see [`Context`], [`node`] and
//! [`node_pool`].
//!
//! ```
//! use spotwright_manifests::{Options, Reader};
//!
//! let mut reader = Reader::new(Options::default());
//! reader.text("web.yaml", "{kind: Pod, metadata: {name: web}, spec: {containers: [{name: a}]}}")?;
//! assert_eq!(reader.finish()?.request.workloads[0].id, "default/Pod/web");
//! # Ok::<(), crate::manifests::Error>(())
//! ```
//!
//! [`Request`]: spotwright_optimizer::Request

mod annotations;
mod cluster_settings;
mod context;
mod document;
mod error;
mod files;
mod live;
mod node;
mod node_class;
mod node_overlay;
mod node_pool;
mod object;
mod pod;
mod policy;
mod quantity;
mod reader;
mod resource_list;
mod security_groups;
mod selector;
mod volumes;

pub use annotations::{AnnotationError, parse_annotations};
pub use cluster_settings::ClusterSettings;
pub use context::Context;
pub use error::Error;
pub use files::{MAX_INPUT_BYTES, Text, gather};
pub use live::{Converted, LivePod, PodRole};
pub use node::{node, volume_slots};
pub use node_overlay::Overlay;
pub use node_pool::{ConvertedPool, node_pool};
pub use pod::container_sizes;
pub use policy::{PlanSettings, SettingError};
pub use quantity::{QuantityError, parse_bytes, parse_count, parse_cpu};
pub use reader::{Options, Reader, Reading, Replicas};
pub use volumes::storage;
