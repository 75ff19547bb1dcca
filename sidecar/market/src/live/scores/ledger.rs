//! What was asked of AWS and what it answered: the record that keeps spending within the budget.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use spotwright_optimizer::ZoneId;

use super::usage::PoolUsage;

const VERSION: u64 = 1;
/// AWS's 24 hours, and a margin for retries and for clocks that differ.
pub(crate) const CHARGED_FOR: TimeDelta = TimeDelta::minutes(24 * 60 + 10);
/// Repeating a configuration is free for 24 hours after its last use, less a margin.
const FREE_FOR: TimeDelta = TimeDelta::hours(23);
/// An older score or refusal says too little about today.
pub(crate) const TRUSTED_FOR: TimeDelta = TimeDelta::days(3);
/// A type is refreshed for this long after it was last wanted, which spans a weekly job.
pub(super) const WANTED_FOR: TimeDelta = TimeDelta::days(8);
/// Bounds the hourly refresh and the ledger's size.
const MAX_KEPT: usize = 500;

/// One request for scores.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Configuration {
    pub region: String,
    pub instance_type: String,
    pub nodes: u32,
}

/// Why AWS would not score a configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Refusal {
    Quota,
    TargetCapacity,
    Invalid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub configuration: Configuration,
    /// When it last counted against the budget as a new configuration.
    pub charged_at: DateTime<Utc>,
    /// When a plan last relied on its type.
    pub wanted_at: DateTime<Utc>,
    /// When AWS last accepted it.
    pub accepted_at: Option<DateTime<Utc>>,
    /// When `scores` were given. An empty answer leaves both as they were.
    pub scored_at: Option<DateTime<Utc>>,
    pub scores: BTreeMap<ZoneId, u8>,
    pub refusal: Option<Refusal>,
}

impl Entry {
    pub fn free_to_repeat(&self, now: DateTime<Utc>) -> bool {
        self.accepted_at.is_some_and(|at| now - at < FREE_FOR)
    }

    /// The refusal, while it is recent.
    pub fn refused(&self, now: DateTime<Utc>) -> Option<Refusal> {
        self.refusal.filter(|_| now - self.last_activity() < TRUSTED_FOR)
    }

    /// Its last charge or answer. A refused refresh clears `accepted_at`, but the scores still count.
    fn last_activity(&self) -> DateTime<Utc> {
        self.accepted_at.max(self.scored_at).map_or(self.charged_at, |at| at.max(self.charged_at))
    }

