//! What a PredictiveScaler reports, and where it keeps what it has learned.

use chrono::DateTime;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spotwright_control::scaling::Floor;

use super::Queries;
use crate::conditions::stamp;

/// What Spotwright last decided.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PredictiveScalerStatus {
    /// Ready, Scaling and DataUsable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Rewritten when it changes, a figure by over 5%, and at least every fifth interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_decision: Option<LastDecision>,
    /// Beside an HPA, the fewest replicas that it may leave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor: Option<HeldFloor>,
    /// When Spotwright last changed the replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_scale_time: Option<Time>,
    /// The mean CPU score of the pods' nodes, over that of the market's reference type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_speed: Option<f64>,
    /// The time that a node is taken to need from its claim until it takes pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_startup_seconds: Option<i64>,
    /// The queries in use, with the defaults filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queries: Option<Queries>,
    /// What has been learned from those queries, for the next leader. Its form is internal and versioned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastDecision {
    /// When it was made.
    pub time: Time,
    /// What the workload asked for then.
    pub replicas: i64,
    /// What it should ask for.
    pub desired_replicas: i64,
    /// What it is expected to ask for one node start-up later.
    pub replicas_ahead: i64,
    /// Requests a second, as measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<f64>,
    /// Requests a second, for when a pod created now is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<f64>,
    /// The share of its CPU request that each pod is meant to use.
    pub target_cpu_percent: f64,
    /// How long fewer replicas must have been enough before any is removed.
    pub cooldown: String,
    /// What settled the number of replicas, in a word.
    pub reason: String,
    /// The same in a sentence.
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldFloor {
    /// The HPA's steps down end here.
    pub replicas: i64,
    /// When it lapses, unless it is renewed. It also lapses while no replica of Spotwright runs.
    pub until: Time,
}

impl HeldFloor {
    pub fn of(floor: Floor) -> Self {
        Self { replicas: floor.replicas.into(), until: stamp(floor.until) }
    }

    pub fn read(&self) -> Floor {
        Floor {
            replicas: self.replicas.try_into().unwrap_or(0),
            until: DateTime::from_timestamp(self.until.0.as_second(), 0).unwrap_or_default(),
        }
    }
}
