//! Every pod and NodeClaim that a trial has seen, ended ones included.
//!
//! Times are those at which news arrived here. So both clusters are on one clock, and it is finer
//! than the whole seconds of Kubernetes's timestamps.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use spotwright_optimizer::Labels;
use tokio::time::Instant;

use crate::experiment::cluster::{holds, items};
use crate::experiment::record::Agent;

/// The label on NodeClaims that Spotwright made.
const POLICY: &str = "spotwright.io/policy";

#[derive(Default)]
pub(super) struct Ledger {
    pub pods: BTreeMap<String, Pod>,
    pub claims: BTreeMap<String, Claim>,
    /// What the Deployment asks for.
    pub replicas: u32,
    /// vCPUs and GiB in use, if the metrics API answers.
    pub usage: Option<(f64, f64)>,
    pub notes: Vec<Note>,
    /// Names and counts of the Events that are among the notes.
    pub events: BTreeSet<(String, u64)>,
}

pub(super) struct Pod {
    pub created: Instant,
    pub bound: Option<(Instant, String)>,
    pub ended: Option<Instant>,
    pub ready: bool,
    pub restarts: u32,
}

pub(super) struct Claim {
    pub created: Instant,
    pub claimed_by: Agent,
    /// Known once it has launched.
    pub labels: Option<Labels>,
    pub node: Option<String>,
    pub ready: bool,
    pub deleted: Option<Instant>,
    pub gone: bool,
}

pub(super) struct Note {
    pub at: Instant,
    pub agent: Agent,
    pub text: String,
}

impl Ledger {
    pub fn note(&mut self, agent: Agent, text: String) {
        self.notes.push(Note { at: Instant::now(), agent, text });
    }

    /// `None` says that it has gone.
    pub fn see_pod(&mut self, name: &str, object: Option<&Value>, now: Instant) {
        let new = Pod { created: now, bound: None, ended: None, ready: false, restarts: 0 };
        let pod = self.pods.entry(name.into()).or_insert(new);
        let alive = object.is_some_and(|o| !is_deleted(o) && o["status"]["phase"] != "Failed");
        pod.ended = pod.ended.or((!alive).then_some(now));
        let Some(object) = object else { return };
        if let Some(node) = object["spec"]["nodeName"].as_str() {
            pod.bound.get_or_insert_with(|| (now, node.into()));
        }
        pod.ready = holds(object, "Ready");
        let containers = items(&object["status"]["containerStatuses"]);
        let restarts: u64 = containers.filter_map(|status| status["restartCount"].as_u64()).sum();
        pod.restarts = pod.restarts.max(restarts.try_into().unwrap_or(u32::MAX));
    }

    /// `None` says that it has gone.
    pub fn see_claim(&mut self, name: &str, object: Option<&Value>, now: Instant) {
        let claim = self.claims.entry(name.into()).or_insert(Claim {
            created: now,
            claimed_by: Agent::Karpenter,
            labels: None,
            node: None,
            ready: false,
            deleted: None,
            gone: false,
        });
        claim.deleted = claim.deleted.or(object.is_none_or(is_deleted).then_some(now));
        claim.gone = object.is_none();
        let Some(object) = object else { return };
        let labels = &object["metadata"]["labels"];
        if labels[POLICY].is_string() {
            claim.claimed_by = Agent::Provisioner;
        }
        if object["status"]["providerID"].is_string() {
            claim.labels = serde_json::from_value(labels.clone()).ok();
        }
        claim.node = object["status"]["nodeName"].as_str().map(Into::into);
        claim.ready = holds(object, "Initialized");
    }

    pub fn running(&self) -> impl Iterator<Item = (&String, &Pod)> {
        self.pods.iter().filter(|(_, pod)| pod.ready && pod.ended.is_none())
    }

    pub fn claim_under(&self, pod: &Pod) -> Option<&Claim> {
        let (_, node) = pod.bound.as_ref()?;
        self.claims.values().find(|claim| claim.node.as_ref() == Some(node))
    }
}

fn is_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
