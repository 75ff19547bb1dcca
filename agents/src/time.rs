//! Spans between instants that the caller supplies.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// How long ago `then` was; zero if it lies ahead, as it can when clocks differ.
pub fn since(then: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    (now - then).to_std().unwrap_or_default()
}
