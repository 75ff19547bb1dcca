//! A NodePool as the cluster has it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{NodePool, label};

/// A NodePool.
#[derive(Debug, Clone, PartialEq)]
pub struct Pool {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// As plans take it: with its node class and the cluster's settings.
    pub plan: NodePool,
    /// Settings by which a planned node may fail to launch, or to hold its pods.
    pub unmodelled: Vec<String>,
    /// A resource that it limits and that plans do not count.
    pub unplanned_limit: Option<&'static str>,
    /// Its node class has capacity reservations.
    pub has_reservations: bool,
    pub has_startup_taints: bool,
    pub node_class: NodeClassRef,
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeClassRef {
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
pub struct NodeBudget {
    /// A number or a percentage.
    pub nodes: String,
    /// In cron's form, in UTC.
    pub schedule: Option<String>,
    pub duration: Option<Duration>,
}

impl Pool {
    /// Whether its requirements allow `spot`, `on-demand` or `reserved`.
    pub fn allows(&self, capacity_type: &str) -> bool {
        let mut rules = self.plan.requirements.iter().filter(|r| r.key == label::CAPACITY_TYPE);
        rules.all(|rule| rule.allows(Some(capacity_type)))
    }
}
