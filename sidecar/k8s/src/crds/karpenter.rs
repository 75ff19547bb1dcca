//! Karpenter's resources. The fields that are not named here pass through in `rest`.

use k8s_openapi::api::core::v1::Taint;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use spotwright_core::Labels;
use spotwright_core::cluster::NodeClassRef;
use spotwright_core::time::Time;

use super::kind;

kind!(NodePool = "karpenter.sh" / "v1" / "NodePool" / "nodepools", NodePoolSpec, Status);
kind!(
    NodeClaim = "karpenter.sh" / "v1" / "NodeClaim" / "nodeclaims",
    NodeClaimSpec,
    NodeClaimStatus
);
kind!(NodeOverlay = "karpenter.sh" / "v1alpha1" / "NodeOverlay" / "nodeoverlays", Value, Status);
kind!(Ec2NodeClass = "karpenter.k8s.aws" / "v1" / "EC2NodeClass" / "ec2nodeclasses", Value, Status);
kind!(AutoModeClass = "eks.amazonaws.com" / "v1" / "NodeClass" / "nodeclasses", Value, Status);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodePoolSpec {
    pub template: Template,
    pub disruption: Disruption,
    pub limits: Map<String, Value>,
    pub replicas: Option<u32>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: kube::core::ObjectMeta,
    pub spec: NodeClaimSpec,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disruption {
    pub consolidation_policy: Option<String>,
    pub consolidate_after: Option<String>,
    pub budgets: Option<Vec<Budget>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub nodes: Option<String>,
    pub reasons: Option<Vec<String>>,
    pub schedule: Option<String>,
    pub duration: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClaimSpec {
    pub node_class_ref: NodeClassRef,
    pub requirements: Vec<Requirement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Requests>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_values: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    /// A quantity may be a number or text.
    pub requests: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClaimStatus {
    pub conditions: Conditions,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub node_name: Option<String>,
    pub capacity: Map<String, Value>,
    pub allocatable: Map<String, Value>,
    pub last_pod_event_time: Option<Time>,
}

/// Of a NodePool, a node class or a NodeOverlay.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Conditions,
    /// Each has its `zone` and `zoneID`.
    pub subnets: Vec<Labels>,
    pub capacity_reservations: Vec<Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions(Vec<Condition>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    pub reason: String,
    pub last_transition_time: Option<Time>,
    pub observed_generation: Option<i64>,
}

impl Conditions {
    /// The condition of that type, if its status is `True`.
    pub fn holding(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == kind && condition.status == "True")
    }
}
