//! The latest values of a series, one per step.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{MAX_VALUE, SPIKE};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    step_ms: i64,
    /// The time of the newest value, since 1970.
    last_ms: i64,
    /// How many of the newest values follow each other with no gap.
    unbroken: usize,
    /// Newest first.
    values: VecDeque<f32>,
}

impl History {
    pub fn new(step: Duration) -> Self {
        Self { step_ms: millis(step), last_ms: 0, unbroken: 0, values: VecDeque::new() }
    }

    /// Adds a value and keeps the newest `keep`. A gap is filled with a straight line.
    pub fn push(&mut self, time: DateTime<Utc>, value: f64, keep: usize) -> bool {
        let now = time.timestamp_millis();
        let steps = (now.saturating_sub(self.last_ms) as f64 / self.step_ms as f64).round();
        if steps == 0.0 && !self.is_empty() {
            return false;
        }
        if steps != 1.0 {
            self.unbroken = 0;
        }
        if steps > keep as f64 {
            self.values.clear();
        }
        if !self.is_empty() {
            // A clock that went back gives no steps to fill.
            let before = self.value(0);
            for step in 1..steps as usize {
                self.values.push_front((before + (value - before) * step as f64 / steps) as f32);
            }
        }
        self.values.push_front(value as f32);
        self.values.truncate(keep);
        self.unbroken = self.unbroken.saturating_add(1).min(self.values.len());
        self.last_ms = now;
        true
    }

    /// Levels the last value but one if it towers over both its neighbours, so that it sways no later forecast.
    pub fn level_spike(&mut self) {
        let neighbour = self.value(0).max(self.value(2));
        if let Some(spike) =
            self.values.get_mut(1).filter(|value| f64::from(**value) > SPIKE * neighbour)
        {
            *spike = neighbour as f32;
        }
    }

    /// The value `ago` steps before the newest. The oldest stands in for those before it.
    pub fn value(&self, ago: usize) -> f64 {
        self.values.get(ago).or(self.values.back()).map_or(0.0, |value| f64::from(*value))
    }

    /// The `N` values from `ago` steps before the newest, newest first.
    pub fn latest<const N: usize>(&self, ago: usize) -> [f64; N] {
        std::array::from_fn(|age| self.value(ago + age))
    }

    /// The time of the value `ago` steps before the newest, in seconds since 1970. Negative is ahead.
    pub fn seconds(&self, ago: f64) -> f64 {
        (self.last_ms as f64 - ago * self.step_ms as f64) / 1000.0
    }

    pub fn step_seconds(&self) -> f64 {
        self.step_ms as f64 / 1000.0
    }

    /// Whether no gap lies between the newest value and the one `ago` steps before it.
    pub fn is_measured(&self, ago: usize) -> bool {
        ago < self.unbroken
    }

    /// Whether the newest value only repeats the one `ago` steps before it, as when its source is
    /// refreshed less often than it is read. A longer run is a series that really is constant.
    pub fn is_held(&self, ago: usize) -> bool {
        const LONGEST_HOLD: usize = 15;
        let value = self.value(0);
        value > 0.0 && value == self.value(ago) && value != self.value(ago + LONGEST_HOLD)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn has_step(&self, step: Duration) -> bool {
        self.step_ms == millis(step)
    }

    pub fn is_sound(&self) -> bool {
        self.step_ms > 0 && self.values.iter().all(|value| (0.0..=MAX_VALUE as f32).contains(value))
    }
}

fn millis(step: Duration) -> i64 {
    i64::try_from(step.as_millis()).unwrap_or(i64::MAX).max(1)
}
