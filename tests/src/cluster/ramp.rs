//! One rising load on two Deployments, of which only one has its nodes launched ahead.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use spotwright_optimizer::label;

use super::Api;
use super::objects::{
    deployment, name, node_pool, predictive_scaler, provisioning_policy, requirement, with_pod_spec,
};

/// Each side is a NodePool, a SpotPolicy, a Deployment and a PredictiveScaler of its name.
/// A pod fills a node of [`small_offers`](crate::small_offers).
pub struct Ramp(pub Api);

/// When a side's nth pod was created, its nth used node claimed and its nth pod bound, to the second.
///
/// The scheduler gives a node to any pod that waits, so the three need not be of one pod.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    /// The pod was created.
    pub created: DateTime<Utc>,
    /// Its node was claimed.
    pub claimed: DateTime<Utc>,
    /// It was bound.
    pub bound: DateTime<Utc>,
}

impl Arrival {
    /// The seconds that the pod waited for its node.
    pub fn wait(&self) -> i64 {
        (self.bound - self.created).num_seconds()
    }
}

impl Ramp {
    /// The side whose policy has a `launchAheadBudget`, of two nodes.
    pub const AHEAD: &str = "ahead";
    /// The side whose policy has none.
    pub const PLAIN: &str = "plain";

    /// What to export for a load that takes `replicas` at the default CPU target.
    pub fn page(replicas: f64) -> String {
        format!("ramp_requests {}\nramp_cpu {}\n", 100.0 * replicas, 3.0 * 0.75 * replicas)
    }

    /// Creates the NodePools and the policies, and waits until those provision.
    pub fn create_policies(&self) {
        for (side, budget) in [(Self::AHEAD, Some(0.13)), (Self::PLAIN, None)] {
            let requirements = json!([
                requirement(label::INSTANCE_TYPE, "In", &["c7a.xlarge"]),
                requirement(label::CAPACITY_TYPE, "In", &["spot"])
            ]);
            self.0.create(Api::NODE_POOLS, node_pool(side, requirements));
            let policy = provisioning_policy(side, json!({"launchAheadBudget": budget}));
            self.0.create(Api::SPOT_POLICIES, policy);
        }
        self.0.await_provisioning();
    }

    /// Creates the Deployments, with one replica each.
    pub fn deploy(&self) {
        for side in [Self::AHEAD, Self::PLAIN] {
            let pool = json!({"nodeSelector": {label::NODE_POOL: side}});
            self.0.create(Api::DEPLOYMENTS, with_pod_spec(deployment(side, 1, "3", "1Gi"), pool));
        }
    }

    /// Creates the scalers.
    pub fn scale_every(&self, interval: Duration) {
        for side in [Self::AHEAD, Self::PLAIN] {
            let spec = json!({
                "interval": format!("{}s", interval.as_secs()),
                "podStartup": "0s",
                "queries": {"requests": "ramp_requests", "cpu": "ramp_cpu"},
            });
            self.0.create(Api::PREDICTIVE_SCALERS, predictive_scaler(side, spec));
        }
    }

    /// A side's pods that have a node, oldest first.
    pub fn arrivals(&self, side: &str) -> Vec<Arrival> {
        let (pods, claims) = (self.0.pods_of(side), self.0.list(Api::NODE_CLAIMS));
        let time = |value: &Value| value.as_str()?.parse().ok();
        let arrival = |pod: &Value| {
            let node = pod["spec"].get("nodeName")?;
            let claim = claims.iter().find(|claim| claim["status"]["nodeName"] == *node)?;
            let mut conditions = pod["status"]["conditions"].as_array()?.iter();
            let scheduled = conditions.find(|c| c["type"] == "PodScheduled")?;
            Some(Arrival {
                created: time(&pod["metadata"]["creationTimestamp"])?,
                claimed: time(&claim["metadata"]["creationTimestamp"])?,
                bound: time(&scheduled["lastTransitionTime"])?,
            })
        };
        let arrivals: Vec<_> = pods.iter().filter_map(arrival).collect();
        let sorted = |of: fn(&Arrival) -> DateTime<Utc>| {
            let mut times: Vec<_> = arrivals.iter().map(of).collect();
            times.sort();
            times.into_iter()
        };
        let times = sorted(|a| a.created).zip(sorted(|a| a.claimed)).zip(sorted(|a| a.bound));
        times.map(|((created, claimed), bound)| Arrival { created, claimed, bound }).collect()
    }

    /// The NodeClaims of a side that have no pod, and its pods that have no node.
    pub fn unmatched(&self, side: &str) -> (Vec<String>, usize) {
        let (claims, pods) = (self.0.list(Api::NODE_CLAIMS), self.0.pods_of(side));
        let nodes: Vec<_> = pods.iter().filter_map(|pod| pod["spec"].get("nodeName")).collect();
        let empty = claims.iter().filter(|claim| {
            claim["metadata"]["labels"]["karpenter.sh/nodepool"] == side
                && !nodes.contains(&&claim["status"]["nodeName"])
        });
        (empty.map(|claim| name(claim).into()).collect(), pods.len() - nodes.len())
    }
}
