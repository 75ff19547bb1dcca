//! The stored form of the actions in force. They are kept in a ConfigMap so that any leader can undo them.
//!
//! An action is logged before it is taken, and removed after it is undone. Undoing one that
//! was never taken changes nothing, so a leader may die at any point.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_core::cluster::LivePod;

use super::ReplicaChange;
use crate::referee::{Action, Proposal};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub since: DateTime<Utc>,
    pub pod: PodRef,
    pub change: Change,
}

/// The pod whose risk led to an action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PodRef {
    pub namespace: String,
    pub name: String,
    pub uid: Arc<str>,
    pub workload: Arc<str>,
    pub node: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Change {
    Replicate(ReplicaChange),
    Migrate,
    Throttle { limits: Vec<LimitChange> },
}

/// A container's CPU limit, as quantities.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LimitChange {
    pub container: String,
    pub from: String,
    pub to: String,
}

impl Entry {
    pub fn action(&self) -> Action {
        match self.change {
            Change::Replicate(_) => Action::Replicate,
            Change::Migrate => Action::Migrate,
            Change::Throttle { .. } => Action::Throttle,
        }
    }

    /// Whether another migration in `log` needs the taint that this one put on its node.
    pub fn shares_taint(&self, log: &[Self]) -> bool {
        let mut others = log.iter().filter(|other| *other != self);
        others.any(|other| other.change == Change::Migrate && other.pod.node == self.pod.node)
    }
}

impl PodRef {
    pub fn of(pod: &LivePod) -> Self {
        Self {
            namespace: pod.shape.namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
            workload: pod.workload.clone(),
            node: pod.node.clone().unwrap_or_default(),
        }
    }

    /// The name of its Deployment.
    pub fn deployment(&self) -> Option<&str> {
        self.workload.split_once("/Deployment/").map(|(_, name)| name)
    }

    pub(super) fn proposal(&self, action: Action, reason: &str) -> Proposal {
        let (subject, node) = match action {
            Action::Replicate => (self.workload.to_string(), None),
            _ => (format!("{}/Pod/{}", self.namespace, self.name), Some(&*self.node)),
        };
        Proposal::new(action, subject, reason).touching([&*self.workload], node)
    }
}

pub fn to_json(entries: &[Entry]) -> String {
    json!({"version": VERSION, "actions": entries}).to_string()
}

pub fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let stored: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if stored["version"] != VERSION {
        return Err(format!(
            "it is not of version {VERSION}; a newer Spotwright may have written it"
        ));
    }
    Vec::deserialize(&stored["actions"]).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::risk::Thresholds;

    const V1: &str = include_str!("../../tests/fixtures/actions-v1.json");

    #[test]
    fn opens_version_1_and_writes_it_alike() {
        let entries = parse(V1).unwrap();
        assert!(entries.iter().map(Entry::action).eq(Thresholds::ACTIONS));
        assert_eq!(json!(entries), serde_json::from_str::<Value>(V1).unwrap()["actions"]);
    }

    #[test]
    fn refuses_a_later_version() {
        assert!(
            parse(&V1.replace("\"version\": 1", "\"version\": 2")).unwrap_err().contains("newer")
        );
    }
}
