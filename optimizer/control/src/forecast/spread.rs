//! How far forecasts miss, and the interval that follows.
//!
//! Each end of the interval lies some number of typical errors from the forecast. That number grows
//! when a value falls beyond the end and shrinks otherwise, in the ratio that leaves one value in
//! twenty beyond each end. So nothing is assumed about the shape of the errors.
//!
//! An error far above the usual ones is a shock. It widens the interval at once, since a ramp may
//! have begun, and is forgotten within a few steps.

use serde::{Deserialize, Serialize};

use super::{Forecast, SPIKE, approach, bounded};

/// The share of values beyond each end.
const TAIL: f64 = 0.05;
/// The usual error is the mean of about this many.
const ERRORS_KEPT: u8 = 30;
/// Right for normal errors, whose 95th percentile is 2.06 mean absolute errors.
const INITIAL_REACH: f32 = 2.0;
const REACH_STEP: f64 = 0.1;
const MAX_REACH: f32 = 20.0;
/// A shock is the part of an error beyond this many usual errors, and beyond this share of the series's level.
const SHOCK_ERRORS: f64 = 3.0;
const SHOCK_LEVEL: f64 = 0.02;
/// This share of a shock adds to the typical error, and halves with each step.
const SHOCK_WEIGHT: f64 = 0.3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Spread {
    count: u8,
    usual: f32,
    shock: f32,
    below: f32,
    above: f32,
}

impl Spread {
    pub fn new() -> Self {
        Self { count: 0, usual: 0.0, shock: 0.0, below: INITIAL_REACH, above: INITIAL_REACH }
    }

    /// `error` is the value less its forecast, and `level` the value that the forecast started from.
    pub fn learn(&mut self, error: f64, level: f64) {
        let typical = self.typical();
        if typical > 0.0 && error != 0.0 {
            for (reach, error) in [(&mut self.below, -error), (&mut self.above, error)] {
                let beyond = f64::from(u8::from(error > f64::from(*reach) * typical));
                *reach = (*reach + (REACH_STEP * (beyond - TAIL)) as f32).clamp(0.0, MAX_REACH);
            }
        }
        let limit = (SHOCK_ERRORS * f64::from(self.usual)).max(SHOCK_LEVEL * level);
        let usual = if limit > 0.0 { error.abs().min(limit) } else { error.abs() };
        let shock = (error.abs() - usual).min(SPIKE * level.max(limit));
        self.calm();
        self.shock = self.shock.max((SHOCK_WEIGHT * shock) as f32);
        self.count = self.count.saturating_add(1).min(ERRORS_KEPT);
        approach(&mut self.usual, usual, 1.0 / f64::from(self.count));
    }

    /// Lets a step pass.
    pub fn calm(&mut self) {
        self.shock /= 2.0;
    }

    pub fn typical(&self) -> f64 {
        bounded(f64::from(self.usual) + f64::from(self.shock))
    }

    pub fn around(&self, value: f64) -> Forecast {
        Forecast {
            value,
            low: bounded(value - f64::from(self.below) * self.typical()),
            high: bounded(value + f64::from(self.above) * self.typical()),
        }
    }

    pub fn is_sound(&self) -> bool {
        let figures = [self.usual, self.shock, self.below, self.above];
        figures.iter().all(|figure| (0.0..=f32::MAX).contains(figure))
    }
}
