//! Strategies for choosing nodes, run over a region's daily prices.
//!
//! The prices are recorded, and a tick is a day. There is no cluster, only nodes on the cloud's bill.

use rayon::iter::{IntoParallelIterator, ParallelIterator};
use spotwright_optimizer::{Error, Market, Request, Strategy};

use crate::simulator::models::Prices;
pub use crate::simulator::reviews::{NODE_LIFETIME_DAYS, Outcome, POD_MOVE_COST};
use crate::simulator::{DAY, Reviewer, Scenario, Simulation};

const STRATEGIES: [Strategy; 5] = [
    Strategy::Spotwright,
    Strategy::PriceOnly,
    Strategy::Cheapest,
    Strategy::KarpenterModel,
    Strategy::SpotVersePod,
];

/// Every day of `spot` but the first, which has no past to decide on. The market's own spot prices are not read.
pub fn scenario(market: Market, spot: Prices, request: &Request) -> Scenario {
    let days = spot.span().map_or(0, |(first, last)| (last - first).num_days() as u32);
    let (policy, length, prices) = (request.policy.clone(), DAY * days, Some(spot));
    let base = Scenario { length, tick: DAY, interrupts: true, ..Scenario::default() };
    Scenario { market, policy, prices, replaces_prices: true, ..base }
}

/// Every strategy's outcome, Spotwright's first.
pub fn compare(scenario: &Scenario, request: &Request) -> Result<Vec<Outcome>, Error> {
    // One thread a core. With more, each search would get less than its timeout.
    let runs = STRATEGIES.into_par_iter().map(|strategy| {
        let mut simulation = Simulation::new(scenario)?;
        simulation.reviewer = Some(Reviewer::new(scenario, request, strategy));
        simulation.run(&|_| {})?;
        Ok(simulation.reviewer.map(|own| own.finish(&simulation.cluster)).unwrap_or_default())
    });
    // In order, so that of several errors it is always the first that is reported.
    runs.collect::<Vec<_>>().into_iter().collect()
}
