//! Kubernetes objects in files.
//!
//! [`gather`] finds the files. A [`Reader`] decodes them one object at a time, and keeps only what
//! scheduling depends on. At the end it works out which objects describe the same pods, and gives
//! a snapshot of the cluster with the pods that still need a node.

mod document;
mod files;
mod object;
mod policy;
mod reader;

pub use self::files::{MAX_INPUT_BYTES, Text, gather};
pub use self::policy::{PlanSettings, SettingError};
pub use self::reader::{Dump, Options, Reader, Reading, Recommendation, Replicas, ScalingRange};
