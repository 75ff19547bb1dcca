//! What a strategy came to.

use serde::Serialize;

use super::Strategy;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: Strategy,
    /// For every node, from its launch to its end.
    pub cost_usd: f64,
    /// Evicted by consolidation or by a wave.
    pub pods_restarted: u64,
    /// By the interruptions that this run drew.
    pub pods_interrupted: u64,
    /// The mean over all draws. A week has so few interruptions that only this compares strategies.
    pub expected_pods_interrupted: f64,
    /// The time that pods spent with no node, added up.
    pub pod_wait_seconds: f64,
    /// Of all requests, with each workload's weighed by its CPU.
    pub slo_miss_share: f64,
    /// Those that had waited for over ten minutes at the end. They cost nothing, so they flatter the bill.
    pub pods_waiting: usize,
    pub nodes_launched: u64,
    pub waves: u64,
    /// If they were asked for: once in each hour, what its pods would cost an hour if all were planned anew.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fresh_plans_usd: Vec<f64>,
    /// One for every five minutes, at their end.
    pub samples: Vec<Sample>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    pub hourly_cost_usd: f64,
    pub nodes: usize,
    pub pods: usize,
    /// Of the pods, in one spot pool.
    pub largest_pool_share: f64,
}

impl Sample {
    pub const SECONDS: u64 = 300;
}
