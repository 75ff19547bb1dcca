//! Where a market's figures come from, and how old they are.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use spotwright_proto::v1::{MarketSummary, Source};
use spotwright_server::markets::{self, day};
use spotwright_server::query::figures::{marked, quantity};

use super::document::Document;

pub fn add(document: &mut Document, market: Option<&MarketSummary>, now: DateTime<Utc>) {
    let Some(market) = market else { return };
    document.heading("Sources (~ marks a figure that is estimated or assumed)");
    let newest_first = market.sources.iter().sorted_by_key(|source| Reverse(&source.as_of));
    // Sources of one age share a line.
    let lines = newest_first.chunk_by(|source| age(source.as_of.as_deref(), now));
    let name = |source: &Source| marked(source.name.clone(), source.estimated);
    document.facts(lines.into_iter().map(|(age, sources)| (age, sources.map(name).join(", "))));
}

/// Such as "2026-02-21, 8 days old".
pub fn age(as_of: Option<&str>, now: DateTime<Utc>) -> String {
    let Some((as_of, age)) = as_of.and_then(|date| Some((date, markets::age(date, now)?))) else {
        return "undated".into();
    };
    let (count, unit) = match (age.num_days(), age.num_hours()) {
        (days @ 2.., _) => (days, "day"),
        (_, hours @ 2..) => (hours, "hour"),
        _ => (age.num_minutes(), "minute"),
    };
    format!("{}, {} old", day(as_of), quantity(count.unsigned_abs(), unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_given_in_the_unit_that_suits_it() {
        let now = "2026-03-01T12:00:00Z".parse().unwrap();
        assert_eq!(age(Some("2026-02-21T00:00:00Z"), now), "2026-02-21, 8 days old");
        assert_eq!(age(Some("2026-03-01T07:00:00Z"), now), "2026-03-01, 5 hours old");
        assert_eq!(age(Some("2026-03-01T11:59:00Z"), now), "2026-03-01, 1 minute old");
        assert_eq!(age(Some("2026-03-02T00:00:00Z"), now), "2026-03-02, 0 minutes old");
        assert_eq!(age(None, now), "undated");
    }
}
