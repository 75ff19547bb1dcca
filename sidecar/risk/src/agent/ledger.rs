//! The actions in force, kept in a ConfigMap so that any leader can undo them.
//!
//! An action is written down before it is taken, and struck out after it is undone. Undoing one that
//! was never taken changes nothing, so a leader may die at any point.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::actions::Change;
use super::api::{Api, Run};

const NAME: &str = "spotwright-risk";
const KEY: &str = "actions.json";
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
pub(super) struct Ledger {
    collection: String,
    /// As last read or written. Its resource version makes a stale write fail.
    stored: Option<Value>,
    entries: Vec<Entry>,
}

impl Ledger {
    pub async fn load(api: &Api, namespace: &str) -> Result<Self, String> {
        let collection = format!("/api/v1/namespaces/{namespace}/configmaps");
        let unreadable = |problem: String| format!("cannot read the ConfigMap {NAME}: {problem}");
        let stored = api
            .get(&format!("{collection}/{NAME}"))
            .await
            .map_err(|e| unreadable(e.to_string()))?;
        let text = stored.as_ref().and_then(|map| map["data"][KEY].as_str());
        let entries = text.map(parse).transpose().map_err(unreadable)?.unwrap_or_default();
        Ok(Self { collection, stored, entries })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub async fn add(&mut self, api: &Api, entry: Entry) -> Result<(), String> {
        self.save(api, self.entries.iter().cloned().chain([entry]).collect()).await
    }

    pub async fn remove(&mut self, api: &Api, entry: &Entry) -> Result<(), String> {
        self.save(api, self.entries.iter().filter(|other| *other != entry).cloned().collect()).await
    }

    async fn save(&mut self, api: &Api, entries: Vec<Entry>) -> Result<(), String> {
        let mut map = self.stored.clone().unwrap_or_else(|| json!({"metadata": {"name": NAME}}));
        map["data"][KEY] = json!({"version": VERSION, "actions": entries}).to_string().into();
        let saved = match self.stored {
            Some(_) => api.put(&format!("{}/{NAME}", self.collection), &map).await,
            None => api.post(&self.collection, &map, Run::Real).await,
        };
        self.stored = Some(saved.map_err(|e| format!("cannot write the ConfigMap {NAME}: {e}"))?);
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
    use spotwright_agents::risk::Thresholds;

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
