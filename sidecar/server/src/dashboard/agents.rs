//! The referee's log, counted and filtered.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use spotwright_control::referee::{Agent, Entry, Kind, Log};
use spotwright_proto::v1::Decision;

use super::Dashboard;
use crate::server::decision;

/// More than anyone reads; a filter reaches the older ones.
const MOST_SHOWN: usize = 200;

/// An empty field matches everything.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    agent: String,
    kind: String,
    /// Every entry, for a search: only the page knows the words that its rows show.
    all: bool,
}

#[derive(Serialize)]
pub struct Report {
    /// For each agent, its entries by result, or by kind where they have none.
    counts: BTreeMap<&'static str, BTreeMap<&'static str, usize>>,
    matching: usize,
    /// Newest first.
    decisions: Vec<Decision>,
}

pub async fn agents(
    State(dashboard): State<Dashboard>,
    Query(filter): Query<Filter>,
) -> Json<Report> {
    Json(dashboard.shared.state.referee.read_log(|log| report(log, &filter)))
}

fn report(log: &Log, filter: &Filter) -> Report {
    let mut entries = log.after(0);
    let mut counts = BTreeMap::from(Agent::ALL.map(|agent| (agent.as_str(), BTreeMap::new())));
    for entry in &entries {
        let name = if entry.kind == Kind::Observation { entry.kind.as_str() } else { entry.result };
        *counts.entry(entry.agent.as_str()).or_default().entry(name).or_default() += 1;
    }
    let is = |wanted: &str, name: &str| wanted.is_empty() || wanted == name;
    entries.retain(|Entry { agent, kind, .. }| {
        is(&filter.agent, agent.as_str()) && is(&filter.kind, kind.as_str())
    });
    let newest = entries.iter().rev().take(if filter.all { usize::MAX } else { MOST_SHOWN });
    Report { counts, matching: entries.len(), decisions: newest.map(|e| decision(e)).collect() }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use spotwright_control::referee::{Action, Proposal, Referee};

    use super::*;

    #[test]
    fn a_filter_reaches_a_conflict_that_newer_entries_have_buried() {
        let (mut referee, now) = (Referee::default(), DateTime::UNIX_EPOCH);
        let on_web = |action| Proposal {
            workloads: vec!["web".into()],
            ..Proposal::new(action, "shop/Deployment/Web", "a reason")
        };
        referee.decide(on_web(Action::Migrate), now).unwrap();
        referee.decide(on_web(Action::ScaleDown), now).unwrap_err();
        for _ in 0..300 {
            referee.observe(Agent::Risk, "a node".into(), "is calm".into(), now);
        }

        let all = report(referee.log(), &Filter::default());
        assert_eq!((all.matching, all.decisions.len(), all.decisions[0].sequence), (303, 200, 303));
        assert_eq!(all.counts["risk"], [("granted", 1), ("observation", 300)].into());
        assert_eq!(all.counts["scaling"], [("conflict", 1), ("lost", 1)].into());

        let filter = Filter { agent: "scaling".into(), kind: "conflict".into(), all: false };
        let found = report(referee.log(), &filter).decisions;
        assert_eq!(found.iter().map(|d| &*d.result).collect::<Vec<_>>(), ["lost"]);
        let whole = report(referee.log(), &Filter { all: true, ..Filter::default() });
        assert_eq!(whole.decisions.len(), 303);
    }
}
