//! Instants and spans. Decisions take the time as an argument and never read a clock.

use std::time::Duration;

use chrono::{DateTime, Utc};

pub type Time = DateTime<Utc>;

pub fn parse(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

/// A span in whole seconds, for messages.
pub fn spoken(span: Duration) -> String {
    humantime::format_duration(Duration::from_secs(span.as_secs())).to_string()
}

/// How long ago `then` was; zero if it lies ahead, as it can when clocks differ.
pub fn since(then: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    (now - then).to_std().unwrap_or_default()
}
