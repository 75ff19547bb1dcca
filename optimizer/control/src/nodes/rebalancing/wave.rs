//! One replacement of some nodes by others. The controller's stored history holds it, so its serde form must stay.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use spotwright_core::OfferingKey;
use spotwright_core::cluster::StateNode;
use spotwright_core::time::Time;

use super::places::Places;
use super::progress::Step;
use crate::nodes::Gain;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    /// The plan that its NodeClaims' orders name.
    pub id: String,
    pub policy: String,
    pub purpose: Purpose,
    pub began: Time,
    /// In the order of draining.
    pub old: Vec<WaveNode>,
    pub new: Vec<WaveNode>,
    /// Empty unless its pods are steered, and once it has ended.
    #[serde(default, skip_serializing_if = "Places::is_empty")]
    pub places: Places,
    /// The pods that it restarts.
    pub pods: usize,
    /// Dollars an hour.
    pub predicted_saving: f64,
    /// The ratio to the old nodes', unless there is no new one.
    pub work_per_dollar: Option<f64>,
    /// When it last deleted a node.
    pub drained: Option<Time>,
    /// Since when its next node's pods have had no place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crowded: Option<Time>,
    pub end: Option<End>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    Saving,
    /// It mends a breach of the safety rules.
    Safety,
    /// It leaves a spot pool that has become likely to be interrupted.
    Risk,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaveNode {
    pub node_claim: String,
    #[serde(flatten)]
    pub offering: OfferingKey,
    /// Dollars an hour when the wave began.
    pub price: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct End {
    pub at: Time,
    /// The prices of the old nodes that went, less those of the new ones that stay.
    pub realised_saving: f64,
    /// Why it was given up, if it was.
    pub abandoned: Option<String>,
}

impl Wave {
    pub fn replaces(&self, node: &StateNode) -> bool {
        self.old.iter().any(|old| old.node_claim == node.name)
    }

    pub fn launches(&self, node: &StateNode) -> bool {
        self.new.iter().any(|new| new.node_claim == node.name)
    }

    pub fn is_steered(&self) -> bool {
        !self.places.is_empty()
    }

    /// Whether it needs a gate on the node.
    ///
    /// A node of no NodePool, such as Karpenter's own, gets none. kube-scheduler 1.34 does not retry a pod that
    /// gates alone have refused, not even for a new node.
    pub fn gates(&self, node: &StateNode) -> bool {
        self.is_steered()
            && node.pool().is_some()
            && (self.replaces(node) || self.places.contains_key(&node.name))
    }

    /// Records a step that was taken.
    pub fn take(&mut self, step: &Step, now: Time) {
        match step {
            Step::Wait => self.crowded = None,
            Step::Crowded => _ = self.crowded.get_or_insert(now),
            Step::Drain(_) => (self.drained, self.crowded) = (Some(now), None),
            Step::End(end, _) => self.end = Some(end.clone()),
        }
    }

    pub fn gain(&self) -> Gain {
        Gain { saving: self.predicted_saving, work_per_dollar: self.work_per_dollar }
    }
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mix = |nodes: &[WaveNode]| {
            let kinds = nodes.iter().map(|own| {
                format!("{} {}", own.offering.capacity_type.as_str(), own.offering.instance_type)
            });
            kinds
                .sorted()
                .dedup_with_count()
                .map(|(count, kind)| format!("{count} {kind}"))
                .join(", ")
        };
        match self.new.len() {
            0 => write!(f, "deleting {}", mix(&self.old))?,
            _ => write!(f, "replacing {} with {}", mix(&self.old), mix(&self.new))?,
        }
        let why = match self.purpose {
            Purpose::Saving => "",
            Purpose::Safety => " to mend the safety rules",
            Purpose::Risk => " to leave a pool at risk",
        };
        let noun = if self.pods == 1 { "pod" } else { "pods" };
        write!(f, "{why} restarts {} {noun} and {}", self.pods, self.gain())
    }
}
