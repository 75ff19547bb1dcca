//! One referee decides on every agent's proposals.
//!
//! A granted proposal holds its workloads and nodes while it is applied, while it lasts, and for
//! `settle` after that. A conflicting proposal is refused until then, unless it has the higher
//! priority and the other is over and only settling. One of higher priority that had to wait keeps
//! its place, so that a stream of lesser ones cannot starve it.

mod budget;
mod latch;
mod log;
mod proposal;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_core::time::since;

pub use self::budget::Disruption;
use self::budget::Spending;
pub(crate) use self::latch::Latch;
pub use self::log::{ENTRIES_PER_AGENT, Entry, Kind, Log};
pub use self::proposal::{Action, Agent, Proposal};
pub use self::rules::Rules;

/// A refusal that repeats is logged this often.
const REPEAT: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Refusal {
    #[error("the agent only observes")]
    Observing,
    #[error("all actions are stopped: {0}")]
    Paused(String),
    #[error("it would reverse the last action on this subject too soon")]
    Hysteresis,
    #[error("it conflicts with {0}")]
    Conflict(String),
    #[error("the agent is at its limit of {0} actions a minute")]
    RateLimit(u32),
    #[error("the disruption budget of {0} {1} would be exceeded")]
    Budget(u32, &'static str),
}

impl Refusal {
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

#[derive(Debug)]
struct Hold {
    id: u64,
    proposal: Proposal,
    /// `None` while it is being applied.
    applied: Option<DateTime<Utc>>,
}

impl Hold {
    fn is_within(&self, extra: Duration, now: DateTime<Utc>) -> bool {
        self.applied.is_none_or(|at| since(at, now) < self.proposal.lasts.saturating_add(extra))
    }
}

#[derive(Debug, Default)]
pub struct Referee {
    pub rules: Rules,
    log: Log,
    holds: Vec<Hold>,
    /// Proposals that lost to a hold, and when they last asked.
    waiting: Vec<(Proposal, DateTime<Utc>)>,
    /// For each action and subject, whether the last one applied was an undo, and when.
    last: HashMap<(Action, String), (bool, DateTime<Utc>)>,
    refusals_logged: HashMap<(Action, bool, String), (Refusal, DateTime<Utc>)>,
    spending: Spending,
    tidied: Option<DateTime<Utc>>,
}

impl Referee {
    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn observe(&mut self, agent: Agent, subject: String, text: String, now: DateTime<Utc>) {
        self.log.push(Entry {
            sequence: 0,
            at: now,
            agent,
            kind: Kind::Observation,
            subject,
            action: None,
            undo: false,
            proposal: None,
            result: "",
            text,
        });
    }

    /// Whether the proposal would be granted. A refusal counts like any other, and nothing is granted.
    pub fn dry_run(&mut self, proposal: &Proposal, now: DateTime<Utc>) -> Result<(), Refusal> {
        self.forget(now);
        let is_same = |other: &Proposal| {
            (other.action, &other.subject) == (proposal.action, &proposal.subject)
        };
        self.waiting.retain(|(other, _)| !is_same(other));
        self.check(proposal, now).inspect_err(|refusal| {
            self.log_refusal(proposal, refusal, now);
            if matches!(refusal, Refusal::Conflict(_)) {
                self.waiting.push((proposal.clone(), now));
            }
        })
    }

    /// Returns the grant's id, which must come back to [`Self::finish`].
    pub fn decide(&mut self, proposal: Proposal, now: DateTime<Utc>) -> Result<u64, Refusal> {
        self.dry_run(&proposal, now)?;
        self.refusals_logged.remove(&(proposal.action, proposal.undo, proposal.subject.clone()));
        let reason = proposal.reason.clone();
        let id = self.log.push(entry(&proposal, Kind::Proposal, None, "granted", reason, now));
        // Only holds that are settling are left to conflict. They stay, in case this action fails.
        let settle = self.rules.settle;
        let rivals = self.holds.iter().filter(|hold| hold.is_within(settle, now));
        for hold in rivals.filter(|hold| hold.proposal.conflicts_with(&proposal)) {
            let text = format!("it outranks {}, which is over", hold.proposal);
            self.log.push(entry(&proposal, Kind::Conflict, Some(id), "won", text, now));
        }
        self.spending.spend(&proposal, now);
        self.holds.push(Hold { id, proposal, applied: None });
        Ok(id)
    }

    /// Records what became of a grant. An action that failed holds nothing.
    pub fn finish(&mut self, id: u64, outcome: Result<String, String>, now: DateTime<Utc>) {
        let open = |hold: &Hold| hold.id == id && hold.applied.is_none();
        let Some(at) = self.holds.iter().position(open) else { return };
        let Hold { proposal, .. } = self.holds.swap_remove(at);
        let applied = outcome.is_ok();
        let (Ok(text) | Err(text)) = outcome;
        let result = if applied { "applied" } else { "failed" };
        self.log.push(entry(&proposal, Kind::Outcome, Some(id), result, text, now));
        if !applied {
            return;
        }
        let (action, subject) = (proposal.action, proposal.subject.clone());
        if proposal.undo {
            let undone = |p: &Proposal| (p.action, &p.subject) == (action, &subject);
            self.holds.retain(|hold| hold.applied.is_none() || !undone(&hold.proposal));
        }
        self.last.insert((action, subject), (proposal.undo, now));
        self.holds.push(Hold { id, proposal, applied: Some(now) });
    }

    /// Takes over an action that is in force, which another process may have applied.
    pub fn restore(&mut self, proposal: Proposal, applied: DateTime<Utc>) {
        let key = (proposal.action, proposal.subject.clone());
        let is_it = |p: &Proposal| !p.undo && (p.action, &p.subject) == (key.0, &key.1);
        if !self.holds.iter().any(|hold| is_it(&hold.proposal)) {
            self.last.insert(key, (false, applied));
            self.holds.push(Hold { id: 0, proposal, applied: Some(applied) });
        }
    }

    /// Counts the `stored` disruptions of earlier leaders too, and returns all that still count.
    pub fn share_disruptions(
        &mut self,
        stored: &[Disruption],
        now: DateTime<Utc>,
    ) -> Vec<Disruption> {
        let own = &mut self.spending.disruptions;
        let unknown: Vec<_> =
            stored.iter().filter(|earlier| !own.contains(earlier)).cloned().collect();
        own.splice(..0, unknown);
        self.spending.forget(&self.rules, now);
        self.spending.disruptions.clone()
    }

    fn check(&self, proposal: &Proposal, now: DateTime<Utc>) -> Result<(), Refusal> {
        if proposal.observing {
            return Err(Refusal::Observing);
        }
        if let Some(why) = &self.rules.paused {
            return Err(Refusal::Paused(why.clone()));
        }
        let last = self.last.get(&(proposal.action, proposal.subject.clone()));
        if last
            .is_some_and(|(undo, at)| *undo != proposal.undo && since(*at, now) < self.rules.dwell)
        {
            return Err(Refusal::Hysteresis);
        }
        let outranks = |other: &Proposal| proposal.action < other.action;
        let holding = self.holds.iter().filter(|hold| {
            // Replaced nodes go on draining, which only more replicas can help with.
            let draining =
                hold.proposal.action == Action::ReplaceNodes && proposal.action > Action::Replicate;
            let overrules = outranks(&hold.proposal) && !draining;
            let settle = if overrules { Duration::ZERO } else { self.rules.settle };
            hold.is_within(settle, now)
        });
        let waiting = self.waiting.iter().map(|(other, _)| other).filter(|other| !outranks(other));
        let mut rivals = holding.map(|hold| &hold.proposal).chain(waiting);
        if let Some(rival) = rivals.find(|rival| rival.conflicts_with(proposal)) {
            return Err(Refusal::Conflict(rival.to_string()));
        }
        self.spending.check(proposal, &self.rules)
    }

    fn log_refusal(&mut self, proposal: &Proposal, refusal: &Refusal, now: DateTime<Utc>) {
        let key = (proposal.action, proposal.undo, proposal.subject.clone());
        if self.refusals_logged.get(&key).is_some_and(|(logged, _)| logged == refusal) {
            return;
        }
        self.refusals_logged.insert(key, (refusal.clone(), now));
        let text = format!("{}; not done, since {refusal}", proposal.reason);
        let id = self.log.push(entry(proposal, Kind::Proposal, None, refusal.name(), text, now));
        if let Refusal::Conflict(_) = refusal {
            let text = refusal.to_string();
            self.log.push(entry(proposal, Kind::Conflict, Some(id), "lost", text, now));
        }
    }

    /// At most once a second, so that a burst of proposals does not go through everything each time.
    fn forget(&mut self, now: DateTime<Utc>) {
        if self.tidied.is_some_and(|at| at <= now && since(at, now) < Duration::from_secs(1)) {
            return;
        }
        self.tidied = Some(now);
        let rules = &self.rules;
        self.holds.retain(|hold| hold.is_within(rules.settle, now));
        self.waiting.retain(|(_, at)| since(*at, now) < rules.settle);
        self.last.retain(|_, (_, at)| since(*at, now) < rules.dwell);
        self.refusals_logged.retain(|_, (_, at)| since(*at, now) < REPEAT);
        self.spending.forget(rules, now);
    }
}

fn entry(
    of: &Proposal,
    kind: Kind,
    proposal: Option<u64>,
    result: &'static str,
    text: String,
    at: DateTime<Utc>,
) -> Entry {
    let (agent, action, subject) = (of.action.agent(), Some(of.action), of.subject.clone());
    Entry { sequence: 0, at, agent, kind, subject, action, undo: of.undo, proposal, result, text }
}
