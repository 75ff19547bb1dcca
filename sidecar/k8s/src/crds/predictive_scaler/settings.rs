//! A PredictiveScaler's spec, checked and parsed.

use std::ops::RangeInclusive;
use std::time::Duration;

use spotwright_control::scaling::{LiveHpa, Method, Settings};

use super::{PredictiveScalerSpec, Strategy};

const HOUR: Duration = Duration::from_hours(1);

impl PredictiveScalerSpec {
    /// With the default time for a node to start, which the caller may know better.
    pub fn settings(&self, hpa: Option<&LiveHpa>) -> Result<Settings, String> {
        let max_replicas = self.max_replicas.or(hpa.map(|_| i32::MAX));
        let max_replicas = max_replicas.ok_or("its target has no HPA, so set maxReplicas")?;
        if self.min_replicas < 1 || self.min_replicas > max_replicas {
            return Err("minReplicas must be from 1 to maxReplicas".into());
        }
        if self.pod_capacity.is_some_and(|capacity| !capacity.is_normal() || capacity < 0.0) {
            return Err("podCapacity must be above 0; leave it out to have it learned".into());
        }
        let usual = Settings::default();
        let target_cpu = self.target_cpu_percent.map(|percent| f64::from(percent) / 100.0);
        let settings = Settings {
            method: match self.strategy {
                Strategy::Spotwright => Method::Spotwright,
                Strategy::Lare => Method::Lare,
            },
            min_replicas: self.min_replicas.unsigned_abs(),
            max_replicas: max_replicas.unsigned_abs(),
            target_cpu: target_cpu
                .or(hpa.and_then(|hpa| hpa.target_cpu))
                .unwrap_or(usual.target_cpu),
            interval: self.interval()?,
            pod_startup: span("podStartup", &self.pod_startup, Duration::ZERO..=HOUR)?,
            pod_capacity: self.pod_capacity,
            ..usual
        };
        Ok(hpa.into_iter().fold(settings, |settings, hpa| hpa.bound(settings)))
    }

    pub fn interval(&self) -> Result<Duration, String> {
        span("interval", &self.interval, Duration::from_secs(1)..=HOUR)
    }
}

fn span(field: &str, text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    let span = humantime::parse_duration(text).ok().filter(|span| range.contains(span));
    span.ok_or_else(|| {
        format!("{field}: {text:?} is not a duration from {:?} to 1h", range.start())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn an_hpa_gives_the_defaults_and_bounds_what_is_given() {
        let hpa = LiveHpa { max_replicas: 8, target_cpu: Some(0.5), ..LiveHpa::default() };
        let read = |mut spec: Value, hpa| {
            spec["scaleTargetRef"] = json!({"name": "web"});
            let settings = from_value::<PredictiveScalerSpec>(spec).unwrap().settings(hpa);
            settings.map(|own| (own.min_replicas, own.max_replicas, own.target_cpu))
        };
        assert_eq!(read(json!({}), Some(&hpa)), Ok((1, 8, 0.5)));
        let given = json!({"minReplicas": 10, "maxReplicas": 20, "targetCpuPercent": 60});
        assert_eq!(read(given, Some(&hpa)), Ok((8, 8, 0.6)));
        assert_eq!(read(json!({"maxReplicas": 20}), None), Ok((1, 20, 0.75)));
        assert!(read(json!({}), None).unwrap_err().contains("set maxReplicas"));
    }
}
