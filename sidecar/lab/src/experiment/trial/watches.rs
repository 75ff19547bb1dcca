//! Keeps a testbed's history in step with its cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use chrono::Utc;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{ApiResource, GroupVersionKind};
use kube::runtime::watcher::Config;
use serde::Deserialize;
use spotwright_k8s::informers::{Change, Informers, Kind};
use spotwright_k8s::objects;
use spotwright_k8s::quantity::{parse_bytes, parse_cpu};
use spotwright_server::failure::Failure;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::event_log::see_event;
use super::history::History;
use super::testbed::Testbed;

/// After this many failures of one watch, the samples would be of a cluster that we no longer see.
const MOST_FAILURES: u32 = 15;
/// The count of failures starts again after this long without one.
const FAILURE_WINDOW: Duration = Duration::from_mins(1);
const USAGE_POLL: Duration = Duration::from_secs(2);

/// Where watches put what they see, and why they gave up.
struct Sink {
    history: Arc<Mutex<History>>,
    fatal: mpsc::UnboundedSender<String>,
}

/// Ends only when the cluster can no longer be followed.
pub(super) async fn follow(testbed: &Testbed<'_>) -> Failure {
    let (fatal, mut causes) = mpsc::unbounded_channel();
    let (sink, name) = (Sink { history: testbed.history.clone(), fatal }, &testbed.name);
    let own = |more: &str| Config::default().fields(&format!("metadata.namespace={name}{more}"));
    let informers = Informers::default();
    sink.subscribe(&informers, own(""), whole::<Pod>, History::see_pod);
    sink.subscribe(&informers, own(""), whole, see_deployment);
    let claims = Config::default().labels(&testbed.claim_selector());
    let claim = |object: &_| objects::claim(object, Utc::now()).map(Some);
    sink.subscribe(&informers, claims, claim, History::see_claim);
    let beside_pods = own(",involvedObject.kind!=Pod,involvedObject.kind!=Deployment");
    sink.subscribe(&informers, beside_pods, whole::<Event>, see_event);
    // Events of the NodePool and the SpotPolicy go to `default`. One informer for both selections would take all Events.
    let cluster_scoped = Informers::default();
    let fields = format!("metadata.namespace=default,involvedObject.name={name}");
    sink.subscribe(&cluster_scoped, Config::default().fields(&fields), whole::<Event>, see_event);

    let client = &testbed.arm.cluster.client;
    let watching = async {
        tokio::join!(informers.run(client), cluster_scoped.run(client), poll_usage(testbed))
    };
    let cause = tokio::select! {
        Some(cause) = causes.recv() => cause,
        _ = watching => "the watch ended".into(),
    };
    Failure::Failed(format!("cannot follow the {} cluster: {cause}", testbed.arm.cluster.role))
}

fn whole<K: Clone>(object: &K) -> Result<Option<K>, Infallible> {
    Ok(Some(object.clone()))
}

impl Sink {
    /// Calls `see` with the name of each object that changes, and with `None` for one that has gone.
    fn subscribe<K: Kind, T: Send + 'static, E: Display>(
        &self,
        informers: &Informers,
        selection: Config,
        read: impl FnMut(&K) -> Result<Option<T>, E> + Send + 'static,
        see: fn(&mut History, &str, Option<T>, Instant),
    ) {
        let (history, fatal) = (self.history.clone(), self.fatal.clone());
        let (mut known, mut failures, mut last_failure) = (BTreeSet::new(), 0, Instant::now());
        informers.subscribe(selection, read, move |change| {
            let (mut history, now) =
                (history.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            let mut see =
                |key: &str, row| see(&mut history, key.rsplit('/').next().unwrap_or(key), row, now);
            match change {
                Change::List(rows) => {
                    let before = std::mem::replace(&mut known, rows.keys().cloned().collect());
                    before.difference(&known).for_each(|key| see(key, None));
                    rows.into_iter().for_each(|(key, row)| see(&key, Some(row)));
                }
                Change::Put(key, row) => {
                    see(&key, Some(row));
                    known.insert(key);
                }
                Change::Delete(key, _) => {
                    see(&key, None);
                    known.remove(&key);
                }
                // It would count as gone, and its cost with it.
                Change::Unreadable(problem) => _ = fatal.send(problem),
                Change::Failed(failure) => {
                    failures = if now - last_failure > FAILURE_WINDOW { 1 } else { failures + 1 };
                    last_failure = now;
                    if failures > MOST_FAILURES {
                        let _ = fatal.send(failure.to_string());
                    }
                }
            }
        });
    }
}

fn see_deployment(history: &mut History, _name: &str, object: Option<Deployment>, _now: Instant) {
    if let Some(replicas) = object.and_then(|object| object.spec?.replicas) {
        history.replicas = replicas.unsigned_abs();
    }
}

#[derive(Clone, Deserialize)]
struct PodMetrics {
    #[serde(default)]
    containers: Vec<ContainerMetrics>,
}

#[derive(Clone, Deserialize)]
struct ContainerMetrics {
    usage: BTreeMap<String, String>,
}

/// A cluster with no metrics API can still run a burst or a storm; its usage is then unknown.
async fn poll_usage(testbed: &Testbed<'_>) {
    let kind = GroupVersionKind::gvk("metrics.k8s.io", "v1beta1", "PodMetrics");
    let resource = ApiResource::from_gvk_with_plural(&kind, "pods");
    let metrics = testbed.arm.cluster.collection(resource, Some(&testbed.name));
    loop {
        let pods = metrics.list("").await.ok().flatten();
        testbed.history().usage = pods.and_then(|pods| usage(&pods));
        sleep(USAGE_POLL).await;
    }
}

fn usage(pods: &[PodMetrics]) -> Option<(f64, f64)> {
    let mut containers = pods.iter().flat_map(|pod| &pod.containers);
    containers.try_fold((0.0, 0.0), |(vcpus, gib), container| {
        let cpu = parse_cpu(container.usage.get("cpu")?).ok()?;
        let memory = parse_bytes(container.usage.get("memory")?).ok()?;
        Some((vcpus + cpu.vcpus(), gib + memory.gib()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_usage_as_metrics_server_writes_it() {
        let pod = r#"{"containers": [{"usage": {"cpu": "250000000n", "memory": "524288Ki"}}]}"#;
        let pod: PodMetrics = serde_json::from_str(pod).unwrap();
        assert_eq!(usage(&[pod.clone(), pod]), Some((0.5, 1.0)));
    }
}
