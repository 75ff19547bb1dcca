//! What a market says of itself: each source's date, and what is missing.

use chrono::{DateTime, SecondsFormat, Utc};
use spotwright_optimizer::{self as optimizer, Market};

use super::Region;
use crate::live::Source;
use crate::live::scores::ledger::Ledger;

/// Which fallbacks and scores went into a market.
#[derive(Debug, Default)]
pub(super) struct Used {
    pub estimated_list_prices: bool,
    /// The date of the oldest score, our own or carried over.
    pub scores: Option<DateTime<Utc>>,
    /// Types that have a price but no specs.
    pub undescribed: usize,
    pub own_scores: bool,
    pub spotlake: Option<DateTime<Utc>>,
}

pub(super) fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl Region {
    pub(super) fn describe(
        &self,
        market: &mut Market,
        used: &Used,
        ledger: &Ledger,
        now: DateTime<Utc>,
    ) {
        market
            .sources
            .extend(Source::ALL.into_iter().filter_map(|source| self.source(source, used)));
        market.notes = self.failure_notes(market);
        if used.estimated_list_prices {
            let region = spotwright_benchmarks_data::REGION;
            market.notes.push(format!(
                "On-demand prices are estimates, from the bundled list prices of {region}."
            ));
        }
        if used.undescribed > 0 {
            let count = used.undescribed;
            market.notes.push(format!("Types left out as their specs are unknown: {count}."));
        }
        let refused = (ledger.entries.iter())
            .filter(|e| e.configuration.region == self.name() && e.refused(now).is_some())
            .count();
        if refused > 0 {
            market.notes.push(format!(
                "AWS refused {refused} of the requests for placement scores. What they asked counts as unknown, not as low."
            ));
        }
        for (source, health) in self.health.iter().filter(|(_, health)| health.malformed > 0) {
            market
                .notes
                .push(format!("Malformed records of {source} were skipped: {}.", health.malformed));
        }
    }

    fn source(&self, source: Source, used: &Used) -> Option<optimizer::Source> {
        let last = self.last_good.sources.iter().find(|s| s.name == source.name());
        let mut entry = optimizer::Source::default();
        (entry.name, entry.origin) = (source.name().into(), source.origin().into());
        let read_at = match source {
            Source::PlacementScores => {
                if let Some(last) = last.filter(|_| !used.own_scores) {
                    entry.origin.clone_from(&last.origin);
                }
                used.scores?
            }
            Source::SpotLake => used.spotlake?,
            Source::OnDemandPrices if used.estimated_list_prices => {
                (entry.origin, entry.estimated) = ("bundled list prices".into(), true);
                return Some(entry);
            }
            _ => match self.read_at(source) {
                Some(at) => at,
                None => return last.filter(|last| !last.estimated).cloned(),
            },
        };
        entry.as_of = Some(timestamp(read_at));
        Some(entry)
    }

    /// The date of the oldest cap in the last good market.
    pub(super) fn last_scored(&self) -> Option<DateTime<Utc>> {
        let names = [Source::PlacementScores.name(), Source::SpotLake.name()];
        let sources = self.last_good.sources.iter().filter(|s| names.contains(&s.name.as_str()));
        sources.filter_map(|s| s.as_of.as_ref()?.parse().ok()).min()
    }

    pub(super) fn failure_notes(&self, market: &Market) -> Vec<String> {
        let notes = self.health.iter().filter_map(|(source, health)| {
            let failure = health.failure.as_ref()?;
            let kept = market.sources.iter().find(|s| s.name == source.name());
            let instead = match kept.and_then(|s| s.as_of.as_ref()) {
                Some(date) => format!("Using those of {date}."),
                None => without(*source).into(),
            };
            Some(format!("Could not read {source}: {failure}. {instead}").trim_end().to_owned())
        });
        notes.collect()
    }
}

/// What a market is like with no figures from `source`.
fn without(source: Source) -> &'static str {
    match source {
        Source::Zones => "Zone names are assumed, and may not be this account's.",
        Source::InstanceTypes => "Using the bundled specs.",
        Source::Offerings => "A type counts as sold wherever it has a spot price.",
        Source::Interruptions => "Every pool counts as in the worst band.",
        Source::PlacementScores => "Pools with no score take the assumed cap.",
        Source::SpotPrices | Source::OnDemandPrices | Source::SpotLake => "",
    }
}
