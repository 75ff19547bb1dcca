//! The PredictiveScaler resource. Doc comments here become the CRD's descriptions.

mod settings;
mod status;
mod watched;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::status::{HeldFloor, LastDecision, PredictiveScalerStatus};
pub use self::watched::WatchedScaler;
pub(crate) use self::watched::{hpa, scale_target};

/// Go's durations in whole seconds, such as `30s` or `1m30s`.
const SPAN: &str = "^([0-9]{1,6}(s|m|h))+$";

/// What to scale, on which measurements, and within which limits.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "spotwright.io",
    version = "v1alpha1",
    kind = "PredictiveScaler",
    namespaced,
    doc = "Scales a Deployment or StatefulSet ahead of its demand.",
    status = "PredictiveScalerStatus",
    validation = Rule::new("!has(self.spec) || !has(self.spec.maxReplicas) || self.spec.minReplicas <= self.spec.maxReplicas").message("minReplicas is above maxReplicas"),
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.scaleTargetRef.name"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Scaling\")].reason"}"#,
    printcolumn = r#"{"name":"Replicas","type":"integer","jsonPath":".status.lastDecision.replicas"}"#,
    printcolumn = r#"{"name":"Desired","type":"integer","jsonPath":".status.lastDecision.desiredReplicas"}"#,
    printcolumn = r#"{"name":"Floor","type":"integer","jsonPath":".status.floor.replicas"}"#,
    printcolumn = r#"{"name":"Forecast","type":"number","jsonPath":".status.lastDecision.forecast"}"#,
    printcolumn = r#"{"name":"CPU%","type":"number","jsonPath":".status.lastDecision.targetCpuPercent"}"#,
    printcolumn = r#"{"name":"Cooldown","type":"string","jsonPath":".status.lastDecision.cooldown"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.lastDecision.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PredictiveScalerSpec {
    /// The workload, in the same namespace.
    pub scale_target_ref: ScaleTargetRef,
    /// Observe changes nothing, and shows what would be done. Scale sets the replicas or, beside an HPA, a floor under them.
    #[serde(default)]
    pub mode: Mode,
    /// Spotwright, or Lare for the published method.
    #[serde(default)]
    pub strategy: Strategy,
    /// The fewest replicas. A workload that someone else sets to 0 is left there.
    #[serde(default = "default_min_replicas")]
    #[schemars(range(min = 1))]
    pub min_replicas: i32,
    /// The most replicas. Beside an HPA it may be left out, and never counts for more than the HPA's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_replicas: Option<i32>,
    /// The share of its CPU request that a pod should use. Volatile demand lowers it. By default the HPA's target, or else 75.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1000))]
    pub target_cpu_percent: Option<i32>,
    /// The time between decisions, from 1s to 1h. Changing it discards what was learned.
    #[serde(default = "default_interval")]
    #[schemars(pattern(SPAN))]
    pub interval: String,
    /// From a pod's creation, on a running node, until it is ready.
    #[serde(default = "default_pod_startup")]
    #[schemars(pattern(SPAN))]
    pub pod_startup: String,
    /// The requests a second that use all of one pod's CPU request, on the market's reference type. Without it, this is learned from CPU use.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub pod_capacity: Option<f64>,
    /// PromQL. Changing a query discards what was learned.
    #[serde(default)]
    pub queries: Queries,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleTargetRef {
    /// Accepted so that an HPA's reference can be copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^apps/v1$"))]
    pub api_version: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    #[default]
    Deployment,
    StatefulSet,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Observe,
    Scale,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    #[default]
    Spotwright,
    Lare,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Queries {
    /// One series: requests a second, to all pods. By default Istio's count of requests to the workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub requests: Option<String>,
    /// One series: the vCPUs that all pods use. By default cAdvisor's, or none with podCapacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub cpu: Option<String>,
}

fn default_min_replicas() -> i32 {
    1
}

fn default_interval() -> String {
    "1m".into()
}

fn default_pod_startup() -> String {
    "30s".into()
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
        }
    }
}
