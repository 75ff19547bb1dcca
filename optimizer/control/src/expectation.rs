//! Replicas that a scaler expects to need, for the controller to launch nodes for.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

/// By workload, such as `default/Deployment/web`. One that is not expected to grow is absent.
pub type Expectations = BTreeMap<Arc<str>, Expectation>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Expectation {
    /// All replicas, those that run included, one node boot from now.
    pub replicas: u32,
    /// By then the pods have come, or the forecast was wrong.
    pub due: DateTime<Utc>,
    /// Void from then on, so that a scaler that has stopped buys nothing.
    pub expires: DateTime<Utc>,
    /// The scaler only observes, so nothing may be launched.
    pub observing: bool,
}
