//! One round of scoring: refresh what is free, then spend on what is new.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_optimizer::{Market, ZoneId};

use super::caps::CapBounds;
use super::ledger::{CHARGED_FOR, Configuration, Entry, Ledger, Refusal, Unreadable};
use super::usage::PoolUsage;
use super::{LedgerStore, prior, selection};
use crate::live::Failure;

const REFRESH_AFTER: TimeDelta = TimeDelta::hours(1);
/// Others share the account's quota, and their charges expire at times that we cannot know.
const PAUSE_AFTER_REFUSAL: TimeDelta = TimeDelta::hours(1);
/// A service spends at most half of the day's budget in this time, to have some for later plans.
const PACE: TimeDelta = TimeDelta::hours(6);
/// Few, so that plans can react to the answers before more is spent.
const PER_ROUND: u32 = 4;

/// How fast the budget goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// All that is left of it, since no plans will follow.
    AtOnce,
    /// Over the day, keeping three quarters for the pools of real plans.
    Spread,
}

pub(crate) type Scores = BTreeMap<ZoneId, u8>;

pub(crate) struct Round<'a, Ask> {
    pub store: &'a dyn LedgerStore,
    /// New configurations in a rolling day.
    pub budget: u32,
    pub pace: Pace,
    pub markets: &'a [Market],
    pub clock: &'a (dyn Fn() -> DateTime<Utc> + Sync),
    pub ask: Ask,
}

impl<Ask, Answer> Round<'_, Ask>
where
    Ask: Fn(Configuration) -> Answer,
    Answer: Future<Output = Result<Scores, Failure>>,
{
    /// Brings `ledger` up to date. It keeps what was learnt before any failure.
    pub async fn run(&self, ledger: &mut Ledger, plans: PoolUsage) -> Result<(), Failure> {
        let text = self.store.load().await.map_err(Failure::Ledger)?;
        let (now, leader) = ((self.clock)(), self.store.is_leader());
        match text.as_deref().map(Ledger::parse) {
            // A ledger that was deleted under a running process lives on in its memory.
            None => {}
            Some(Ok(stored)) => *ledger = stored,
            Some(Err(Unreadable::Newer(version))) => {
                let problem = format!("its version {version} needs a later release");
                return Err(Failure::Ledger(problem));
            }
            Some(Err(Unreadable::Corrupt)) => {
                // What it had spent is unknown, so it counts as everything.
                ledger.paused_until = Some(now + CHARGED_FOR);
                if leader {
                    self.save(ledger).await?;
                }
                return Err(Failure::Ledger("it was corrupt; new ones resume in a day".into()));
            }
        }
        if !leader {
            return Ok(());
        }
        let before = ledger.clone();
        ledger.update(plans, now);
        let asked = match self.refresh(ledger).await {
            Ok(()) => self.spend(ledger).await,
            failed => failed,
        };
        if *ledger != before && self.store.is_leader() {
            self.save(ledger).await?;
        }
        asked
    }

    async fn save(&self, ledger: &Ledger) -> Result<(), Failure> {
        let text = serde_json::to_string(ledger).map_err(|e| Failure::Ledger(e.to_string()))?;
        self.store.save(text).await.map_err(Failure::Ledger)
    }

    async fn refresh(&self, ledger: &mut Ledger) -> Result<(), Failure> {
        let now = (self.clock)();
        // Some accounts' quota counts repeats too. After a refusal, repeat only what sets a cap.
        let over_quota = ledger.entries.iter().any(|e| e.refused(now) == Some(Refusal::Quota));
        let stale =
            if self.pace == Pace::AtOnce { TimeDelta::nanoseconds(1) } else { REFRESH_AFTER };
        let mut due: Vec<_> = (ledger.entries.iter())
            .filter(|e| self.markets.iter().any(|m| m.region == e.configuration.region))
            .filter(|e| e.accepted_at.is_some_and(|at| now - at >= stale))
            .filter(|e| !over_quota || sets_a_cap(ledger, e, now))
            .map(|e| e.configuration.clone())
            .collect();
        // Small counts last: as the newer answer, a low score for few nodes then holds.
        due.sort_by(|a, b| b.cmp(a));
        for configuration in due {
            let free =
                ledger.entry_mut(&configuration).is_some_and(|e| e.free_to_repeat((self.clock)()));
            if free && self.store.is_leader() {
                self.ask(ledger, &configuration).await?;
            }
        }
        Ok(())
    }

    async fn spend(&self, ledger: &mut Ledger) -> Result<(), Failure> {
        let start = (self.clock)();
        let likely: Vec<_> =
            self.markets.iter().flat_map(|market| prior::likely_pools(market, start)).collect();
        // Limits for this round, for pools that no plan has used, and for the last `PACE`.
        let (most, for_guesses, per_pace) = match self.pace {
            Pace::AtOnce => (self.budget, self.budget, self.budget),
            Pace::Spread => (PER_ROUND, self.budget.div_ceil(4), self.budget.div_ceil(2)),
        };
        for _ in 0..most {
            let now = (self.clock)();
            if !self.store.is_leader() || ledger.paused_until.is_some_and(|until| now < until) {
                break;
            }
            let best = |uses| selection::best(ledger, uses, self.markets, now);
            let planned = best(&ledger.usage.0).map(|next| (next, self.budget));
            let Some((next, limit)) = planned.or_else(|| Some((best(&likely)?, for_guesses)))
            else {
                break;
            };
            let spent = |period| ledger.spent(period, Some(&next), now);
            if spent(CHARGED_FOR) >= limit as usize || spent(PACE) >= per_pace as usize {
                break;
            }
            // Written first: a kill between the two wastes a charge, and never hides one.
            ledger.charge(&next, now);
            self.save(ledger).await?;
            self.ask(ledger, &next).await?;
        }
        Ok(())
    }

    /// Records the answer. A refusal is an answer, not a failure.
    async fn ask(&self, ledger: &mut Ledger, configuration: &Configuration) -> Result<(), Failure> {
        let now = (self.clock)();
        let answer = match (self.ask)(configuration.clone()).await {
            Ok(scores) => Ok(scores),
            Err(Failure::ScoreQuota) => {
                ledger.paused_until = ledger.paused_until.max(Some(now + PAUSE_AFTER_REFUSAL));
                Err(Refusal::Quota)
            }
            Err(Failure::TargetCapacity) => Err(Refusal::TargetCapacity),
            Err(Failure::Rejected(code)) if code.starts_with("InvalidParameter") => {
                Err(Refusal::Invalid)
            }
            Err(failure) => return Err(failure),
        };
        match (ledger.entry_mut(configuration), answer) {
            (Some(entry), Ok(scores)) => entry.accept(scores, now),
            (Some(entry), Err(refusal)) => {
                (entry.refusal, entry.accepted_at) = (Some(refusal), None);
            }
            (None, _) => {}
        }
        Ok(())
    }
}

fn sets_a_cap(ledger: &Ledger, entry: &Entry, now: DateTime<Utc>) -> bool {
    let Configuration { region, instance_type, nodes } = &entry.configuration;
    let entries = ledger.of_type(region, instance_type);
    let mut zones = entry.scores.keys().map(|zone| CapBounds::of(&entries, zone, now));
    zones.any(|CapBounds { good, low, .. }| good == *nodes || (good == 0 && low == Some(*nodes)))
}

#[cfg(test)]
mod tests;
