//! The search's steps, with weights expressed as the single weight α.
//!
//! At α the objective is (1 − α) × cost / C − α × work / W, where C and W are those of the cheapest mix.

use spotwright_core::UsdPerHour;

use super::problem::{Weights, Yield};
use crate::{Phase, Step};

pub(super) struct Trace {
    /// W / C.
    base_ratio: f64,
    pub steps: Vec<Step>,
}

impl Trace {
    pub fn new(cheapest: Yield) -> Self {
        let mut trace = Self { base_ratio: cheapest.ratio(), steps: Vec::new() };
        trace.record(Phase::Cheapest, Weights::COST, cheapest, false);
        trace
    }

    pub fn weights(&self, alpha: f64) -> Weights {
        Weights::at_ratio(self.base_ratio * (1.0 - alpha) / alpha)
    }

    pub fn alpha(&self, weights: Weights) -> f64 {
        let work = weights.work * self.base_ratio;
        work / (work + weights.price)
    }

    pub fn record(&mut self, phase: Phase, weights: Weights, sum: Yield, relaxed: bool) {
        self.steps.push(Step {
            phase,
            weight: self.alpha(weights),
            cost: UsdPerHour(sum.cost),
            work: sum.work,
            relaxed,
        });
    }
}
