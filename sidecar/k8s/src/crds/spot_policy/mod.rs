//! The SpotPolicy resource. Doc comments here become the CRD's descriptions.

mod settings;
mod status;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::status::{IdleNode, LastPlan, PlannedNodes, SpotPolicyStatus, WaveStatus};
use crate::manifests::PlanSettings;

/// Go's durations in whole units, such as `500ms` or `1h30m`.
const SPAN: &str = "^([0-9]{1,9}(ms|s|m|h))+$";
const SPAN_OR_NEVER: &str = "^(([0-9]{1,9}(ms|s|m|h))+|Never)$";

/// Opts NodePools in to Spotwright, and says what to optimise. Budgets cover all nodes of these NodePools.
#[derive(CustomResource, Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "spotwright.io",
    version = "v1alpha1",
    kind = "SpotPolicy",
    doc = "Has Spotwright plan the nodes of Karpenter NodePools.",
    status = "SpotPolicyStatus",
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Provisioning\")].reason"}"#,
    printcolumn = r#"{"name":"Nodes","type":"integer","jsonPath":".status.nodes"}"#,
    printcolumn = r#"{"name":"USD/h","type":"number","jsonPath":".status.hourlyCostUsd"}"#,
    printcolumn = r#"{"name":"Best","type":"number","jsonPath":".status.bestHourlyCostUsd"}"#,
    printcolumn = r#"{"name":"Gain%","type":"number","jsonPath":".status.lastPlan.gainPercent"}"#,
    printcolumn = r#"{"name":"Planned","type":"date","jsonPath":".status.lastPlan.time"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct SpotPolicySpec {
    /// Names of NodePools. One that several policies name belongs to the oldest.
    #[schemars(length(min = 1))]
    pub node_pools: Vec<String>,
    /// Observe changes nothing and shows what would be launched. Provision creates the NodeClaims.
    #[serde(default)]
    pub mode: Mode,
    /// When and how fast nodes are claimed.
    #[serde(default)]
    pub provisioning: ProvisioningSpec,
    /// Replacing nodes that run.
    #[serde(default)]
    pub rebalancing: RebalancingSpec,
    /// Learning from interruptions.
    #[serde(default)]
    pub learning: LearningSpec,
    #[serde(flatten)]
    pub plan: PlanSettings,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Observe,
    Provision,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProvisioningSpec {
    /// Plan once no pod has been refused for this long.
    #[schemars(pattern(SPAN))]
    pub batch_idle: String,
    /// Plan at the latest this long after the first pod was refused.
    #[schemars(pattern(SPAN))]
    pub batch_max: String,
    /// Nodes beyond this rate are left to Karpenter.
    #[schemars(range(min = 1))]
    pub max_nodes_per_minute: u32,
    /// A claim that has not launched after this long is deleted, since it stalls Karpenter.
    #[schemars(pattern(SPAN))]
    pub launch_timeout: String,
    /// Only observe while spot prices are older than this, estimated or undated. Never accepts any prices.
    #[schemars(pattern(SPAN_OR_NEVER))]
    pub max_price_age: String,
    /// Hold back Karpenter's own NodeClaims while pods are being planned for, by at most 10 s at a time.
    pub hold: bool,
    /// Reserve each new node for its pods with a short-lived taint and a gate, when pods differ. It needs the hold.
    pub steering: bool,
    /// Provision beside a Karpenter release that this one does not know.
    pub allow_untested_karpenter: bool,
    /// Dollars an hour for nodes that are launched for the forecasts of PredictiveScalers and not yet used. Without it none is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub launch_ahead_budget: Option<f64>,
}

impl Default for ProvisioningSpec {
    fn default() -> Self {
        Self {
            batch_idle: "500ms".into(),
            batch_max: "20s".into(),
            max_nodes_per_minute: 300,
            launch_timeout: "30s".into(),
            max_price_age: "1h".into(),
            hold: true,
            steering: true,
            allow_untested_karpenter: false,
            launch_ahead_budget: None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RebalancingSpec {
    /// Unset, nodes move where Karpenter itself may consolidate them. True also moves them under WhenEmpty. Nothing moves under consolidateAfter: Never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The least gain: the fall in cost for the same work, in percent of the replaced nodes' cost.
    #[schemars(range(min = 1, max = 100))]
    pub min_gain: f64,
    /// How long the gain must last before nodes are replaced.
    #[schemars(pattern(SPAN))]
    pub after: String,
    /// The most nodes that one wave replaces. Disruption budgets say how many drain at once.
    #[schemars(range(min = 1))]
    pub max_nodes: u32,
    /// What restarting one pod is taken to cost, in dollars.
    #[schemars(range(min = 0))]
    pub pod_move_cost: f64,
}

impl Default for RebalancingSpec {
    fn default() -> Self {
        Self {
            enabled: None,
            min_gain: 5.0,
            after: "30s".into(),
            max_nodes: 20,
            pod_move_cost: 0.005,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LearningSpec {
    /// An interruption counts half after this long. It is also how long spot takes to recover from a storm.
    #[schemars(pattern(SPAN))]
    pub half_life: String,
}

impl Default for LearningSpec {
    fn default() -> Self {
        Self { half_life: "2h".into() }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::{env, fs};

    use kube::CustomResourceExt;

    use super::SpotPolicy;
    use crate::crds::predictive_scaler::PredictiveScaler;

    #[test]
    fn the_charts_crds_are_the_generated_ones() {
        let folder =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/helm/spotwright/crds");
        let advice = "UPDATE_CRD=1 cargo test -p spotwright-k8s";
        for crd in [SpotPolicy::crd(), PredictiveScaler::crd()] {
            let path = folder.join(format!("{}.yaml", crd.spec.names.plural));
            let yaml = serde_saphyr::to_string(&crd).unwrap();
            let generated = format!("# Generated by `{advice}`.\n{yaml}");
            if env::var_os("UPDATE_CRD").is_some() {
                fs::write(&path, &generated).unwrap();
            }
            let committed = fs::read_to_string(&path).unwrap();
            assert!(committed == generated, "{} differs; run `{advice}`", path.display());
        }
    }
}
