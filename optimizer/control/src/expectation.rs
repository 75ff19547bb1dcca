//! Replicas that a scaler expects to need, for the controller to launch nodes for.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::scaling::{Decision, Settings};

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

impl Expectation {
    /// `None` unless a sound forecast calls for more replicas than the decision itself.
    pub fn of(
        decision: &Decision,
        settings: &Settings,
        observing: bool,
        now: DateTime<Utc>,
    ) -> Option<Self> {
        let (replicas, expires) = (decision.replicas_ahead, now + 2 * settings.interval);
        let due = expires + settings.node_startup + settings.pod_startup;
        (replicas > decision.replicas && decision.forecast.is_some()).then_some(Self {
            replicas,
            due,
            expires,
            observing,
        })
    }
}
