//! What many tests do in a cluster, or wait for.

use serde_json::{Value, json};

use super::objects::{has_condition, is_bound, name};
use super::{Api, PATIENCE, wait_for, wait_until};

/// The ConfigMap of the referee's rules.
const REFEREE: &str = "spotwright-referee";

impl Api {
    /// Waits until an object's condition `kind` has this `reason`, and returns its message.
    #[track_caller]
    pub fn await_condition(
        &self,
        collection: &str,
        name: &str,
        kind: &str,
        reason: &str,
    ) -> String {
        wait_for(&format!("{kind} of {name} to be {reason}"), PATIENCE, || {
            let object = self.get(collection, name);
            let mut all = object["status"]["conditions"].as_array()?.iter();
            let found = all.find(|c| c["type"] == kind && c["reason"] == reason)?;
            found["message"].as_str().map(String::from)
        })
    }

    /// Whether an object's condition `kind` is true.
    pub fn holds(&self, collection: &str, name: &str, kind: &str) -> bool {
        has_condition(&self.get(collection, name), kind, "True")
    }

    /// Whether that of every object is.
    pub fn all_hold(&self, collection: &str, kind: &str) -> bool {
        self.list(collection).iter().all(|object| has_condition(object, kind, "True"))
    }

    /// Waits until every SpotPolicy may claim nodes.
    #[track_caller]
    pub fn await_provisioning(&self) {
        wait_until("the policies to provision", || {
            self.all_hold(Self::SPOT_POLICIES, "Provisioning")
        });
    }

    pub fn count(&self, collection: &str, counts: impl Fn(&Value) -> bool) -> usize {
        self.list(collection).iter().filter(|object| counts(object)).count()
    }

    /// The number of pods that have a node.
    pub fn bound_pods(&self) -> usize {
        self.count(Self::PODS, is_bound)
    }

    /// The pods with the label `app: NAME`.
    pub fn pods_of(&self, app: &str) -> Vec<Value> {
        let all = self.list(Self::PODS).into_iter();
        all.filter(|pod| pod["metadata"]["labels"]["app"] == app).collect()
    }

    pub fn events(&self, reason: &str) -> impl Iterator<Item = Value> {
        self.list(Self::EVENTS).into_iter().filter(move |event| event["reason"] == reason)
    }

    pub fn scale(&self, deployment: &str, replicas: u32) {
        self.patch(Self::DEPLOYMENTS, deployment, json!({"spec": {"replicas": replicas}}));
    }

    /// Merges `status` into an object's, as its controller would.
    pub fn set_status(&self, collection: &str, name: &str, status: Value) {
        self.patch(&format!("{collection}/{name}"), "status", json!({"status": status}));
    }

    /// Marks the NodePool `default` ready, where Karpenter does not run.
    pub fn set_node_pool_ready(&self) {
        let ready = json!({"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        self.set_status(Self::NODE_POOLS, "default", json!({"conditions": [ready]}));
    }

    pub fn create_referee_rules(&self, data: Value) {
        self.create(Self::CONFIG_MAPS, json!({"metadata": {"name": REFEREE}, "data": data}));
    }

    /// Sets the switch in rules that exist.
    pub fn set_paused(&self, paused: bool) {
        self.patch(Self::CONFIG_MAPS, REFEREE, json!({"data": {"paused": paused.to_string()}}));
    }

    /// So that nodes and NodeClaims can be deleted with Karpenter stopped.
    pub fn remove_finalizers(&self, collection: &str) {
        for object in self.list(collection) {
            self.patch(collection, name(&object), json!({"metadata": {"finalizers": null}}));
        }
    }
}
