//! A decision in the words of the status, and whether the status is worth a write.

use chrono::{DateTime, Utc};
use spotwright_control::scaling::Decision;
use spotwright_k8s::conditions::stamp;
use spotwright_k8s::crds::predictive_scaler::{LastDecision, PredictiveScalerStatus};

/// A figure that moves by less is not worth a write. It is half of what an HPA ignores.
const TOLERANCE: f64 = 0.05;
/// The most intervals between two writes, and so the most that a new leader has to do without.
pub(crate) const QUIET_INTERVALS: u32 = 5;

/// To four significant digits, since a rate may be of any size.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().ok().filter(|value: &f64| value.is_finite()).unwrap_or(0.0)
}

pub(crate) fn describe(
    decision: &Decision,
    replicas: u32,
    requests: Option<f64>,
    now: DateTime<Utc>,
) -> LastDecision {
    LastDecision {
        time: stamp(now),
        replicas: replicas.into(),
        desired_replicas: decision.replicas.into(),
        replicas_ahead: decision.replicas_ahead.into(),
        requests: requests.map(rounded),
        forecast: decision.forecast.as_ref().map(|forecast| rounded(forecast.value)),
        target_cpu_percent: rounded(decision.target_cpu * 100.0),
        cooldown: humantime::format_duration(decision.cooldown).to_string().replace(' ', ""),
        reason: decision.reason.code().into(),
        message: decision.reason.to_string(),
    }
}

/// Whether a reader of `written` would be misled about `status`.
pub(crate) fn is_news(written: &PredictiveScalerStatus, status: &PredictiveScalerStatus) -> bool {
    let moved = |old: Option<f64>, new: Option<f64>| match old.zip(new) {
        Some((old, new)) => (new - old).abs() > TOLERANCE * old.abs(),
        None => old != new,
    };
    let words = |d: &LastDecision| {
        (d.replicas, d.desired_replicas, d.replicas_ahead, d.cooldown.clone(), d.message.clone())
    };
    let decision_differs = match (&written.last_decision, &status.last_decision) {
        (Some(old), Some(new)) => {
            words(old) != words(new)
                || moved(old.forecast, new.forecast)
                || moved(Some(old.target_cpu_percent), Some(new.target_cpu_percent))
        }
        (old, new) => old != new,
    };
    decision_differs
        || written.conditions != status.conditions
        || written.floor != status.floor
        || written.last_scale_time != status.last_scale_time
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(forecast: Option<f64>, desired: u32) -> PredictiveScalerStatus {
        let decision = json!({
            "time": "2026-03-01T12:00:00Z", "replicas": 4, "desiredReplicas": desired, "replicasAhead": 9,
            "forecast": forecast, "targetCpuPercent": 75, "cooldown": "3m", "reason": "", "message": "",
        });
        serde_json::from_value(json!({"lastDecision": decision})).unwrap()
    }

    #[test]
    fn a_forecast_that_barely_moves_is_not_worth_a_write() {
        let written = status(Some(100.0), 4);
        assert!(!is_news(&written, &status(Some(104.0), 4)));
        assert!(is_news(&written, &status(Some(106.0), 4)));
        assert!(is_news(&written, &status(None, 4)));
        assert!(is_news(&written, &status(Some(100.0), 5)));
    }

    #[test]
    fn small_rates_keep_their_digits() {
        assert_eq!([0.000123456, 123456.0, f64::NAN].map(rounded), [0.0001235, 123500.0, 0.0]);
    }
}
