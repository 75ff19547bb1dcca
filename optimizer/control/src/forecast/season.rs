//! What a series usually does at each minute of the hour, and at each time of day.

use serde::{Deserialize, Serialize};

use super::blend::MEMORY;
use super::history::History;
use super::{SPIKE, approach, median};

pub(super) const SIGNALS: usize = 4;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
/// Scheduled jobs start on the minute.
const HOUR_SLOTS: usize = 60;
/// People change their pace more slowly.
const DAY_SLOTS: usize = 48;
/// A pattern is the mean of about this many hours, or days.
const HOURS_KEPT: f64 = 24.0;
const DAYS_KEPT: f64 = 5.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Seasons {
    /// How far each minute of the hour lies above the median of the values before it.
    hourly: Vec<f32>,
    /// The same for each half hour of the day.
    daily: Vec<f32>,
}

impl Seasons {
    pub fn new() -> Self {
        Self { hourly: vec![0.0; HOUR_SLOTS], daily: vec![0.0; DAY_SLOTS] }
    }

    pub fn learn(&mut self, history: &History) {
        if !history.is_measured(1) {
            return;
        }
        let level = median(history.latest::<MEMORY>(1));
        let excess = history.value(0).min(SPIKE * level) - level;
        for (pattern, period, kept) in
            [(&mut self.hourly, HOUR, HOURS_KEPT), (&mut self.daily, DAY, DAYS_KEPT)]
        {
            let slots = pattern.len();
            let visits = (period / slots as f64 / history.step_seconds()).max(1.0);
            if let Some(mean) = pattern.get_mut(slot(history.seconds(0.0), period, slots)) {
                approach(mean, excess, 1.0 / (kept * visits));
            }
        }
    }

    /// For the forecast `steps` ahead of the value `ago` steps before the last.
    pub fn signals(&self, history: &History, ago: usize, steps: usize) -> [f64; SIGNALS] {
        let at = |pattern: &[f32], period, ago: f64| {
            let slot = slot(history.seconds(ago), period, pattern.len());
            pattern.get(slot).map_or(0.0, |mean| f64::from(*mean))
        };
        let (now, then) = (ago as f64, ago as f64 - steps as f64);
        let (hourly, daily) = (&self.hourly, &self.daily);
        [
            at(hourly, HOUR, then),
            at(hourly, HOUR, then) - at(hourly, HOUR, now),
            at(daily, DAY, then),
            at(daily, DAY, then) - at(daily, DAY, now),
        ]
    }

    pub fn is_sound(&self) -> bool {
        (self.hourly.len(), self.daily.len()) == (HOUR_SLOTS, DAY_SLOTS)
            && self.hourly.iter().chain(&self.daily).all(|mean| mean.is_finite())
    }
}

fn slot(seconds: f64, period: f64, slots: usize) -> usize {
    (seconds.rem_euclid(period) * slots as f64 / period) as usize
}
