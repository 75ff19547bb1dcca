//! Rate limits and disruption budgets, each over a sliding window.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use spotwright_core::time::since;

use super::{Action, Proposal, Refusal, Rules};

const MINUTE: Duration = Duration::from_mins(1);

/// What was granted lately. A grant counts even if it fails, since a lost reply may hide its effect.
#[derive(Debug, Default)]
pub(super) struct Spending {
    actions: VecDeque<(DateTime<Utc>, Action)>,
    pub disruptions: Vec<Disruption>,
}

/// A grant that counts against a budget. It is stored, so that a new leader does not start afresh.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disruption {
    at: DateTime<Utc>,
    replaced_nodes: usize,
    /// For an eviction, the pod's workloads.
    evicted_from: Option<Vec<String>>,
}

fn disrupts(proposal: &Proposal) -> bool {
    !proposal.undo && matches!(proposal.action, Action::Migrate | Action::ReplaceNodes)
}

impl Spending {
    pub fn forget(&mut self, rules: &Rules, now: DateTime<Utc>) {
        self.actions.retain(|(at, _)| since(*at, now) < MINUTE);
        self.disruptions.retain(|own| since(own.at, now) < rules.disruption_window);
    }

    pub fn check(&self, proposal: &Proposal, rules: &Rules) -> Result<(), Refusal> {
        let agent = proposal.action.agent();
        let limit = rules.per_minute(agent);
        if self.actions.iter().filter(|(_, a)| a.agent() == agent).count() >= limit as usize {
            return Err(Refusal::RateLimit(limit));
        }
        if !disrupts(proposal) {
            return Ok(());
        }
        let alike = self.disruptions.iter().filter_map(|own| own.evicted_from.as_ref());
        let within = |spent: usize, limit: u32, of: &'static str| {
            if spent > limit as usize { Err(Refusal::Budget(limit, of)) } else { Ok(()) }
        };
        if proposal.action == Action::ReplaceNodes {
            let nodes = self.disruptions.iter().map(|own| own.replaced_nodes).sum::<usize>()
                + proposal.nodes.len();
            return within(nodes, rules.max_replaced_nodes, "replaced nodes");
        }
        within(alike.clone().count() + 1, rules.max_evictions, "evictions")?;
        proposal.workloads.iter().try_for_each(|workload| {
            let evictions = alike.clone().filter(|own| own.contains(workload)).count() + 1;
            within(evictions, rules.max_evictions_per_workload, "evictions from one workload")
        })
    }

    pub fn spend(&mut self, proposal: &Proposal, now: DateTime<Utc>) {
        self.actions.push_back((now, proposal.action));
        if disrupts(proposal) {
            let evicts = proposal.action == Action::Migrate;
            let replaced_nodes = if evicts { 0 } else { proposal.nodes.len() };
            let evicted_from = evicts.then(|| proposal.workloads.clone());
            self.disruptions.push(Disruption { at: now, replaced_nodes, evicted_from });
        }
    }
}
