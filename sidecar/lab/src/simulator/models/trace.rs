//! A series at even steps.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

/// Requests in each step, in any one unit.
#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    pub start: DateTime<Utc>,
    pub step: Duration,
    /// Finite and at least 0. `None` is a step that was not recorded.
    pub values: Vec<Option<f64>>,
}

impl Trace {
    /// When the step at `index` starts.
    pub fn time(&self, index: usize) -> DateTime<Utc> {
        self.after(self.step.as_secs_f64() * index as f64)
    }

    pub fn seconds(&self) -> f64 {
        self.step.as_secs_f64() * self.values.len() as f64
    }

    pub fn missing(&self) -> usize {
        self.values.iter().filter(|value| value.is_none()).count()
    }

    pub fn after(&self, seconds: f64) -> DateTime<Utc> {
        TimeDelta::try_milliseconds((seconds * 1000.0).round() as i64)
            .and_then(|offset| self.start.checked_add_signed(offset))
            .unwrap_or(DateTime::<Utc>::MAX_UTC)
    }

    /// The mean of what was recorded between two times, in seconds from the start.
    pub fn mean_between(&self, from: f64, to: f64) -> Option<f64> {
        let step = self.step.as_secs_f64();
        let (from, to) = (from / step, to / step);
        let (mut sum, mut covered) = (0.0, 0.0);
        for index in from as usize..(to.ceil() as usize).min(self.values.len()) {
            if let Some(Some(value)) = self.values.get(index) {
                let overlap = to.min(index as f64 + 1.0) - from.max(index as f64);
                sum += value * overlap;
                covered += overlap;
            }
        }
        (covered > 0.0).then(|| sum / covered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_takes_each_recorded_step_by_its_overlap() {
        let values = vec![Some(10.0), Some(40.0), None, Some(70.0)];
        let trace = Trace { start: DateTime::UNIX_EPOCH, step: Duration::from_secs(2), values };
        assert_eq!(trace.mean_between(1.0, 4.0), Some(30.0));
        assert_eq!(trace.mean_between(4.0, 6.0), None);
        assert_eq!(trace.mean_between(5.0, 100.0), Some(70.0));
    }
}
