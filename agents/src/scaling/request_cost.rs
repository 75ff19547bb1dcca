//! How much CPU a request takes, learned from the request rate and CPU use.
//!
//! It is the least-squares slope through 0 of load on rate, Σ rate × load / Σ rate², so that quiet
//! intervals, whose CPU is mostly idle overhead, count for little. Load is in pods on nodes of speed 1.

use serde::{Deserialize, Serialize};

/// An interval's weight falls to 1/e in this many intervals with requests.
const FADE_INTERVALS: f64 = 120.0;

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
        self.products += (rate * load - self.products) / FADE_INTERVALS;
        self.squares += (rate * rate - self.squares) / FADE_INTERVALS;
    }

    /// The load of one request a second.
    pub fn get(&self) -> Option<f64> {
        Some(self.products / self.squares).filter(|cost| cost.is_finite() && *cost >= 0.0)
    }
}
