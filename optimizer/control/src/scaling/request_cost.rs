//! How much CPU a request takes, learned from the request rate and CPU use.
//!
//! It is the least-squares slope through 0 of load on rate, Σ rate × load / Σ rate², so that quiet
//! intervals, whose CPU is mostly idle overhead, count for little. Load is in pods on nodes of speed 1.

use serde::{Deserialize, Serialize};

/// An interval's weight falls to 1/e in this many intervals with requests.
const FADE_INTERVALS: f64 = 120.0;
/// So that one wild sample is soon forgotten, its cost and its weight count as at most these many
/// times the usual.
const MAX_RISE: f64 = 10.0;
const MAX_WEIGHT: f64 = 1000.0;
/// A load below this is mostly overhead, and too poor a basis for the first estimate.
const IDLE: f64 = 0.1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RequestCost {
    products: f64,
    squares: f64,
}

impl RequestCost {
    /// `saturated` pods may be throttled, and then their load only shows the least that a request takes.
    pub fn learn(&mut self, rate: f64, load: f64, saturated: bool) {
        if rate == 0.0 || saturated && self.get().is_some_and(|cost| load < cost * rate) {
            return;
        }
        if load < IDLE && self.get().is_none() {
            return;
        }
        let mut cost = load / rate;
        let mut weight = rate * rate;
        if let Some(known) = self.get().filter(|known| *known > 0.0) {
            cost = cost.min(MAX_RISE * known);
            weight = weight.min(MAX_WEIGHT * self.squares);
        }
        if (weight * cost).is_finite() {
            self.products += (weight * cost - self.products) / FADE_INTERVALS;
            self.squares += (weight - self.squares) / FADE_INTERVALS;
        }
    }

    /// The load of one request a second.
    pub fn get(&self) -> Option<f64> {
        Some(self.products / self.squares).filter(|cost| cost.is_finite() && *cost >= 0.0)
    }
}
