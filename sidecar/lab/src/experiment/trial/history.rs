//! Every pod and NodeClaim that a trial has seen, ended ones included.
//!
//! Times are those at which a watch delivered the change. So both clusters are on one clock, and it is
//! finer than the whole seconds of Kubernetes's timestamps.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use spotwright_core::cluster::Claim;
use spotwright_k8s::objects::pod_condition;
use tokio::time::Instant;

use crate::experiment::record::Agent;

#[derive(Default)]
pub(super) struct History {
    pub pods: BTreeMap<String, PodHistory>,
    pub claims: BTreeMap<String, ClaimHistory>,
    /// What the Deployment asks for.
    pub replicas: u32,
    /// vCPUs and GiB in use, if the metrics API answers.
    pub usage: Option<(f64, f64)>,
    pub notes: Vec<Note>,
    /// Names and counts of the Events that are among the notes.
    pub events: BTreeSet<(String, i32)>,
}

pub(super) struct PodHistory {
    pub created: Instant,
    /// When it was bound, and to which node.
    pub bound: Option<(Instant, String)>,
    pub ended: Option<Instant>,
    pub ready: bool,
    pub restarts: u32,
}

pub(super) struct ClaimHistory {
    pub created: Instant,
    /// Its latest form.
    pub claim: Claim,
    /// When its deletion began. The instance is paid for until it is `gone`.
    pub deleted: Option<Instant>,
    pub gone: bool,
}

/// A line for the event log.
pub(super) struct Note {
    pub at: Instant,
    pub agent: Agent,
    pub text: String,
}

impl History {
    pub fn note(&mut self, agent: Agent, text: String) {
        self.notes.push(Note { at: Instant::now(), agent, text });
    }

    /// `None` says that it has gone.
    pub fn see_pod(&mut self, name: &str, object: Option<Pod>, now: Instant) {
        let new = PodHistory { created: now, bound: None, ended: None, ready: false, restarts: 0 };
        let pod = self.pods.entry(name.into()).or_insert(new);
        let Some(object) = object else {
            pod.ended.get_or_insert(now);
            return;
        };
        pod.ready = pod_condition(&object, "Ready").is_some_and(|ready| ready.status == "True");
        let status = object.status.unwrap_or_default();
        if object.metadata.deletion_timestamp.is_some() || status.phase.as_deref() == Some("Failed")
        {
            pod.ended.get_or_insert(now);
        }
        if let Some(node) = object.spec.and_then(|spec| spec.node_name) {
            pod.bound.get_or_insert((now, node));
        }
        let restarts =
            status.container_statuses.iter().flatten().map(|c| c.restart_count.unsigned_abs());
        pod.restarts = pod.restarts.max(restarts.fold(0, u32::saturating_add));
    }

    /// `None` says that it has gone.
    pub fn see_claim(&mut self, name: &str, claim: Option<Claim>, now: Instant) {
        let (old, gone) = (self.claims.remove(name), claim.is_none());
        let created = old.as_ref().map_or(now, |old| old.created);
        let is_deleted = claim.as_ref().is_none_or(|claim| claim.deleted.is_some());
        let deleted = old.as_ref().and_then(|old| old.deleted).or(is_deleted.then_some(now));
        if let Some(claim) = claim.or(old.map(|old| old.claim)) {
            self.claims.insert(name.into(), ClaimHistory { created, claim, deleted, gone });
        }
    }

    pub fn running(&self) -> impl Iterator<Item = (&String, &PodHistory)> {
        self.pods.iter().filter(|(_, pod)| pod.ready && pod.ended.is_none())
    }

    /// The claims that have or had an instance.
    pub fn launched(&self) -> impl Iterator<Item = &ClaimHistory> {
        self.claims.values().filter(|seen| seen.claim.provider_id.is_some())
    }

    pub fn claim_under(&self, pod: &PodHistory) -> Option<&ClaimHistory> {
        let (_, node) = pod.bound.as_ref()?;
        self.launched().find(|seen| seen.claim.node.as_ref() == Some(node))
    }
}

impl ClaimHistory {
    pub fn is_ready(&self) -> bool {
        self.claim.initialized.is_some() && self.deleted.is_none()
    }
}
