use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_manifests::Error;
use spotwright_optimizer::{Labels, Resources, Taint};

use super::{holds, instant, items, metadata, strings, text};
use crate::names;
use crate::time::Time;

/// A NodeClaim.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Claim {
    pub name: String,
    pub created: Time,
    pub deleted: Option<Time>,
    /// Its labels, and the values that its requirements leave no choice about.
    pub labels: Labels,
    /// Without start-up taints.
    pub taints: Vec<Taint>,
    /// Known once it has launched, as are the capacity and allocatable.
    pub provider_id: Option<String>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub node: Option<String>,
    pub registered: bool,
    pub initialized: Option<Time>,
    /// Karpenter has seen a pod bind to its node, other than a DaemonSet's.
    pub has_had_pods: bool,
    pub drifted: bool,
    /// It has drifted from its NodePool, which a claim of ours can cause. A new AMI or subnet cannot.
    pub differs_from_pool: bool,
    /// Karpenter is disrupting it as underutilized.
    pub consolidated: bool,
    pub do_not_disrupt: bool,
    /// Only our own claims have one.
    pub order: Option<Order>,
}

/// Why we made a claim. It is stored on the claim, so that another leader can carry on.
///
/// Later releases may add fields, and never change these.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Order {
    /// Shared by the claims of one plan.
    pub plan: String,
    /// The number of pods that it was bought for.
    pub pods: usize,
    pub node_pool_generation: i64,
    /// NodeClaims to delete once all of the plan's `nodes` are initialized.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    pub nodes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Ahead>,
}

/// The forecast that a claim was made for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ahead {
    pub workload: String,
    /// By then the pods have come, or the forecast was wrong.
    pub due: Time,
}

impl Claim {
    /// `now` dates a claim that the API server has yet to see.
    pub fn read(claim: &Value, now: Time) -> Result<Self, Error> {
        let (meta, spec, status) = (&claim["metadata"], &claim["spec"], &claim["status"]);
        let mut labels = Labels::new();
        for rule in items(&spec["requirements"]).filter(|rule| rule["operator"] == "In") {
            if let Some([value]) = rule["values"].as_array().map(Vec::as_slice) {
                labels.extend(text(&rule["key"]).zip(text(value)));
            }
        }
        labels.extend(strings(&meta["labels"]));
        let node = spotwright_manifests::node(&json!({
            "metadata": {"name": meta["name"], "labels": labels},
            "spec": {"taints": spec["taints"]},
            "status": {"capacity": status["capacity"], "allocatable": status["allocatable"]},
        }))?;
        let order = meta["annotations"][names::ORDER].as_str();
        Ok(Self {
            name: metadata(claim, "name"),
            created: instant(&meta["creationTimestamp"]).unwrap_or(now),
            deleted: instant(&meta["deletionTimestamp"]),
            labels: node.labels,
            taints: node.taints,
            provider_id: text(&status["providerID"]),
            capacity: node.capacity,
            allocatable: node.allocatable,
            node: text(&status["nodeName"]),
            registered: holds(claim, "Registered").is_some(),
            initialized: holds(claim, "Initialized")
                .and_then(|c| instant(&c["lastTransitionTime"])),
            has_had_pods: status["lastPodEventTime"].is_string(),
            drifted: holds(claim, "Drifted").is_some(),
            differs_from_pool: holds(claim, "Drifted").is_some_and(|condition| {
                condition["reason"] == "NodePoolDrifted"
                    || condition["reason"] == "RequirementsDrifted"
            }),
            consolidated: holds(claim, "DisruptionReason")
                .is_some_and(|condition| condition["reason"] == "Underutilized"),
            do_not_disrupt: meta["annotations"][names::DO_NOT_DISRUPT] == "true",
            order: order.map(|order| serde_json::from_str(order).unwrap_or_default()),
        })
    }
}
