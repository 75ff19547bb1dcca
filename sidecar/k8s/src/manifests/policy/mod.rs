//! The settings of a SpotPolicy, in a file or in a cluster.

mod apply;
mod file;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::apply::SettingError;
use crate::manifests::reader::Replicas;

/// The flags of `plan` in camelCase, with the account's prices. An absent field keeps its default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanSettings {
    /// What to optimise. The default, `auto`, buys the most work per dollar for elastic pods and the lowest bill for the rest. `work` needs a budget.
    pub objective: Option<ObjectiveSetting>,
    /// The most that new nodes may cost, in dollars an hour. In a cluster it covers all nodes of the NodePools.
    pub budget: Option<f64>,
    /// The most that the plan may cost over the cheapest one, in percent.
    pub max_premium: Option<f64>,
    /// Work is discounted by this weight times the monthly interruption risk.
    pub availability_weight: Option<f64>,
    /// No spot pool holds more than this share of the pods, above 0 and up to 1, which is no limit. Unset, it is a third once the pods request over 16 vCPUs, and gives way before on-demand is bought or a pod is left out.
    pub max_pool_share: Option<f64>,
    /// Whether no spot node may hold every replica of a workload. Unset, it holds and gives way as the pool share does.
    pub spread_replicas: Option<bool>,
    /// New nodes per spot pool that has no placement score.
    pub unknown_cap: Option<u32>,
    /// Architectures for pods and NodePools that have no rule of their own.
    pub arch: Option<Vec<ArchSetting>>,
    /// Only instance types that match one of these patterns, such as `c7*`.
    pub include: Option<Vec<String>>,
    /// No instance types that match one of these patterns.
    pub exclude: Option<Vec<String>>,
    /// Charge on every node beyond its price, in dollars an hour.
    pub node_cost: Option<f64>,
    /// Capacity types that may be bought.
    pub capacity_type: Option<Vec<CapacityTypeSetting>>,
    /// How much of a node pods can use.
    pub overhead: Option<OverheadSetting>,
    /// Whether burstable types may be bought.
    pub allow_burstable: Option<bool>,
    /// As the annotation `spotwright.io/prefer`, for pods that have none.
    pub prefer: Option<String>,
    /// How long to search, such as `2s`. The best plan so far is then used.
    pub timeout: Option<String>,
    /// The market's region. Read by the command line only.
    pub region: Option<String>,
    /// Which replica count to plan for. Read by the command line only.
    pub replicas: Option<Replicas>,
    /// The root volume where no node class gives one, such as `100Gi`. Read by the command line only.
    pub disk: Option<String>,
    /// The account's prices. The first discount that matches an offering applies.
    pub discounts: Option<Vec<DiscountSetting>>,
    /// Savings Plans and reservations, which are paid for whether they are used or not.
    pub commitments: Option<Vec<CommitmentSetting>>,
    /// The most that each namespace's share of the new nodes may cost, in dollars an hour.
    pub namespace_budgets: Option<BTreeMap<String, f64>>,
}

/// A negotiated price. Give `percentOff` or `hourlyPrice`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiscountSetting {
    /// Instance type patterns. Without any, every type.
    pub instance_types: Option<Vec<String>>,
    /// Without one, both.
    pub capacity_type: Option<CapacityTypeSetting>,
    /// Percent off the market's price.
    pub percent_off: Option<f64>,
    /// The price of one node, in dollars an hour.
    pub hourly_price: Option<f64>,
}

/// A Savings Plan or a reservation. Give one of `nodes`, `vcpus` and `hourlySpend`, and `percentOff` or `hourlyPrice`. With `nodes` and `instanceTypes` and no rate, it is a capacity reservation at the on-demand price.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommitmentSetting {
    /// What plans call it.
    pub name: String,
    /// Instance type patterns. Without any, every type.
    pub instance_types: Option<Vec<String>>,
    /// A zone's id or name, for a zonal reservation.
    pub zone: Option<String>,
    /// The number of nodes that it covers.
    pub nodes: Option<u32>,
    /// The vCPUs that it covers.
    pub vcpus: Option<u32>,
    /// The spend that it covers, in dollars an hour at its own rate.
    pub hourly_spend: Option<f64>,
    /// Its amortised rate, in percent off the on-demand list price.
    pub percent_off: Option<f64>,
    /// Its amortised rate for one node, in dollars an hour.
    pub hourly_price: Option<f64>,
}

// Variants carry no doc comments: they would turn the schema's `enum` into a `oneOf`, which a CRD refuses.

/// What a plan is best at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ObjectiveSetting {
    Auto,
    WorkPerDollar,
    Cost,
    Work,
}

/// A CPU architecture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArchSetting {
    Amd64,
    Arm64,
}

/// How a node is paid for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityTypeSetting {
    Spot,
    OnDemand,
}

/// Karpenter's allocatable, or raw vCPUs and memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OverheadSetting {
    Karpenter,
    None,
}
