//! The process's one referee, with a clock and metrics.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_control::referee::{Agent, Disruption, Log, Proposal, Referee, Refusal, Rules};

type Labels = [(&'static str, &'static str); 3];

#[derive(Clone, Default)]
pub struct SharedReferee {
    referee: Arc<Mutex<Referee>>,
    proposals: Family<Labels, Counter>,
    paused: Gauge,
}

/// Permission to apply one proposal. Dropping it unfinished records a failure.
#[must_use]
pub struct Grant {
    referee: Arc<Mutex<Referee>>,
    id: u64,
}

impl SharedReferee {
    pub fn register(&self, registry: &mut Registry) {
        registry.register("proposals", "Agents' proposals, by verdict", self.proposals.clone());
        registry.register("paused", "1 while all actions are stopped", self.paused.clone());
    }

    /// Logs something that an agent has seen.
    pub fn observe(&self, agent: Agent, subject: impl Into<String>, text: impl Into<String>) {
        self.referee.lock().observe(agent, subject.into(), text.into(), Utc::now());
    }

    pub fn propose(&self, proposal: Proposal) -> Result<Grant, Refusal> {
        let (action, name) = (proposal.action, proposal.to_string());
        let decision = self.referee.lock().decide(proposal, Utc::now());
        let verdict = decision.as_ref().map_or_else(Refusal::name, |_| "granted");
        tracing::debug!(verdict, "{name}");
        let labels =
            [("agent", action.agent().as_str()), ("action", action.as_str()), ("verdict", verdict)];
        self.proposals.get_or_create(&labels).inc();
        decision.map(|id| Grant { referee: self.referee.clone(), id })
    }

    /// Whether the proposal would be granted now, for an action that takes preparing.
    pub fn dry_run(&self, proposal: Proposal) -> Result<(), Refusal> {
        self.referee.lock().dry_run(&proposal, Utc::now())
    }

    /// Tells of an action in force that an earlier leader may have applied.
    pub fn restore(&self, proposal: Proposal, applied: DateTime<Utc>) {
        self.referee.lock().restore(proposal, applied);
    }

    /// Adds an earlier leader's disruptions to the budgets, and leaves in `stored` all that count now.
    pub fn share_disruptions(&self, stored: &mut Vec<Disruption>) {
        *stored = self.referee.lock().share_disruptions(stored, Utc::now());
    }

    pub fn rules(&self) -> Rules {
        self.referee.lock().rules.clone()
    }

    pub fn set_rules(&self, rules: Rules) {
        self.paused.set(rules.paused.is_some().into());
        self.referee.lock().rules = rules;
    }

    pub fn read_log<T>(&self, read: impl FnOnce(&Log) -> T) -> T {
        read(self.referee.lock().log())
    }
}

impl Grant {
    /// Records what was done, or why it failed.
    pub fn finish(self, outcome: Result<String, String>) {
        self.referee.lock().finish(self.id, outcome, Utc::now());
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        // No effect on a grant that is finished.
        self.referee.lock().finish(self.id, Err("it was not carried out".into()), Utc::now());
    }
}
