//! What a market says of itself: each source's date, and what is missing.

use chrono::{DateTime, Utc};
use spotwright_benchmarks_data::REGION;
use spotwright_optimizer::{self as optimizer, Market};

use super::Region;
use super::assemble::Assembly;
use crate::builder;
use crate::live::Source;

/// Which fallbacks and scores went into a market.
#[derive(Debug, Default)]
pub(super) struct Provenance {
    pub estimated_list_prices: bool,
    /// The date of the oldest score, our own or carried over.
    pub scores: Option<DateTime<Utc>>,
    /// Types that have a price but no specs.
    pub unknown_types: usize,
    pub own_scores: bool,
    /// The date of the oldest cap from SpotLake.
    pub spotlake: Option<DateTime<Utc>>,
}

impl Assembly<'_> {
    /// Adds the live sources and the notes to `market`.
    pub(super) fn describe(&self, market: &mut Market) {
        let Self { region, ledger, now, used, .. } = self;
        market.sources.extend(Source::ALL.into_iter().filter_map(|source| self.entry(source)));
        let mut notes = region.failure_notes(market);
        if region.is_public(Source::SpotPrices) {
            notes.push("Spot prices are those of the region's cheapest zone, and stand for every zone, so they can read about 15% low.".into());
        }
        if used.estimated_list_prices {
            notes.push(format!(
                "On-demand prices are estimates, from the bundled list prices of {REGION}."
            ));
        }
        if let count @ 1.. = used.unknown_types {
            notes.push(format!("Types left out as their specs are unknown: {count}."));
        }
        let asked = ledger.entries.iter().filter(|e| e.configuration.region == region.name());
        if let refused @ 1.. = asked.filter_map(|entry| entry.refused(*now)).count() {
            notes.push(format!(
                "AWS refused {refused} of the requests for placement scores. What they asked counts as unknown, not as low."
            ));
        }
        for (source, health) in region.health.iter().filter(|(_, health)| health.malformed > 0) {
            notes
                .push(format!("Malformed records of {source} were skipped: {}.", health.malformed));
        }
        market.notes = notes;
    }

    fn entry(&self, source: Source) -> Option<optimizer::Source> {
        let Self { region, used, .. } = self;
        let last = source.entry_in(&region.last_good);
        let (origin, read_at) = match source {
            Source::PlacementScores => {
                let carried = last.filter(|_| !used.own_scores);
                (carried.map_or(source.origin(), |last| last.origin.as_str()), used.scores?)
            }
            Source::SpotLake => (source.origin(), used.spotlake?),
            Source::OnDemandPrices if used.estimated_list_prices => {
                let mut entry = builder::source(source.name(), "bundled list prices", None);
                entry.estimated = true;
                return Some(entry);
            }
            _ => match region.read_at(source) {
                Some(at) => (
                    source.feed().filter(|_| region.is_public(source)).unwrap_or(source.origin()),
                    at,
                ),
                None => return last.filter(|last| !last.estimated).cloned(),
            },
        };
        Some(builder::source(source.name(), origin, Some(read_at)))
    }
}

impl Region {
    /// The date of the oldest cap in the last good market.
    pub(super) fn last_scored(&self) -> Option<DateTime<Utc>> {
        let entries =
            [Source::PlacementScores, Source::SpotLake].map(|s| s.entry_in(&self.last_good));
        entries.into_iter().filter_map(|entry| entry?.as_of.as_ref()?.parse().ok()).min()
    }

    pub(super) fn failure_notes(&self, market: &Market) -> Vec<String> {
        let notes = self.health.iter().filter_map(|(source, health)| {
            let failure = health.failure.as_ref()?;
            let instead = match source.entry_in(market).and_then(|entry| entry.as_of.as_ref()) {
                Some(date) => format!("Using those of {date}."),
                None => source.fallback().into(),
            };
            Some(format!("Could not read {source}: {failure}. {instead}").trim_end().to_owned())
        });
        notes.collect()
    }
}
