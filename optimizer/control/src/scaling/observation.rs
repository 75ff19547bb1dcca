//! What a scaler is told.

use std::time::Duration;

use crate::forecast::Method;

/// The user's choices. Values out of range count as the nearest that is in range.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub method: Method,
    /// At least 1.
    pub min_replicas: u32,
    pub max_replicas: u32,
    /// A share of a pod's CPU request, such as 0.75. `spotwright` runs a steady load near it; `lare` starts from it.
    pub target_cpu: f64,
    /// The time between decisions. Changing it or the method starts the forecaster anew.
    pub interval: Duration,
    /// From a pod's creation, on a running node, until it is ready.
    pub pod_startup: Duration,
    /// From a node's launch until it takes pods.
    pub node_startup: Duration,
    /// The requests a second that use all of one pod's CPU request, on a node of speed 1.
    /// `None` learns it from [`Observation::busy_pods`], which is otherwise not needed.
    pub pod_capacity: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            min_replicas: 1,
            max_replicas: 16,
            target_cpu: 0.75,
            interval: Duration::from_secs(60),
            pod_startup: Duration::from_secs(30),
            node_startup: Duration::from_secs(60),
            pod_capacity: None,
        }
    }
}

impl Settings {
    pub(super) fn limit(&self, replicas: u32) -> u32 {
        replicas.min(self.max_replicas).max(self.min_replicas).max(1)
    }

    /// An HPA allows targets above 100%, for pods whose limit is above their request.
    pub(super) fn target(&self) -> f64 {
        if self.target_cpu > 0.01 { self.target_cpu.min(100.0) } else { 0.01 }
    }

    pub(super) fn capacity(&self) -> Option<f64> {
        self.pod_capacity.filter(|capacity| capacity.is_normal() && *capacity > 0.0)
    }

    pub(super) fn interval_seconds(&self) -> f64 {
        self.interval.as_secs_f64().max(0.001)
    }
}

/// A workload over the last interval.
#[derive(Debug, Clone, PartialEq)]
pub struct Observation {
    /// Requests a second, to all pods.
    pub requests: Result<f64, Unusable>,
    /// The CPU that all pods use, over one pod's request: four pods at 50% are 2.
    pub busy_pods: Result<f64, Unusable>,
    /// What the workload asks for now.
    pub replicas: u32,
    pub ready_replicas: u32,
    /// The mean score of the nodes that the pods are on, over any fixed reference. 1 when unknown.
    pub node_speed: f64,
    /// The same for the nodes that the plan would give new pods. `None` counts as `node_speed`.
    pub planned_node_speed: Option<f64>,
}

/// Why a measurement cannot be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
pub enum Unusable {
    #[error("the query failed")]
    Unavailable,
    #[error("the query returned no series")]
    Empty,
    #[error("the query returned several series; sum them into one")]
    ManySeries,
    #[error("the value is NaN or infinite")]
    NotANumber,
    #[error("the value is negative")]
    Negative,
    #[error("samples are missing")]
    Gap,
    #[error("a counter was reset")]
    CounterReset,
}

impl Unusable {
    /// One word, for a condition or a metric's label.
    pub fn code(self) -> &'static str {
        self.into()
    }

    pub(super) fn check(measured: Result<f64, Self>) -> Result<f64, Self> {
        match measured? {
            value if !value.is_finite() => Err(Self::NotANumber),
            value if value < 0.0 => Err(Self::Negative),
            value => Ok(crate::forecast::bounded(value)),
        }
    }
}
