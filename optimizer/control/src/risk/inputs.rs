//! What an assessment is made from, beside the view of the fleet.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use spotwright_core::Bytes;

use super::features::Use;
use crate::referee::Action;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct WatchedPod {
    pub node: Option<String>,
    pub running: bool,
    pub ready: bool,
    pub restarts: u32,
    /// The restarts of those containers that last ended in an error.
    pub crashes: u32,
    /// It has failed for good, or is about to.
    pub lost: bool,
    /// `None` unless each container has one.
    pub memory_limit: Option<Bytes>,
    /// Empty if the annotation is `mistyped`.
    pub allowed: Vec<Action>,
    pub mistyped: Option<String>,
}

pub type Failure = (Arc<str>, DateTime<Utc>);

/// The pods by UID at one moment, and the failures since the last.
pub struct Sight {
    pub at: DateTime<Utc>,
    pub pods: HashMap<Arc<str>, Arc<WatchedPod>>,
    pub failures: Vec<Failure>,
}

/// CPU and memory, by namespace and pod.
pub type Uses = HashMap<(String, String), [Use; 2]>;

/// From a pod's features, in the order of [`names`](super::features::names).
pub type Predict = Box<dyn Fn(&[f32]) -> Option<f64> + Send + Sync>;

/// A trained model, ready to use.
pub struct Scorer {
    /// The risk of failure, with what that is a risk of.
    pub failure: Option<(Predict, String)>,
    /// Cores and GiB.
    pub demand: [Option<Predict>; 2],
    /// Whether it reads measured use.
    pub needs_use: bool,
    /// What it was trained on.
    pub origin: String,
}
