use std::time::Duration;

use serde_json::Value;
use spotwright_manifests::Error;
use spotwright_optimizer::{Labels, NodePool, label};

use super::{holds, items, metadata, strings, text};
use crate::names;

/// A NodePool.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pool {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// Without its node class; [`Cache::node_pool`](crate::cache::Cache::node_pool) adds that.
    pub plan: NodePool,
    pub object: Value,
    /// The template's annotations.
    pub annotations: Labels,
    pub node_class: NodeClassRef,
    pub hash: Option<String>,
    pub hash_version: Option<String>,
    /// Why Karpenter launches nothing from it for waiting pods.
    pub unusable: Option<&'static str>,
    /// Whether consolidation acts on nodes that are not empty.
    pub replaces_underutilized: bool,
    /// How long an empty node is kept. `None` is for ever.
    pub consolidate_after: Option<Duration>,
    /// The disruption budgets that apply to underutilized nodes.
    pub budgets: Vec<NodeBudget>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NodeClassRef {
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl NodeClassRef {
    pub fn is_auto_mode(&self) -> bool {
        self.group == "eks.amazonaws.com"
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.group, self.kind.to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NodeBudget {
    /// A number or a percentage.
    pub nodes: String,
    /// In cron's form, in UTC.
    pub schedule: Option<String>,
    pub duration: Option<Duration>,
}

impl Pool {
    pub fn read(pool: &Value) -> Result<Self, Error> {
        let (meta, spec) = (&pool["metadata"], &pool["spec"]);
        let (template, disruption) = (&spec["template"], &spec["disruption"]);
        let class = |field| text(&template["spec"]["nodeClassRef"][field]).unwrap_or_default();
        let hash = text(&meta["annotations"][names::POOL_HASH]);
        let ready = holds(pool, "Ready").filter(|ready| {
            // Until Karpenter has seen an edit, the hash is that of the old template.
            ready["observedGeneration"].is_null()
                || ready["observedGeneration"] == meta["generation"]
        });
        let unusable = if meta["deletionTimestamp"].is_string() {
            Some("is being deleted")
        } else if !spec["replicas"].is_null() {
            Some("is static")
        } else if ready.is_none() || hash.is_none() {
            Some("is not ready")
        } else {
            None
        };
        let applies = |budget: &&Value| {
            budget["reasons"].is_null() || items(&budget["reasons"]).any(|r| r == "Underutilized")
        };
        let mut budgets: Vec<_> =
            items(&disruption["budgets"]).filter(applies).map(budget).collect();
        if disruption["budgets"].is_null() {
            budgets.push(budget(&Value::Null));
        }
        Ok(Self {
            name: metadata(pool, "name"),
            uid: metadata(pool, "uid"),
            generation: meta["generation"].as_i64().unwrap_or_default(),
            plan: spotwright_manifests::node_pool(pool, None)?.value,
            object: pool.clone(),
            annotations: strings(&template["metadata"]["annotations"]),
            node_class: NodeClassRef {
                group: class("group"),
                kind: class("kind"),
                name: class("name"),
            },
            hash,
            hash_version: text(&meta["annotations"][names::POOL_HASH_VERSION]),
            unusable,
            replaces_underutilized: disruption["consolidationPolicy"] != "WhenEmpty"
                && disruption["consolidateAfter"] != "Never",
            consolidate_after: humantime::parse_duration(
                disruption["consolidateAfter"].as_str().unwrap_or("0s"),
            )
            .ok(),
            budgets,
        })
    }

    /// Whether its requirements allow `spot`, `on-demand` or `reserved`.
    pub fn allows(&self, capacity_type: &str) -> bool {
        let mut rules = self.plan.requirements.iter().filter(|r| r.key == label::CAPACITY_TYPE);
        rules.all(|rule| rule.allows(Some(capacity_type)))
    }
}

fn budget(budget: &Value) -> NodeBudget {
    NodeBudget {
        nodes: text(&budget["nodes"]).unwrap_or_else(|| "10%".into()),
        schedule: text(&budget["schedule"]),
        duration: budget["duration"].as_str().and_then(|text| humantime::parse_duration(text).ok()),
    }
}
