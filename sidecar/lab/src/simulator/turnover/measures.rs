//! How evenly nodes are loaded.

use spotwright_control::placement::{DEFAULT_OVERLOAD, Load};

/// Means over the scored minutes, in shares of a node.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measures {
    /// The busiest node's load less the idlest's.
    pub spread: Load,
    pub load: Load,
    /// The share of nodes that are overloaded in any resource.
    pub overloaded: f64,
    /// How far each node's load was from its forecast, and from its reading, five minutes before. Zero with no forecast.
    pub forecast_error: Load,
    pub last_value_error: Load,
}

impl Measures {
    /// Of one minute. `earlier` holds the forecasts and the readings of five minutes ago.
    pub fn of(loads: &[Load], earlier: Option<&(Vec<Load>, Vec<Load>)>, capacity: Load) -> Self {
        let shares = loads.iter().map(|load| load.share_of(capacity));
        let busiest = shares.clone().fold(Load::ZERO, Load::max);
        let each = 1.0 / loads.len() as f64;
        let over = shares.clone().filter(|s| s.cpu.max(s.memory).max(s.storage) > DEFAULT_OVERLOAD);
        let error = |guesses: &[Load]| {
            let misses = guesses.iter().zip(loads).map(|(g, l)| g.zip(*l, |g, l| (g - l).abs()));
            misses.sum::<Load>().share_of(capacity) * each
        };
        Self {
            spread: busiest - shares.clone().fold(busiest, |a, b| a.zip(b, f64::min)),
            load: shares.sum::<Load>() * each,
            overloaded: over.count() as f64 * each,
            forecast_error: earlier.map_or(Load::ZERO, |(forecasts, _)| error(forecasts)),
            last_value_error: earlier.map_or(Load::ZERO, |(_, readings)| error(readings)),
        }
    }

    pub fn mean(all: &[Self]) -> Self {
        let each = 1.0 / all.len().max(1) as f64;
        let mean = |of: fn(&Self) -> Load| all.iter().map(of).sum::<Load>() * each;
        Self {
            spread: mean(|one| one.spread),
            load: mean(|one| one.load),
            overloaded: all.iter().map(|one| one.overloaded).sum::<f64>() * each,
            forecast_error: mean(|one| one.forecast_error),
            last_value_error: mean(|one| one.last_value_error),
        }
    }
}
