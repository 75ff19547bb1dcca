//! Each scaler's forecasts against what happened.

use std::collections::VecDeque;

use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_controllers::state::{ForecastPoint, ScalerHistory};

use super::Dashboard;

#[derive(Deserialize)]
pub struct Choice {
    scaler: Option<String>,
}

/// Sums of errors over the sum of the load, in the intervals that have both figures.
#[derive(Debug, PartialEq, Serialize)]
struct Errors {
    intervals: usize,
    absolute: f64,
    /// The load that came beyond the forecast.
    shortfall: f64,
}

/// Every scaler in a line, and the points of the chosen one, or else of the first.
pub async fn forecasts(
    State(dashboard): State<Dashboard>,
    Query(Choice { scaler }): Query<Choice>,
) -> Json<Value> {
    Json(dashboard.shared.state.forecasts.read(|all| {
        let chosen = scaler.and_then(|name| all.get_key_value(&name)).or(all.first_key_value());
        let points = chosen.into_iter().flat_map(|(_, history)| &history.points);
        json!({
            "scalers": all.iter().map(|(name, history)| line(name, history)).collect::<Value>(),
            "chosen": chosen.map(|(name, _)| name),
            "points": points.map(point).collect::<Value>(),
        })
    }))
}

fn line(name: &str, ScalerHistory { outlook, points, .. }: &ScalerHistory) -> Value {
    json!({
        "name": name,
        "workload": outlook.workload,
        "observing": outlook.observing,
        "reason": outlook.reason,
        "next": outlook.forecast,
        "last": points.back().map(point),
        "errors": errors(points),
    })
}

fn point(point: &ForecastPoint) -> Value {
    json!({
        "at": point.at,
        "actual": point.actual,
        "forecast": point.forecast,
        "replicas": point.replicas,
        "desiredReplicas": point.desired_replicas,
    })
}

fn errors(points: &VecDeque<ForecastPoint>) -> Option<Errors> {
    let (mut intervals, mut load, mut absolute, mut shortfall) = (0, 0.0, 0.0, 0.0);
    for (actual, forecast) in points.iter().filter_map(|point| point.actual.zip(point.forecast)) {
        intervals += 1;
        load += actual;
        absolute += (actual - forecast).abs();
        shortfall += (actual - forecast).max(0.0);
    }
    (load > 0.0).then(|| Errors {
        intervals,
        absolute: absolute / load,
        shortfall: shortfall / load,
    })
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    fn errors_of(pairs: &[(Option<f64>, Option<f64>)]) -> Option<Errors> {
        let at = DateTime::UNIX_EPOCH;
        let point = |&(actual, forecast): &(Option<f64>, Option<f64>)| ForecastPoint {
            at,
            actual,
            forecast,
            replicas: 1,
            desired_replicas: 1,
        };
        errors(&pairs.iter().map(point).collect())
    }

    #[test]
    fn errors_cover_only_intervals_with_both_a_load_and_a_forecast() {
        let pairs = [
            (Some(50.0), None),
            (Some(100.0), Some(90.0)),
            (None, Some(999.0)),
            (Some(100.0), Some(130.0)),
        ];
        assert_eq!(
            errors_of(&pairs),
            Some(Errors { intervals: 2, absolute: 0.2, shortfall: 0.05 })
        );
        assert_eq!(errors_of(&[(Some(0.0), Some(1.0)); 3]), None);
    }
}
