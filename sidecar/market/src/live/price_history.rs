//! Recent spot prices, and the price to plan on.
//!
//! A pool's price is a step function. Over the last [`WINDOW`] it has the time-weighted `mean` and
//! standard `deviation`. Plans use `max(last, mean)`: a rise counts at once, while a dip, or the
//! lull after a spike, counts only as it lasts. Volatility is `deviation / mean`.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_optimizer::{UsdPerHour, ZoneId};

/// AWS moves a price a few times a day, so this holds about a dozen changes.
const WINDOW: TimeDelta = TimeDelta::days(3);
/// Each fetch goes back this far before the last, for changes that were published late.
const OVERLAP: TimeDelta = TimeDelta::hours(1);
/// A pool that fetches have lacked for this long is no longer sold.
pub(crate) const GRACE: TimeDelta = TimeDelta::hours(1);

/// An instance type's name and a zone.
pub(crate) type Pool = (String, ZoneId);
/// Prices by the time that they took effect.
pub(crate) type Changes = Vec<(DateTime<Utc>, UsdPerHour)>;

/// A price as AWS writes it, if it can be one.
pub(crate) fn parse_price(text: &str) -> Option<UsdPerHour> {
    text.trim().parse().ok().filter(|usd: &f64| (1e-6..1e6).contains(usd)).map(UsdPerHour)
}

/// What plans are told of a pool's price.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct PriceEstimate {
    pub price: UsdPerHour,
    pub volatility: Option<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct PriceHistory {
    pools: BTreeMap<Pool, Series>,
    read_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Default)]
struct Series {
    /// In order of time.
    changes: Changes,
    seen_at: DateTime<Utc>,
}

impl PriceHistory {
    /// Where the next fetch should start.
    pub fn wanted_from(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        self.read_at.map_or(now - WINDOW, |at| (at.min(now) - OVERLAP).max(now - WINDOW))
    }

    /// Adds a fetch, whose changes may repeat and come in any order.
    pub fn add(&mut self, fetched: BTreeMap<Pool, Changes>, now: DateTime<Utc>) {
        for (pool, changes) in fetched {
            let series = self.pools.entry(pool).or_default();
            series.seen_at = now;
            // Ahead of the old ones, so that a new fetch wins a tie.
            series.changes.splice(..0, changes);
            series.changes.sort_by_key(|(at, _)| *at);
            series.changes.dedup_by_key(|(at, _)| *at);
            let before_window = series.changes.partition_point(|(at, _)| *at <= now - WINDOW);
            series.changes.drain(..before_window.saturating_sub(1));
            series.changes.shrink_to_fit();
        }
        self.pools.retain(|_, series| now - series.seen_at <= GRACE);
        self.read_at = Some(now);
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.keys()
    }

    /// The pool's price as of the last fetch.
    pub fn estimate(&self, pool: &Pool) -> Option<PriceEstimate> {
        let (changes, now) = (&self.pools.get(pool)?.changes, self.read_at?);
        let last = changes.last()?.1;
        let clamp = |at: &DateTime<Utc>| *at.clamp(&(now - WINDOW), &now);
        let ends = changes.iter().skip(1).map(|(at, _)| clamp(at)).chain([now]);
        let steps: Vec<_> = (changes.iter().zip(ends))
            .map(|((at, price), end)| (price.0, (end - clamp(at)).as_seconds_f64()))
            .collect();
        let seconds: f64 = steps.iter().map(|(_, held)| held).sum();
        if seconds <= 0.0 {
            return Some(PriceEstimate { price: last, volatility: None });
        }
        let average = |of: &dyn Fn(f64) -> f64| {
            steps.iter().map(|(price, held)| of(*price) * held).sum::<f64>() / seconds
        };
        // Taken from `last`, so that a steady price comes back to the digit.
        let excess = average(&|price| price - last.0);
        let mean = last.0 + excess;
        let deviation = average(&|price| (price - mean).powi(2)).sqrt();
        let price = if excess > 0.0 { UsdPerHour(rounded(mean).max(last.0)) } else { last };
        Some(PriceEstimate { price, volatility: Some(rounded(deviation / mean)) })
    }
}

/// To the six places that AWS quotes.
fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::samples::{hour, pool};

    fn fetched(changes: &[(i64, f64)]) -> BTreeMap<Pool, Changes> {
        let changes = changes.iter().map(|(h, usd)| (hour(*h), UsdPerHour(*usd))).collect();
        [(pool("m5.large", "az1"), changes)].into()
    }

    fn estimate(changes: &[(i64, f64)]) -> (f64, Option<f64>) {
        let mut history = PriceHistory::default();
        history.add(fetched(changes), hour(72));
        let estimate = history.estimate(&pool("m5.large", "az1")).unwrap();
        (estimate.price.0, estimate.volatility)
    }

    #[test]
    fn a_steady_price_is_planned_on_exactly() {
        assert_eq!(estimate(&[(-900, 0.0437), (7, 0.0437)]), (0.0437, Some(0.0)));
    }

    #[test]
    fn a_rise_counts_at_once() {
        assert_eq!(estimate(&[(71, 0.3), (0, 0.1)]).0, 0.3);
    }

    #[test]
    fn a_dip_counts_as_it_lasts() {
        assert_eq!(estimate(&[(-500, 9.0), (-5, 0.3), (36, 0.1)]), (0.2, Some(0.5)));
    }

    #[test]
    fn a_past_spike_still_counts() {
        assert_eq!(estimate(&[(0, 0.1), (10, 0.5), (28, 0.1), (28, 0.1)]).0, 0.2);
    }

    #[test]
    fn a_price_with_no_past_has_no_volatility() {
        assert_eq!(estimate(&[(73, 0.1)]), (0.1, None));
    }

    #[test]
    fn later_readings_ask_only_for_what_is_new_and_keep_the_rest() {
        let mut history = PriceHistory::default();
        assert_eq!(history.wanted_from(hour(36)), hour(-36));
        history.add(fetched(&[(0, 0.3), (36, 0.1)]), hour(36));
        assert_eq!(history.wanted_from(hour(72)), hour(35));
        history.add(fetched(&[(36, 0.1)]), hour(72));
        assert_eq!(history.estimate(&pool("m5.large", "az1")).unwrap().price.0, 0.2);
    }

    #[test]
    fn a_missing_pool_is_kept_for_an_hour() {
        let mut history = PriceHistory::default();
        history.add(fetched(&[(0, 0.1)]), hour(1));
        history.add(BTreeMap::new(), hour(2));
        assert!(history.estimate(&pool("m5.large", "az1")).is_some());
        history.add(BTreeMap::new(), hour(3));
        assert!(history.estimate(&pool("m5.large", "az1")).is_none());
    }

    #[test]
    fn only_a_positive_number_is_a_price() {
        assert_eq!(parse_price("0.043700"), Some(UsdPerHour(0.0437)));
        for text in ["", "0.000000", "-1", "NaN", "inf", "1e300", "cheap"] {
            assert_eq!(parse_price(text), None, "{text}");
        }
    }
}