    pub fn accept(&mut self, scores: BTreeMap<ZoneId, u8>, now: DateTime<Utc>) {
        (self.accepted_at, self.refusal) = (Some(now), None);
        if !scores.is_empty() {
            (self.scored_at, self.scores) = (Some(now), scores);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    version: u64,
    /// No new configuration is sent before this time.
    pub paused_until: Option<DateTime<Utc>>,
    pub entries: Vec<Entry>,
    #[serde(rename = "reliance")]
    pub usage: PoolUsage,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            version: VERSION,
            paused_until: None,
            entries: Vec::new(),
            usage: Default::default(),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    /// Written by a later release, in this version.
    Newer(u64),
    Corrupt,
}

impl Ledger {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        match serde_json::from_str::<Header>(text).map(|header| header.version) {
            Ok(VERSION) => serde_json::from_str(text).map_err(|_| Unreadable::Corrupt),
            Ok(version) if version > VERSION => Err(Unreadable::Newer(version)),
            _ => Err(Unreadable::Corrupt),
        }
    }

    pub fn of_type<'a>(&'a self, region: &str, name: &str) -> Vec<&'a Entry> {
        let matches = |c: &Configuration| c.instance_type == name && c.region == region;
        self.entries.iter().filter(|entry| matches(&entry.configuration)).collect()
    }

    pub fn entry_mut(&mut self, configuration: &Configuration) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.configuration == *configuration)
    }

    /// New configurations in the last `period`, leaving out `next`: a retry is not charged again.
    pub fn spent(
        &self,
        period: TimeDelta,
        next: Option<&Configuration>,
        now: DateTime<Utc>,
    ) -> usize {
        let recent = self.entries.iter().filter(|entry| now - entry.charged_at < period);
        recent.filter(|entry| Some(&entry.configuration) != next).count()
    }

    /// Counts `configuration` against the budget from `now`.
    pub fn charge(&mut self, configuration: &Configuration, now: DateTime<Utc>) {
        match self.entry_mut(configuration) {
            Some(entry) => (entry.charged_at, entry.wanted_at) = (now, now),
            None => self.entries.push(Entry {
                configuration: configuration.clone(),
                charged_at: now,
                wanted_at: now,
                accepted_at: None,
                scored_at: None,
                scores: BTreeMap::new(),
                refusal: None,
            }),
        }
    }

    /// Takes in new plans, and forgets what nothing needs. A charge that still counts is kept.
    pub fn update(&mut self, plans: PoolUsage, now: DateTime<Utc>) {
        self.usage.merge(plans, now);
        for entry in &mut self.entries {
            let Configuration { region, instance_type, .. } = &entry.configuration;
            let last_use = self.usage.last_use(region, instance_type);
            entry.wanted_at = last_use.map_or(entry.wanted_at, |at| at.max(entry.wanted_at));
        }
        self.entries.sort_by_key(|entry| std::cmp::Reverse(entry.wanted_at));
        let mut kept = 0;
        self.entries.retain(|entry| {
            let useful =
                now - entry.wanted_at < WANTED_FOR && now - entry.last_activity() < TRUSTED_FOR;
            kept += usize::from(useful);
            (useful && kept <= MAX_KEPT) || now - entry.charged_at < CHARGED_FOR
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::samples::{REGION, hour};

    const VERSION_1: &str = include_str!("../../../fixtures/ledger-v1.json");

    #[test]
    fn opens_version_1_and_writes_it_back_the_same() {
        let ledger = Ledger::parse(VERSION_1).unwrap();
        let entries = ledger.of_type(REGION, "c7i.large");
        assert_eq!(entries[0].scores[&ZoneId("euw1-az1".into())], 3);
        assert_eq!(entries[1].refused(hour(2)), Some(Refusal::Quota));
        assert_eq!(ledger.usage.last_use(REGION, "c7i.large"), Some(hour(1)));
        let fixture: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
        assert_eq!(serde_json::to_value(&ledger).unwrap(), fixture);
    }

    #[test]
    fn keeps_fresh_scores_when_the_refresh_of_an_old_question_is_refused() {
        let mut ledger = Ledger::parse(VERSION_1).unwrap();
        let now = hour(200);
        ledger.entries.truncate(1);
        let entry = &mut ledger.entries[0];
        (entry.wanted_at, entry.scored_at) = (now, Some(hour(199)));
        (entry.refusal, entry.accepted_at) = (Some(Refusal::Quota), None);
        ledger.update(PoolUsage::default(), now);
        assert_eq!(ledger.entries[0].scores[&ZoneId("euw1-az1".into())], 3);
        assert_eq!(ledger.entries[0].refused(now), Some(Refusal::Quota));
    }

    #[test]
    fn tells_a_later_version_from_damage() {
        assert_eq!(Ledger::parse(r#"{"version":2}"#), Err(Unreadable::Newer(2)));
        for text in ["", "{}", r#"{"version":1}"#, &VERSION_1[..200]] {
            assert_eq!(Ledger::parse(text), Err(Unreadable::Corrupt));
        }
    }

    #[test]
    fn forgets_a_type_that_no_plan_has_wanted_for_over_a_week() {
        let mut ledger = Ledger::parse(VERSION_1).unwrap();
        ledger.entries[0].accepted_at = Some(hour(8 * 24));
        ledger.update(PoolUsage::default(), hour(8 * 24));
        assert_eq!(ledger.entries.len(), 1);
        ledger.update(PoolUsage::default(), hour(8 * 24 + 2));
        assert!(ledger.entries.is_empty());
    }
}
