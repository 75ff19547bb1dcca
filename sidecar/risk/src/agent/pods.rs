//! Watches pods for what the controller's survey lacks: failures, readiness and consent to actions.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use k8s_openapi::api::core::v1 as core;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, ResourceExt};
use spotwright_agents::referee::Action;
use spotwright_agents::risk::Thresholds;
use spotwright_board::Errors;
use spotwright_manifests::parse_bytes;
use spotwright_optimizer::Bytes;
use spotwright_tables::wording::quoted;

use super::api::items;

const DOMAIN: &str = "risk.spotwright.io/";
pub(super) const ACTIONS: &str = "risk.spotwright.io/actions";
/// Reasons of the condition `DisruptionTarget` that nobody chose. An eviction through the API is a drain, or ours.
const INVOLUNTARY: [&str; 4] =
    ["PreemptionByScheduler", "DeletionByTaintManager", "DeletionByPodGC", "TerminationByKubelet"];
/// A page of whole pods is the most memory that a list takes.
const PAGE_SIZE: u32 = 200;
const RETRY: Duration = Duration::from_secs(5);
/// Between two rounds.
const MOST_FAILURES: usize = 20_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct WatchedPod {
    pub node: Option<String>,
    pub running: bool,
    pub ready: bool,
    pub restarts: u32,
    /// The restarts of those containers that last ended in an error.
    pub crashes: u32,
    /// It has failed for good, or is about to.
    pub lost: bool,
    /// `None` unless each container has one.
    pub memory_limit: Option<Bytes>,
    /// Empty if the annotation is `mistyped`.
    pub allowed: Vec<Action>,
    pub mistyped: Option<String>,
}

pub(super) type Failure = (Arc<str>, DateTime<Utc>);

/// The pods by UID at one moment, and the failures since the last.
pub(super) struct Sight {
    pub at: DateTime<Utc>,
    pub pods: HashMap<Arc<str>, Arc<WatchedPod>>,
    pub failures: Vec<Failure>,
}

#[derive(Default)]
struct State {
    pods: HashMap<Arc<str>, Arc<WatchedPod>>,
    /// The pods of a list that is under way.
    listing: Vec<Arc<str>>,
    listed: bool,
    failures: Vec<Failure>,
}

#[derive(Default)]
pub(super) struct PodWatch(Mutex<State>);

impl PodWatch {
    /// `None` until the pods have been listed.
    pub fn look(&self) -> Option<Sight> {
        let mut state = self.state();
        let (at, pods) = (Utc::now(), state.listed.then(|| state.pods.clone())?);
        Some(Sight { at, pods, failures: std::mem::take(&mut state.failures) })
    }

