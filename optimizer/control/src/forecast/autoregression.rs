//! LARE-HPA's forecaster: an autoregression on 10 lags, updated by Newton steps.
//!
//! With the lags x, the error e of the forecast w·x, and P the inverse of the Hessian Σ x xᵀ of the
//! squared errors, the Sherman-Morrison formula gives P ← P − P x xᵀ P / (1 + xᵀ P x), and the Newton
//! step is w ← w + P x e.

use std::array;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::{bounded, dot};

const LAGS: usize = 10;
/// P starts as this times the identity, for values near 1.
const INITIAL_DOUBT: f64 = 10.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Autoregression {
    /// The first value above 0. Values are divided by it, so that their unit does not matter.
    unit: f64,
    weights: [f64; LAGS],
    inverse_hessian: [[f64; LAGS]; LAGS],
}

impl Autoregression {
    /// Starts by repeating the last value.
    pub fn new() -> Self {
        let only = |at: usize, value| array::from_fn(|lag| if lag == at { value } else { 0.0 });
        Self {
            unit: 0.0,
            weights: only(0, 1.0),
            inverse_hessian: array::from_fn(|row| only(row, INITIAL_DOUBT)),
        }
    }

    /// Learns the newest value from the ten before it.
    pub fn learn(&mut self, history: &History) {
        if self.unit == 0.0 {
            self.unit = history.value(0);
        }
        if self.unit == 0.0 || !history.is_measured(LAGS) {
            return;
        }
        let lags: [f64; LAGS] = history.latest(1).map(|value| value / self.unit);
        let error = history.value(0) / self.unit - dot(&self.weights, &lags);
        let gain = self.inverse_hessian.map(|row| dot(&row, &lags));
        let divisor = 1.0 + dot(&gain, &lags);
        for ((weight, row), own) in self.weights.iter_mut().zip(&mut self.inverse_hessian).zip(gain)
        {
            *weight += own * error / divisor;
            row.iter_mut().zip(gain).for_each(|(cell, other)| *cell -= own * other / divisor);
        }
        // Rounding breaks P when values leap by many orders of magnitude.
        if !(divisor >= 1.0 && self.is_sound()) {
            *self = Self::new();
        }
    }

    /// Feeds each forecast back in as the newest lag.
    pub fn predict(&self, history: &History, ago: usize, steps: usize) -> f64 {
        let mut lags: [f64; LAGS] = history.latest(ago);
        for _ in 0..steps {
            let next = bounded(dot(&self.weights, &lags));
            lags.rotate_right(1);
            lags[0] = next;
        }
        lags[0]
    }

    pub fn is_sound(&self) -> bool {
        let mut figures = self.weights.iter().chain(self.inverse_hessian.as_flattened());
        self.unit >= 0.0 && figures.all(|figure| figure.is_finite())
    }
}
