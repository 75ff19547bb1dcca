//! What a scaler has measured of its workload.

use std::time::Duration;

use super::Unusable;

/// One query's answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub value: Result<f64, Unusable>,
    /// The longest range over which it reads a counter.
    pub range: Duration,
    /// One of its counters was reset within that range.
    pub reset: bool,
    /// The least share of a counter's series that still report.
    pub reporting: f64,
    /// The fewest pods or exporters that report one of its counters.
    pub sources: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Measurement {
    pub requests: Reading,
    /// In vCPUs. `None` for a scaler with no such query.
    pub cpu: Option<Reading>,
    /// The first query that failed.
    pub error: Option<String>,
}

impl Reading {
    pub fn of(value: Result<f64, Unusable>) -> Self {
        Self { value, range: Duration::ZERO, reset: false, reporting: 1.0, sources: None }
    }
}

/// A Deployment or StatefulSet.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Target {
    pub replicas: u32,
    pub ready_replicas: u32,
    /// The vCPUs that its template requests, without what admission adds.
    pub cpu_request: f64,
}
