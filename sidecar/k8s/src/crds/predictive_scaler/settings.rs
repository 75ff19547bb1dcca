//! A PredictiveScaler's spec, checked and parsed.

use std::ops::RangeInclusive;
use std::time::Duration;

use spotwright_control::scaling::{Method, Settings};

use super::{PredictiveScalerSpec, Strategy};

const HOUR: Duration = Duration::from_hours(1);

impl PredictiveScalerSpec {
    /// With the default time for a node to start, which the caller may know better.
    pub fn settings(&self) -> Result<Settings, String> {
        if self.min_replicas < 1 || self.min_replicas > self.max_replicas {
            return Err("minReplicas must be from 1 to maxReplicas".into());
        }
        if self.pod_capacity.is_some_and(|capacity| !capacity.is_normal() || capacity < 0.0) {
            return Err("podCapacity must be above 0; leave it out to have it learned".into());
        }
        Ok(Settings {
            method: match self.strategy {
                Strategy::Spotwright => Method::Spotwright,
                Strategy::Lare => Method::Lare,
            },
            min_replicas: self.min_replicas.unsigned_abs(),
            max_replicas: self.max_replicas.unsigned_abs(),
            target_cpu: f64::from(self.target_cpu_percent) / 100.0,
            interval: span("interval", &self.interval, Duration::from_secs(1)..=HOUR)?,
            pod_startup: span("podStartup", &self.pod_startup, Duration::ZERO..=HOUR)?,
            pod_capacity: self.pod_capacity,
            ..Settings::default()
        })
    }
}

fn span(field: &str, text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    let span = humantime::parse_duration(text).ok().filter(|span| range.contains(span));
    span.ok_or_else(|| {
        format!("{field}: {text:?} is not a duration from {:?} to 1h", range.start())
    })
}
