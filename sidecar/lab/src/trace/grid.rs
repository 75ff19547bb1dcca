//! From samples at any times to a trace at even steps.

use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_control::forecast::MAX_VALUE;
use spotwright_files::Error;
use spotwright_files::dates::rfc3339;
use spotwright_server::query::figures::quantity;

use super::LoadedTrace;
use crate::simulator::models::Trace;

/// Nearly four years of minutes.
pub(super) const MAX_STEPS: usize = 2_000_000;
/// A sample may come this share of a step early or late.
const JITTER: f64 = 0.25;
/// So many values that never fall are no accident.
const COUNTER_VALUES: usize = 100;

pub(super) struct Sample {
    pub time: DateTime<Utc>,
    pub value: Option<f64>,
    /// In a table.
    pub line: Option<u64>,
}

/// `source` names the file or the query in errors.
pub(super) fn align(source: &str, mut samples: Vec<Sample>) -> Result<LoadedTrace, Error> {
    let refuse = |sample: &Sample, problem: String| match sample.line {
        Some(line) => Error::at(format!("{source}:{line}"), problem),
        None => Error::at(source, problem),
    };
    let mut warnings = Vec::new();
    if !samples.is_sorted_by_key(|sample| sample.time) {
        warnings.push("the rows are not in order of time, and were sorted".into());
        samples.sort_by_key(|sample| sample.time);
    }
    // Exports that overlap repeat rows.
    samples.dedup_by(|a, b| (a.time, a.value) == (b.time, b.value));
    for sample in &samples {
        if let Some(value) = sample.value.filter(|value| !(0.0..=MAX_VALUE).contains(value)) {
            let time = rfc3339(sample.time);
            let problem = format!("the value at {time} is {value:e}; a trace holds 0 to 1e15");
            return Err(refuse(sample, problem));
        }
    }
    if let Some([_, twin]) = samples.array_windows().find(|[a, b]| a.time == b.time) {
        let problem = format!(
            "{} has two different values; keep one series, and give local times their offset from UTC",
            rfc3339(twin.time)
        );
        return Err(refuse(twin, problem));
    }
    let recorded: Vec<f64> = samples.iter().filter_map(|sample| sample.value).collect();
    let (Some(first), 2..) = (samples.first(), recorded.len()) else {
        return Err(Error::at(source, "a trace needs at least two values"));
    };

    let step = usual_step(&samples);
    let seconds = step.as_secs_f64();
    if seconds < 1.0 {
        return Err(Error::at(source, "the rows are under a second apart; sum them by minute"));
    }
    let (mut values, mut rows) = (vec![first.value], vec![0]);
    for [before, sample] in samples.array_windows() {
        let steps = (sample.time - before.time).as_seconds_f64() / seconds;
        let apart = |advice: &str| {
            let (time, before) = (rfc3339(sample.time), rfc3339(before.time));
            let step = humantime::format_duration(step);
            refuse(sample, format!("{time} follows {before}, but the step is {step}; {advice}"))
        };
        if steps + values.len() as f64 > MAX_STEPS as f64 {
            return Err(apart("that passes the limit of 2,000,000 steps for a trace"));
        }
        if steps < 0.5 || (steps - steps.round()).abs() > JITTER {
            return Err(apart("resample the trace to even steps"));
        }
        values.resize(values.len() + steps.round() as usize - 1, None);
        rows.push(values.len());
        values.push(sample.value);
    }
    let trace = Trace { start: first.time, step, values };
    if trace.missing() > 0 {
        let missing = quantity(trace.missing() as u64, "step");
        warnings.push(format!("the trace has no value for {missing}, which the figures leave out"));
    }
    if recorded.len() >= COUNTER_VALUES
        && recorded.is_sorted()
        && recorded.first() < recorded.last()
    {
        warnings.push("the values never fall; if they are a counter, give its rate".into());
    }
    Ok(LoadedTrace { trace, rows, warnings })
}

/// The median of the times between samples, leaving out those that span a gap.
fn usual_step(samples: &[Sample]) -> Duration {
    let mut steps: Vec<_> = samples.array_windows().map(|[a, b]| b.time - a.time).collect();
    steps.sort();
    let short = steps.get(steps.len() / 10).map_or(0.0, |step| step.as_seconds_f64());
    let single = steps.partition_point(|step| step.as_seconds_f64() <= 1.5 * short);
    let median = steps.get(single / 2).map_or(0.0, |step| step.as_seconds_f64());
    // Jitter shifts the median by a few milliseconds.
    Duration::from_secs_f64(if (median - median.round()).abs() < 0.02 * median {
        median.round()
    } else {
        median
    })
}
