//! Solves the relaxation for a goal, and finds what work is worth on the way.
//!
//! The price of work comes from the market alone. With free nodes in the ratio of work to cost, any
//! overpaying would look like a gain.

use spotwright_core::Objective;

use super::relaxation::Relaxation;
use crate::effort::{Allowance, Quality};
use crate::goal::Goal;
use crate::golden_section::golden_section;
use crate::problem::Weights;
use crate::trace::{Phase, Trace};

/// The first temperature: about as far as first estimates of prices can be trusted to rank the kinds.
const HOT: f64 = 0.03;
/// The temperature at which weights are compared.
const WARM: f64 = 0.015;
const COOLING: f64 = 0.55;
const PASSES: usize = 30;
/// Golden section is coarse, since Dinkelbach's step refines its weight at each lower temperature.
const WEIGHT_TOLERANCE: f64 = 0.2;
/// The relaxation keeps this share under a budget, which rounding to whole nodes uses up.
const ROUNDING_SHARE: f64 = 0.015;

/// The last temperature. The bound is about twice this share below that of the linear programme.
fn coldest(quality: Quality) -> f64 {
    match quality {
        Quality::Greedy => WARM,
        Quality::Rough => 0.006,
        Quality::Full => 0.001,
    }
}

impl Relaxation {
    pub fn solve(&mut self, goal: Goal, quality: Quality, allowance: Allowance) -> Trace {
        let has_prepaid = self
            .aggregate
            .columns
            .iter()
            .any(|column| !column.is_on_market || column.cover.is_some());
        self.market_only =
            has_prepaid && goal.objective != Objective::Cost && !allowance.is_spent();
        self.settle(HOT, PASSES, allowance);
        let mut trace = Trace::new(self.sum);
        let mut is_ratio = goal.objective != Objective::Cost && self.sum.ratio() > 0.0;
        if is_ratio {
            self.search_weights(&mut trace, allowance);
        }
        if std::mem::take(&mut self.market_only) {
            is_ratio = false;
            self.wake();
            self.settle_anyway(allowance);
            self.settle(HOT, PASSES, allowance);
        }
        if let Some(budget) = goal.budget.filter(|_| goal.objective != Objective::Cost) {
            let is_free_to_rise = goal.objective == Objective::Work;
            is_ratio &=
                !self.fit_budget(budget * (1.0 - ROUNDING_SHARE), is_free_to_rise, allowance);
        }
        let mut temperature = HOT;
        while temperature > coldest(quality) && !allowance.is_spent() {
            temperature *= COOLING;
            if is_ratio && temperature < WARM {
                self.set_work_price(1.0 / self.sum.ratio());
            }
            self.settle(temperature, PASSES, allowance);
        }
        trace.record(Phase::Closing, self.weights(), self.sum, true);
        trace
    }

    pub fn weights(&self) -> Weights {
        Weights { price: 1.0, work: self.work_price }
    }

    /// Leaves work at the price of the best ratio that golden section finds.
    fn search_weights(&mut self, trace: &mut Trace, allowance: Allowance) {
        let mut ratio = self.sum.ratio();
        golden_section(WEIGHT_TOLERANCE, |alpha| {
            (!allowance.is_spent()).then(|| {
                self.set_work_price(trace.weights(alpha).work);
                self.settle(HOT, PASSES / 4, allowance);
                trace.record(Phase::GoldenSection, self.weights(), self.sum, true);
                ratio = ratio.max(self.sum.ratio());
                self.sum.ratio()
            })
        });
        self.set_work_price(1.0 / ratio);
        self.settle_anyway(allowance);
        self.settle(WARM, PASSES / 2, allowance);
        if self.sum.ratio() > 0.0 {
            self.set_work_price(1.0 / self.sum.ratio());
        }
    }

    /// Finds by bisection the price of work at which the relaxation just keeps to `budget`. False if it is not moved.
    fn fit_budget(&mut self, budget: f64, is_free_to_rise: bool, allowance: Allowance) -> bool {
        self.settle(WARM / 2.0, PASSES, allowance);
        if (self.sum.cost <= budget && !is_free_to_rise) || self.work_price == 0.0 {
            return false;
        }
        let mut low = self.work_price / 30.0;
        let mut high = self.work_price * if is_free_to_rise { 30.0 } else { 1.0 };
        for _ in 0..6 {
            self.set_work_price((low * high).sqrt());
            self.settle(WARM, PASSES, allowance);
            self.settle(WARM / 2.0, PASSES, allowance);
            *if self.sum.cost <= budget { &mut low } else { &mut high } = self.work_price;
        }
        self.set_work_price(low);
        true
    }
}
