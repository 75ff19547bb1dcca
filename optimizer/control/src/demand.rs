//! What the demand model expects pods to use, for placement.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_optimizer::{Bytes, Millicores};

/// Predicted use in five minutes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Demand {
    /// When it was predicted. It is renewed about once a minute.
    pub at: DateTime<Utc>,
    /// By workload, such as `default/Deployment/web`. One with no measured pod is absent.
    pub workloads: HashMap<Arc<str>, PodDemand>,
}

impl Demand {
    /// An older one is from a risk agent that has stopped.
    pub fn is_fresh(&self, now: DateTime<Utc>) -> bool {
        now - self.at < TimeDelta::minutes(5)
    }
}

/// The mean over a workload's running pods.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PodDemand {
    pub cpu: Option<Millicores>,
    pub memory: Option<Bytes>,
}
