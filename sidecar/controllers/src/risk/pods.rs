//! Watches pods for what the controller's fleet view lacks: failures, readiness and consent to actions.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::Utc;
use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use kube::runtime::watcher::Config;
use spotwright_control::referee::Action;
use spotwright_control::risk::{Failure, Sight, Thresholds, WatchedPod};
use spotwright_files::wording::quoted;
use spotwright_k8s::informers::{Change, Informers};
use spotwright_k8s::objects::{INTERRUPTIONS, interruption, pod_condition};
use spotwright_k8s::quantity::parse_bytes;
use spotwright_optimizer::Bytes;

use crate::Errors;

const DOMAIN: &str = "risk.spotwright.io/";
pub(super) const ACTIONS: &str = "risk.spotwright.io/actions";
/// Reasons of the condition `DisruptionTarget` that nobody chose. An eviction through the API is a drain, or ours.
const INVOLUNTARY: [&str; 4] =
    ["PreemptionByScheduler", "DeletionByTaintManager", "DeletionByPodGC", "TerminationByKubelet"];
/// Between two rounds.
const MOST_FAILURES: usize = 20_000;

#[derive(Default)]
struct State {
    pods: HashMap<Arc<str>, Arc<WatchedPod>>,
    listed: bool,
    failures: Vec<Failure>,
}

#[derive(Clone, Default)]
pub(super) struct PodWatch(Arc<Mutex<State>>);

impl PodWatch {
    /// `None` until the pods have been listed.
    pub fn look(&self) -> Option<Sight> {
        let mut state = self.state();
        let (at, pods) = (Utc::now(), state.listed.then(|| state.pods.clone())?);
        Some(Sight { at, pods, failures: std::mem::take(&mut state.failures) })
    }

    pub fn subscribe(informers: &Informers, errors: &Errors) -> Self {
        let watch = Self::default();
        let (own, counted) = (watch.clone(), errors.clone());
        let with_uid =
            |pod: &v1::Pod| Ok::<_, Infallible>(pod.uid().map(|uid| (uid.into(), read(pod))));
        // Finished pods too, since a selector would hide how each one ended.
        informers.subscribe(Config::default(), with_uid, move |change| {
            counted.watch(&change);
            own.state().see(change);
        });
        let (own, counted) = (watch.clone(), errors.clone());
        let read = |event: &v1::Event| Ok::<_, Infallible>(interruption(event));
        informers.subscribe(Config::default().fields(INTERRUPTIONS), read, move |change| {
            counted.watch(&change);
            if let Change::Put(_, warning) = change {
                own.state().interrupt(Some(&warning.object));
            }
        });
        watch
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn see(&mut self, change: Change<(Arc<str>, WatchedPod)>) {
        match change {
            Change::List(pods) => {
                let listed: Vec<_> = pods.values().map(|(uid, _)| uid.clone()).collect();
                pods.into_values().for_each(|(uid, pod)| self.put(uid, pod));
                self.pods = listed.iter().filter_map(|uid| self.pods.remove_entry(uid)).collect();
                self.listed = true;
            }
            Change::Put(_, (uid, pod)) => self.put(uid, pod),
            Change::Delete(_, Some((uid, pod))) => {
                self.put(uid.clone(), pod);
                self.pods.remove(&uid);
            }
            _ => {}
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

fn read(pod: &v1::Pod) -> WatchedPod {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let holds = |kind| pod_condition(pod, kind).filter(|condition| condition.status == "True");
    let restarts = |only_crashes: bool| {
        let crashed = |container: &v1::ContainerStatus| {
            container
                .last_state
                .iter()
                .flat_map(|state| &state.terminated)
                .any(|end| end.exit_code != 0)
        };
        let statuses =
            pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        let counts = statuses
            .filter(|c| !only_crashes || crashed(c))
            .map(|c| c.restart_count.unsigned_abs());
        counts.fold(0, u32::saturating_add)
    };
    let limit =
        pod.spec.iter().flat_map(|spec| &spec.containers).try_fold(0, |sum: u64, container| {
            let limit = container.resources.as_ref()?.limits.as_ref()?.get("memory")?;
            Some(sum.saturating_add(parse_bytes(&limit.0).ok()?.0))
        });
    // A pod that is deleted ends as Failed whenever its containers do not exit cleanly.
    let failed = phase == Some("Failed") && pod.metadata.deletion_timestamp.is_none();
    let reason = holds("DisruptionTarget").and_then(|condition| condition.reason.as_deref());
    let allowed = allowed(pod);
    WatchedPod {
        node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
        running: phase == Some("Running"),
        ready: holds("Ready").is_some(),
        restarts: restarts(false),
        crashes: restarts(true),
        lost: failed || reason.is_some_and(|reason| INVOLUNTARY.contains(&reason)),
        memory_limit: limit.map(Bytes),
        mistyped: allowed.as_ref().err().cloned(),
        allowed: allowed.unwrap_or_default(),
    }
}

fn allowed(pod: &v1::Pod) -> Result<Vec<Action>, String> {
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
