//! Karpenter's resources, with the fields that Spotwright reads.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use spotwright_core::cluster::NodeClassRef;

use super::kind;

pub type Quantities = BTreeMap<String, Quantity>;

// The known fields of the three specs that keep others in `rest`, as of Karpenter and its AWS provider v1.15,
// but for `enclaveOptions`, which is not modelled.
pub(crate) const CLAIM_FIELDS: [&str; 4] =
    ["nodeClassRef", "requirements", "startupTaints", "taints"];
pub(crate) const OVERLAY_FIELDS: [&str; 5] =
    ["capacity", "price", "priceAdjustment", "requirements", "weight"];
pub(crate) const EC2_FIELDS: [&str; 21] = [
    "amiFamily",
    "amiSelectorTerms",
    "associatePublicIPAddress",
    "blockDeviceMappings",
    "capacityReservationSelectorTerms",
    "connectionTracking",
    "context",
    "cpuOptions",
    "detailedMonitoring",
    "instanceProfile",
    "instanceStorePolicy",
    "ipPrefixCount",
    "kubelet",
    "metadataOptions",
    "networkInterfaces",
    "placementGroupSelector",
    "role",
    "securityGroupSelectorTerms",
    "subnetSelectorTerms",
    "tags",
    "userData",
];

kind!(NodePool = "karpenter.sh" / "v1" / "NodePool" / "nodepools", NodePoolSpec, Status);
kind!(
    NodeClaim = "karpenter.sh" / "v1" / "NodeClaim" / "nodeclaims",
    NodeClaimSpec,
    NodeClaimStatus
);
kind!(
    NodeOverlay = "karpenter.sh" / "v1alpha1" / "NodeOverlay" / "nodeoverlays",
    NodeOverlaySpec,
    Status
);
kind!(
    Ec2NodeClass = "karpenter.k8s.aws" / "v1" / "EC2NodeClass" / "ec2nodeclasses",
    Ec2NodeClassSpec,
    Status
);
kind!(
    AutoModeClass = "eks.amazonaws.com" / "v1" / "NodeClass" / "nodeclasses",
    AutoModeClassSpec,
    Status
);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodePoolSpec {
    pub template: Template,
    pub disruption: Disruption,
    pub limits: Quantities,
    pub replicas: Option<u32>,
    pub weight: Option<i32>,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<Taint>,
    /// Passes from a NodePool's template into its claims.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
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
    pub requests: Quantities,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClaimStatus {
    pub conditions: Conditions,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub node_name: Option<String>,
    pub capacity: Quantities,
    pub allocatable: Quantities,
    pub last_pod_event_time: Option<Time>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeOverlaySpec {
    pub capacity: Quantities,
    pub price: Option<String>,
    pub price_adjustment: Option<String>,
    pub requirements: Vec<Requirement>,
    pub weight: Option<i32>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ec2NodeClassSpec {
    pub ami_family: Option<String>,
    pub ami_selector_terms: Vec<Image>,
    pub block_device_mappings: Vec<BlockDevice>,
    pub capacity_reservation_selector_terms: Vec<Value>,
    pub connection_tracking: Option<Value>,
    pub cpu_options: Map<String, Value>,
    pub instance_store_policy: Option<String>,
    pub kubelet: Kubelet,
    pub network_interfaces: Vec<Value>,
    pub placement_group_selector: Option<Value>,
    /// Any text at all.
    pub user_data: Value,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BlockDevice {
    pub device_name: Option<String>,
    pub ebs: Disk,
    pub root_volume: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    /// Of an EBS volume.
    pub volume_size: Option<Quantity>,
    /// Of Auto Mode's ephemeral storage.
    pub size: Option<Quantity>,
}

/// `maxPods` and the reservations may also be CEL expressions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kubelet {
    pub max_pods: Option<Quantity>,
    pub pods_per_core: Option<u32>,
    pub kube_reserved: Quantities,
    pub system_reserved: Quantities,
    pub eviction_hard: Quantities,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AutoModeClassSpec {
    pub capacity_reservation_selector_terms: Vec<Value>,
    pub ephemeral_storage: Disk,
    pub placement_group_selector: Option<Value>,
    pub pod_subnet_selector_terms: Vec<Value>,
}

/// Of a NodePool, a node class or a NodeOverlay.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Conditions,
    pub subnets: Vec<Subnet>,
    pub amis: Vec<Image>,
    pub capacity_reservations: Vec<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subnet {
    pub zone: Option<String>,
    #[serde(rename = "zoneID")]
    pub zone_id: Option<String>,
}

/// An AMI that a node class selects, or that it has found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    pub alias: Option<String>,
    pub requirements: Vec<Requirement>,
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
        self.with_status(kind, "True")
    }

    /// The condition of that type, if its status is `False`.
    pub fn failing(&self, kind: &str) -> Option<&Condition> {
        self.with_status(kind, "False")
    }

    fn with_status(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == kind && condition.status == status)
    }
}