    pub async fn follow(&self, client: &Client, errors: &Errors) {
        let watch = |resource: ApiResource, config: Config| {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            watcher::watcher(api, config.page_size(PAGE_SIZE))
        };
        let pods = watch(ApiResource::erase::<core::Pod>(&()), Config::default());
        let warnings = Config::default().fields("reason=SpotInterrupted");
        let warnings = watch(ApiResource::erase::<core::Event>(&()), warnings);
        let (pods, warnings) =
            (pods.map(|event| (true, event)), warnings.map(|event| (false, event)));
        let mut events = pin!(futures::stream::select(pods, warnings));
        while let Some(event) = events.next().await {
            match event {
                (true, Ok(event)) => self.state().see(event),
                (false, Ok(Event::Apply(warning))) => {
                    self.state().interrupt(warning.data["involvedObject"]["name"].as_str());
                }
                (false, Ok(_)) => {}
                // An expired watch is routine.
                (_, Err(watcher::Error::WatchError(status))) if status.code == 410 => {}
                (_, Err(error)) => {
                    errors.add("watch", error);
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn see(&mut self, event: Event<DynamicObject>) {
        let uid = |pod: &DynamicObject| Arc::<str>::from(pod.uid().unwrap_or_default());
        match event {
            Event::Init => self.listing.clear(),
            Event::InitApply(pod) => {
                self.listing.push(uid(&pod));
                self.put(uid(&pod), read(&pod));
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut self.listing).into_iter();
                self.pods = listed.filter_map(|uid| self.pods.remove_entry(&uid)).collect();
                self.listed = true;
            }
            Event::Apply(pod) => self.put(uid(&pod), read(&pod)),
            Event::Delete(pod) => {
                self.put(uid(&pod), read(&pod));
                self.pods.remove(&uid(&pod));
            }
        }
    }

    /// What a pod suffered before it was first seen is no news.
    fn put(&mut self, uid: Arc<str>, mut pod: WatchedPod) {
        if let Some(old) = self.pods.get(&uid) {
            let crashed = pod.restarts > old.restarts && pod.crashes > old.crashes;
            if !old.lost && (pod.lost || crashed) && self.failures.len() < MOST_FAILURES {
                self.failures.push((uid.clone(), Utc::now()));
            }
            pod.lost |= old.lost;
        }
        self.pods.insert(uid, Arc::new(pod));
    }

    fn interrupt(&mut self, node: Option<&str>) {
        let hit = self.pods.iter().filter(|(_, pod)| pod.running && pod.node.as_deref() == node);
        let lost = |pod: &WatchedPod| WatchedPod { lost: true, ..pod.clone() };
        for (uid, pod) in hit.map(|(uid, pod)| (uid.clone(), lost(pod))).collect::<Vec<_>>() {
            self.put(uid, pod);
        }
    }
}

fn read(pod: &DynamicObject) -> WatchedPod {
    let (spec, status) = (&pod.data["spec"], &pod.data["status"]);
    let holds = |kind: &str| {
        items(&status["conditions"]).find(|c| c["type"] == kind && c["status"] == "True")
    };
    let statuses = || items(&status["containerStatuses"]);
    let restarts = |only_crashes: bool| {
        let crashed = |c: &serde_json::Value| {
            c["lastState"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0)
        };
        let counts = statuses()
            .filter(|c| !only_crashes || crashed(c))
            .filter_map(|c| c["restartCount"].as_u64());
        counts.fold(0, |sum: u32, count| sum.saturating_add(count as u32))
    };
    let limit = items(&spec["containers"]).try_fold(0, |sum: u64, container| {
        let limit = parse_bytes(container["resources"]["limits"]["memory"].as_str()?).ok()?;
        Some(sum.saturating_add(limit.0))
    });
    // A pod that is deleted ends as Failed whenever its containers do not exit cleanly.
    let failed = status["phase"] == "Failed" && pod.metadata.deletion_timestamp.is_none();
    let disrupted =
        holds("DisruptionTarget").is_some_and(|c| INVOLUNTARY.iter().any(|r| c["reason"] == *r));
    let allowed = allowed(pod);
    WatchedPod {
        node: spec["nodeName"].as_str().map(String::from),
        running: status["phase"] == "Running",
        ready: holds("Ready").is_some(),
        restarts: restarts(false),
        crashes: restarts(true),
        lost: failed || disrupted,
        memory_limit: limit.map(Bytes),
        mistyped: allowed.as_ref().err().cloned(),
        allowed: allowed.unwrap_or_default(),
    }
}

fn allowed(pod: &DynamicObject) -> Result<Vec<Action>, String> {
    let annotations = pod.annotations();
    if let Some(key) = annotations.keys().find(|key| key.starts_with(DOMAIN) && *key != ACTIONS) {
        return Err(format!("there is no annotation {}; write {ACTIONS}", quoted(key)));
    }
    let words = annotations.get(ACTIONS).into_iter().flat_map(|list| list.split([',', ' ', '\n']));
    let action = |word: &str| {
        let known = Thresholds::ACTIONS.into_iter().find(|a| a.as_str().eq_ignore_ascii_case(word));
        known.ok_or_else(|| {
            format!("{ACTIONS} has {}; choose from replicate, migrate and throttle", quoted(word))
        })
    };
    words.filter(|word| !word.is_empty()).map(action).collect()
}

#[cfg(test)]
mod tests;
