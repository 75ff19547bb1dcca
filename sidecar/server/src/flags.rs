//! Parsers for the values of flags.

use std::time::Duration;

use crate::terminal;

/// Parses a flag's time, such as `2s` or `500ms`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let time = humantime::parse_duration(text).ok().or_else(seconds);
    time.filter(|time| !time.is_zero()).ok_or("write a time above 0, such as 2s or 500ms")
}

/// As [`duration`], for a time that people think of in milliseconds.
pub fn short_duration(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text)?;
    if text.parse().is_ok_and(|seconds: f64| seconds > 1.0) {
        terminal::warn(&format!("{text} is read as seconds; for milliseconds, write {text}ms"));
    }
    Ok(time)
}
