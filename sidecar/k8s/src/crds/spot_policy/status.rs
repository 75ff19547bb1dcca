//! What a SpotPolicy reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Spotwright sees and last decided.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpotPolicyStatus {
    /// Ready, Provisioning, Uncontested, Modelled, Holding, Steering and WithinBudget.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Nodes of the NodePools, running or on their way, whoever claimed them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
    /// What those nodes cost at today's prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_cost_usd: Option<f64>,
    /// What they would cost after the best plan for the whole cluster that the last look found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_hourly_cost_usd: Option<f64>,
    /// The waves that would run, those under way and the latest that have ended, the newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveStatus>,
    /// The nodes that waste the most, and why each still runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle_nodes: Vec<IdleNode>,
    /// What interruptions and failed launches have changed for the next plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub learned: Vec<String>,
    /// The latest plan that needed new nodes, left pods without a place or replaced nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_plan: Option<LastPlan>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastPlan {
    /// When it was made.
    pub time: Time,
    /// Observed, Claimed, RateLimited, OverBudget, Unplaceable, Rebalanced or LaunchedAhead.
    pub outcome: String,
    /// The decision and its grounds in a sentence.
    pub summary: String,
    /// The number of pods that it was for.
    pub pods: u32,
    /// New nodes, the 50 largest groups at most.
    pub nodes: Vec<PlannedNodes>,
    /// What the new nodes cost.
    pub hourly_cost_usd: f64,
    /// Their CPU work per dollar, in the market's score units.
    pub work_per_dollar: f64,
    /// Dollars an hour by which the bill is below that of a model of Karpenter's choice, or of the replaced nodes. Negative where it is above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_saving_usd: Option<f64>,
    /// Gain in work per dollar over a model of Karpenter's choice, or over the replaced nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain_percent: Option<f64>,
    /// Proven relative distance from the optimum.
    pub gap: f64,
    /// Pods with no place, and the plan's assumptions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedNodes {
    pub instance_type: String,
    /// The zone's id.
    pub zone: String,
    pub capacity_type: String,
    pub count: u32,
    /// Of one node.
    pub hourly_price_usd: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaveStatus {
    /// Proposed, Running, Done or Abandoned.
    pub state: String,
    /// When it began. A proposed one has not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// What it replaces with what, and what that gains, in a sentence.
    pub summary: String,
    /// The pods that it restarts.
    pub pods: u32,
    /// Dollars an hour by which it was planned to lower the bill.
    pub predicted_saving_usd: f64,
    /// Once it has ended: the prices of the old nodes that went, less those of the new ones that stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub realised_saving_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IdleNode {
    /// Its NodeClaim's name.
    pub name: String,
    /// The part of its hourly price that no pod requests.
    pub idle_cost_usd: f64,
    /// Why it still runs.
    pub reason: String,
}
