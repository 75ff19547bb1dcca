//! What a strategy came to.

use chrono::NaiveDate;
use serde::Serialize;

/// One strategy's totals over the whole replay.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: &'static str,
    /// Pods that lost their node to a spot interruption. Unlike a count of nodes, larger nodes do not lower it.
    pub interruptions: f64,
    /// Those of them that a recording caused. The rest are the model's expected value.
    pub recorded_interruptions: f64,
    pub node_interruptions: f64,
    /// `work` over `cost_usd`, on the scale of a plan's.
    pub work_per_dollar: f64,
    /// `gpu_work` over all of `cost_usd`.
    pub gpu_work_per_dollar: f64,
    /// Churn included.
    pub cost_usd: f64,
    pub churn_cost_usd: f64,
    /// Requested vCPUs times the CPU score times hours.
    pub work: f64,
    /// Requested GPUs times the GPU score times hours.
    pub gpu_work: f64,
    /// The first fleet, and every replacement for whatever cause.
    pub node_launches: f64,
    pub mean_nodes: f64,
    pub unplaced_pod_days: f64,
    /// Shares of the placed pod-days.
    pub on_demand_share: f64,
    pub recorded_share: f64,
    /// In pools whose modelled risk is not their own published band.
    pub assumed_risk_share: f64,
    pub purchases: Vec<Purchase>,
    /// Searches that the timeout cut short.
    #[serde(skip)]
    pub stopped_plans: u32,
    /// Whether any review placed every pod within the budget.
    #[serde(skip)]
    pub ever_complete: bool,
    /// Why the last pods that had no place had none.
    #[serde(skip)]
    pub unplaced_reason: Option<String>,
}

/// Nodes that a strategy chose to launch.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Purchase {
    pub date: NaiveDate,
    pub instance_type: String,
    pub zone: String,
    pub capacity_type: &'static str,
    pub count: u32,
}
