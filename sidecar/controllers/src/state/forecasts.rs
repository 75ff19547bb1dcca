//! What each PredictiveScaler forecast lately, beside what came.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

/// Two hours at the default interval, and 7 MB for a thousand scalers.
const POINTS_PER_SCALER: usize = 120;

/// One interval of one scaler.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ForecastPoint {
    pub at: DateTime<Utc>,
    /// Requests a second, or whatever the scaler's query gives. `None` if the data was unusable.
    pub actual: Option<f64>,
    /// The forecast of `actual`, made as far ahead as the scaler looks: two intervals by default.
    pub forecast: Option<f64>,
    /// What the target had.
    pub replicas: u32,
    /// What the scaler wanted.
    pub desired_replicas: u32,
}

/// A scaler's last decision.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outlook {
    /// Such as `default/Deployment/web`.
    pub workload: String,
    pub observing: bool,
    /// The forecast of the next point's `actual`.
    pub forecast: Option<f64>,
    pub reason: String,
}

#[derive(Debug, Clone, Default)]
pub struct ScalerHistory {
    pub outlook: Outlook,
    /// Oldest first.
    pub points: VecDeque<ForecastPoint>,
}

/// Histories by `namespace/name` of the scaler. Clones refer to the same state.
#[derive(Clone, Default)]
pub struct Forecasts(Arc<Mutex<BTreeMap<String, ScalerHistory>>>);

impl Forecasts {
    pub fn record(&self, scaler: &str, point: ForecastPoint, outlook: Outlook) {
        let mut histories = self.0.lock();
        let history = histories.entry(scaler.into()).or_default();
        if history.points.len() == POINTS_PER_SCALER {
            history.points.pop_front();
        }
        history.points.push_back(point);
        history.outlook = outlook;
    }

    pub fn forget(&self, scaler: &str) {
        self.0.lock().remove(scaler);
    }

    /// Scalers wait while `read` runs, so copy what is needed and return.
    pub fn read<T>(&self, read: impl FnOnce(&BTreeMap<String, ScalerHistory>) -> T) -> T {
        read(&self.0.lock())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_the_newest_points() {
        let forecasts = Forecasts::default();
        for replicas in 0..200 {
            let at = DateTime::UNIX_EPOCH;
            let point =
                ForecastPoint { at, actual: None, forecast: None, replicas, desired_replicas: 1 };
            forecasts.record("default/web", point, Outlook::default());
        }
        let points = forecasts.read(|all| all["default/web"].points.clone());
        assert_eq!((points.len(), points[0].replicas), (POINTS_PER_SCALER, 80));
    }
}
