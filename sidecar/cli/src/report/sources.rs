//! Where a market's figures come from, and how old they are.

use chrono::{DateTime, Utc};
use spotwright_proto::v1::MarketSummary;
use spotwright_server::markets;
use spotwright_server::markets::day;
use spotwright_server::query::figures::{marked, quantity};

use super::document::Document;

/// Such as "estimated prices of 2026-02-21".
pub fn prices(market: Option<&MarketSummary>) -> String {
    let kind = if market.is_some_and(|m| m.estimated) { "estimated prices" } else { "prices" };
    match market.map(|market| day(&market.as_of)).filter(|day| !day.is_empty()) {
        Some(day) => format!("{kind} of {day}"),
        None => format!("undated {kind}"),
    }
}

pub fn add(document: &mut Document, market: Option<&MarketSummary>, now: DateTime<Utc>) {
    let Some(market) = market else { return };
    // Sources of one age share a line.
    let mut lines: Vec<(String, Vec<String>)> = Vec::new();
    let mut sources: Vec<_> = market.sources.iter().collect();
    sources.sort_by_key(|source| std::cmp::Reverse(&source.as_of));
    for source in sources {
        let (age, name) = (age(source.as_of.as_deref(), now), source.name.clone());
        let name = marked(name, source.estimated);
        match lines.iter_mut().find(|(known, _)| *known == age) {
            Some((_, names)) => names.push(name),
            None => lines.push((age, vec![name])),
        }
    }
    document.heading("Sources (~ marks a figure that is estimated or assumed)");
    document.facts(lines.into_iter().map(|(age, names)| (age, names.join(", "))));
}

fn age(as_of: Option<&str>, now: DateTime<Utc>) -> String {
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
