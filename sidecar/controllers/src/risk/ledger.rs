//! The actions in force, kept in a ConfigMap so that any leader can undo them.
//!
//! An action is written down before it is taken, and struck out after it is undone. Undoing one that
//! was never taken changes nothing, so a leader may die at any point.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_k8s::StoredText;

use super::actions::Change;

pub(super) const NAME: &str = "spotwright-risk";
pub(super) const KEY: &str = "actions.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub since: DateTime<Utc>,
    pub pod: AtRisk,
    pub change: Change,
}

/// The pod whose risk led to an action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct AtRisk {
    pub namespace: String,
    pub name: String,
    pub uid: Arc<str>,
    pub workload: Arc<str>,
    pub node: String,
}

impl AtRisk {
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }
}

#[derive(Default)]
pub(super) struct ActionLog {
    entries: Vec<Entry>,
}

impl ActionLog {
    pub async fn load(store: &StoredText) -> Result<Self, String> {
        let entries = store.load().await?.as_deref().map(parse).transpose();
        let entries =
            entries.map_err(|problem| format!("cannot read the ConfigMap {NAME}: {problem}"))?;
        Ok(Self { entries: entries.unwrap_or_default() })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub async fn add(&mut self, store: &StoredText, entry: Entry) -> Result<(), String> {
        self.save(store, self.entries.iter().cloned().chain([entry]).collect()).await
    }

    pub async fn remove(&mut self, store: &StoredText, entry: &Entry) -> Result<(), String> {
        self.save(store, self.entries.iter().filter(|other| *other != entry).cloned().collect())
            .await
    }

    async fn save(&mut self, store: &StoredText, entries: Vec<Entry>) -> Result<(), String> {
        store.save(json!({"version": VERSION, "actions": entries}).to_string()).await?;
        self.entries = entries;
        Ok(())
    }
}

fn parse(text: &str) -> Result<Vec<Entry>, String> {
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
    use spotwright_control::risk::Thresholds;

    use super::*;

    const V1: &str = include_str!("../../fixtures/actions-v1.json");

    #[test]
    fn opens_version_1_and_writes_it_alike() {
        let entries = parse(V1).unwrap();
        assert!(entries.iter().map(|entry| entry.change.action()).eq(Thresholds::ACTIONS));
        assert_eq!(json!(entries), serde_json::from_str::<Value>(V1).unwrap()["actions"]);
    }

    #[test]
    fn refuses_a_later_version() {
        assert!(
            parse(&V1.replace("\"version\": 1", "\"version\": 2")).unwrap_err().contains("newer")
        );
    }
}
