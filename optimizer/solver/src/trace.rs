//! The search's steps, with weights expressed as the single weight α.
//!
//! At α the objective is (1 − α) × cost / C − α × work / W, where C and W are those of the cheapest mix.

use spotwright_core::UsdPerHour;

use super::problem::{Sums, Weights};

/// One solve at one weight.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The part of the search.
    pub phase: Phase,
    /// The weight α.
    pub weight: f64,
    /// Cost of the mix found.
    pub cost: UsdPerHour,
    /// Its risk-discounted work.
    pub work: f64,
    /// True when the mix was allowed fractions of nodes.
    pub relaxed: bool,
}

/// A part of the search.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// The cheapest mix.
    #[default]
    Cheapest,
    /// Golden-section search over the weight.
    GoldenSection,
    /// Re-solving at the best ratio until nothing improves.
    Closing,
}

impl Phase {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cheapest => "cheapest",
            Self::GoldenSection => "golden-section",
            Self::Closing => "closing",
        }
    }
}

#[derive(Clone)]
pub(super) struct Trace {
    /// W / C.
    base_ratio: f64,
    pub steps: Vec<Step>,
}

impl Trace {
    pub fn new(cheapest: Sums) -> Self {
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

    pub fn record(&mut self, phase: Phase, weights: Weights, sum: Sums, relaxed: bool) {
        let (weight, cost) = (self.alpha(weights), UsdPerHour(sum.cost));
        self.steps.push(Step { phase, weight, cost, work: sum.work, relaxed });
    }
}
