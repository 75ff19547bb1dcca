//! Strategies for choosing nodes, run over a region's daily prices.
//!
//! The prices are recorded. Everything else is a model, and is the same for every strategy:
//!
//! - The demand is constant. At each review a strategy plans all of it, on the prices of earlier days.
//! - A node that the new plan also has is kept, unless it would outlive Karpenter's default `expireAfter`.
//! - A node pays each day's own price, and the unused part of a commitment is paid too.
//! - A pool with a [`Recording`] loses nodes when the recording does. It is then set aside until the next
//!   review, and the strategy plans for the displaced pods.
//! - Any other spot node is interrupted `−ln(1 − risk)` times a month, and replaced by its like. That is
//!   counted as an expected value, so the replay draws no random numbers.
//! - Each launch is paid for `launch_time` without doing work, and each pod that it starts costs `POD_MOVE_COST`.

mod daily_market;
mod fleet;
mod outcome;
mod recording;
mod run;
#[cfg(test)]
mod tests;

use std::num::NonZero;
use std::time::Duration;

use rayon::iter::{IntoParallelIterator, ParallelIterator};
use spotwright_optimizer::{Error, Market, Request, Strategy};

pub use self::outcome::{Outcome, Purchase};
pub use self::recording::{Recording, Recordings};
use crate::simulator::models::Prices;

/// Karpenter's default `expireAfter` is 720 hours.
pub const NODE_LIFETIME_DAYS: u32 = 30;
/// Dollars that restarting a pod is taken to cost, as in the controller's rebalancing.
pub const POD_MOVE_COST: f64 = 0.001;

const STRATEGIES: [Strategy; 5] = [
    Strategy::Spotwright,
    Strategy::PriceOnly,
    Strategy::Cheapest,
    Strategy::KarpenterModel,
    Strategy::SpotVersePod,
];

/// What a replay is made of.
#[derive(Clone, Copy)]
pub struct Replay<'a> {
    /// The types, zones, scores, risks and caps that strategies see. Its spot prices are not read.
    pub market: &'a Market,
    /// The market whose risks the modelled interruptions follow.
    pub actual_risk: &'a Market,
    pub spot: &'a Prices,
    /// Without these, the market's own on-demand prices hold throughout.
    pub on_demand: Option<&'a Prices>,
    pub recordings: &'a Recordings,
    pub request: &'a Request,
    /// Days from one review to the next, up to [`NODE_LIFETIME_DAYS`].
    pub review_days: NonZero<u32>,
    pub launch_time: Duration,
}

impl Replay<'_> {
    /// Every strategy's outcome, Spotwright's first. `timer` makes the `stop` function of each search.
    pub fn run<S: Fn() -> bool>(
        &self,
        timer: &(impl Fn() -> S + Sync),
    ) -> Result<Vec<Outcome>, Error> {
        // One thread a core. With more, each search would get less than its timeout.
        let runs = STRATEGIES.into_par_iter().map(|strategy| run::run(self, strategy, timer));
        // In order, so that of several errors it is always the first that is reported.
        runs.collect::<Vec<_>>().into_iter().collect()
    }
}
