//! The extent of a trace of requests.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use spotwright_files::dates::rfc3339;
use spotwright_server::query::figures::quantity;

use crate::simulator::models::Trace;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TraceSpan {
    start: DateTime<Utc>,
    step_seconds: f64,
    steps: usize,
    missing_steps: usize,
}

impl TraceSpan {
    pub fn of(trace: &Trace) -> Self {
        Self {
            start: trace.start,
            step_seconds: trace.step.as_secs_f64(),
            steps: trace.values.len(),
            missing_steps: trace.missing(),
        }
    }
}

impl fmt::Display for TraceSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = humantime::format_duration(Duration::from_secs_f64(self.step_seconds));
        write!(f, "{} of {step} from {}", quantity(self.steps as u64, "step"), rfc3339(self.start))
    }
}
