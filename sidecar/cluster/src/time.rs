//! Instants and spans. Decisions take the time as an argument and never read a clock.

use std::time::Duration;

use chrono::{DateTime, Utc};
pub(crate) use spotwright_agents::since;

pub(crate) type Time = DateTime<Utc>;

pub(crate) fn parse(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

/// A span in whole seconds, for messages.
pub(crate) fn spoken(span: Duration) -> String {
    humantime::format_duration(Duration::from_secs(span.as_secs())).to_string()
}
