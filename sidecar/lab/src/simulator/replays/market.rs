//! Strategies for choosing nodes, run over a region's daily prices.
//!
//! The prices are recorded, and a tick is a day. There is no cluster, only nodes on the cloud's bill.

use rayon::iter::{IntoParallelIterator, ParallelIterator};
use spotwright_optimizer::{Error, Market, Policy, Strategy};

use crate::simulator::models::Prices;
pub use crate::simulator::reviews::{NODE_LIFETIME_DAYS, Outcome, POD_MOVE_COST, Reviews};
use crate::simulator::{DAY, Reviewer, Scenario, Simulation};

const STRATEGIES: [Strategy; 5] = [
    Strategy::Spotwright,
    Strategy::PriceOnly,
    Strategy::Cheapest,
    Strategy::KarpenterModel,
    Strategy::SpotVersePod,
];

/// Every day of `spot` but the first, which has no past to decide on. The market's own spot prices are not read.
pub fn scenario(market: Market, spot: Prices, policy: Policy) -> Scenario {
    let days = spot.span().map_or(0, |(first, last)| (last - first).num_days() as u32);
    let empty = Scenario::empty(DAY * days, DAY);
    Scenario { market, policy, prices: Some(spot), prices_are_relative: false, ..empty }
}

/// Every strategy's outcome, Spotwright's first.
pub fn compare(scenario: &Scenario, reviews: &Reviews) -> Result<Vec<Outcome>, Error> {
    // One thread a core. With more, each search would get less than its timeout.
    let runs = STRATEGIES.into_par_iter().map(|strategy| {
        let mut simulation = Simulation::new(scenario)?;
        simulation.reviewer = Some(Reviewer::new(scenario, reviews, strategy));
        simulation.run(&|_| {})?;
        Ok(simulation.reviewer.map(|own| own.finish(&simulation.cluster)).unwrap_or_default())
    });
    // In order, so that of several errors it is always the first that is reported.
    runs.collect::<Vec<_>>().into_iter().collect()
}
