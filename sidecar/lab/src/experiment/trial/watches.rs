//! Keeps a testbed's history in step with its cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::pin::pin;
use std::time::Duration;

use chrono::Utc;
use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{ApiResource, GroupVersionKind};
use kube::runtime::watcher::{self, Config, watcher};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use spotwright_k8s::informers::Kind;
use spotwright_k8s::objects;
use spotwright_k8s::quantity::{parse_bytes, parse_cpu};
use spotwright_server::failure::Failure;
use tokio::time::{Instant, sleep};

use super::event_log::see_event;
use super::history::History;
use super::testbed::Testbed;

/// After this many failures of one watch, the samples would be of a cluster that we no longer see.
const MOST_FAILURES: u32 = 15;
/// The count of failures starts again after this long without one.
const FAILURE_WINDOW: Duration = Duration::from_mins(1);
const RETRY: Duration = Duration::from_secs(1);
const USAGE_POLL: Duration = Duration::from_secs(2);

/// Ends only when the cluster can no longer be followed.
pub(super) async fn follow(testbed: &Testbed<'_>) -> Failure {
    let (name, client) = (&testbed.name, || testbed.arm.cluster.client.clone());
    let (pods, deployments) =
        (Api::<Pod>::namespaced(client(), name), Api::namespaced(client(), name));
    let events = |namespace| Api::<Event>::namespaced(client(), namespace);
    let claims = Config::default().labels(&testbed.claim_selector());
    let claim = |object| objects::claim(&object, Utc::now());
    let beside_pods =
        Config::default().fields("involvedObject.kind!=Pod,involvedObject.kind!=Deployment");
    // Events of the NodePool and the SpotPolicy go to `default`.
    let named = Config::default().fields(&format!("involvedObject.name={name}"));
    let cause = tokio::select! {
        cause = watch(testbed, pods, Config::default(), Ok, History::see_pod) => cause,
        cause = watch(testbed, deployments, Config::default(), Ok, see_deployment) => cause,
        cause = watch(testbed, Api::all(client()), claims, claim, History::see_claim) => cause,
        cause = watch(testbed, events(name), beside_pods, Ok, see_event) => cause,
        cause = watch(testbed, events("default"), named, Ok, see_event) => cause,
        () = poll_usage(testbed) => "the watch ended".into(),
    };
    Failure::Failed(format!("cannot follow the {} cluster: {cause}", testbed.arm.cluster.role))
}

/// Calls `see` with the name of each object that changes, and with `None` for one that has gone. Returns why it gave up.
async fn watch<K: Kind, T>(
    testbed: &Testbed<'_>,
    api: Api<K>,
    selection: Config,
    read: impl Fn(K) -> Result<T, spotwright_k8s::Error>,
    see: fn(&mut History, &str, Option<T>, Instant),
) -> String {
    let see = |name: &str, row| see(&mut testbed.history(), name, row, Instant::now());
    let mut events = pin!(watcher(api, selection));
    // While a list comes in, `unlisted` has those that it has yet to show.
    let (mut known, mut unlisted) = (BTreeSet::new(), BTreeSet::<String>::new());
    let (mut failures, mut last_failure) = (0, Instant::now());
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Init) => unlisted.append(&mut known),
            Ok(watcher::Event::InitDone) => take(&mut unlisted).iter().for_each(|n| see(n, None)),
            Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                let name = object.name_any();
                match read(object) {
                    Ok(row) => see(&name, Some(row)),
                    // It would count as gone, and its cost with it.
                    Err(error) => return format!("cannot read {} {name}: {error}", K::kind(&())),
                }
                unlisted.remove(&name);
                known.insert(name);
            }
            Ok(watcher::Event::Delete(object)) => {
                see(&object.name_any(), None);
                known.remove(&object.name_any());
            }
            Err(error) => {
                failures = if last_failure.elapsed() > FAILURE_WINDOW { 1 } else { failures + 1 };
                last_failure = Instant::now();
                if failures > MOST_FAILURES {
                    return format!("cannot watch {}: {error}", K::plural(&()));
                }
                sleep(RETRY).await;
            }
        }
    }
    "the watch ended".into()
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
