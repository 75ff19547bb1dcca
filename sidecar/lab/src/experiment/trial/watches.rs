//! Keeps a site's ledger in step with its cluster.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::watcher::{Config, Event, watcher};
use serde_json::{Value, json};
use spotwright_k8s::quantity::{parse_bytes, parse_cpu};
use tokio::time::{Instant, sleep};

use super::ledger::Ledger;
use super::narrative;
use super::site::Site;
use crate::experiment::Error;
use crate::experiment::cluster::{
    DEPLOYMENTS, EVENTS, NODE_CLAIMS, Objects, POD_METRICS, PODS, items,
};

const RETRY: Duration = Duration::from_secs(1);
/// After this many, the samples would be of a cluster that we no longer see.
const MOST_FAILURES: u32 = 15;
/// Failures further apart than this are separate troubles.
const FORGIVEN_AFTER: Duration = Duration::from_mins(1);
const USAGE_POLL: Duration = Duration::from_secs(2);

type See = fn(&mut Ledger, &str, Option<&Value>, Instant);

/// Ends only when the cluster can no longer be followed.
pub(super) async fn follow(site: &Site<'_>) -> Error {
    let all = Config::default;
    let claims = all().labels(&site.claim_selector());
    let beside_pods = all().fields("involvedObject.kind!=Pod,involvedObject.kind!=Deployment");
    let on_policy = all().fields(&format!("involvedObject.name={}", site.name));
    tokio::select! {
        error = watch(site, site.own(PODS), all(), Ledger::see_pod) => error,
        error = watch(site, site.cluster.all(NODE_CLAIMS), claims, Ledger::see_claim) => error,
        error = watch(site, site.own(DEPLOYMENTS), all(), see_deployment) => error,
        error = watch(site, site.own(EVENTS), beside_pods, narrative::see_event) => error,
        // Events about objects that have no namespace.
        error = watch(site, site.cluster.within("default", EVENTS), on_policy, narrative::see_event) => error,
        error = poll_usage(site) => error,
    }
}

async fn watch(site: &Site<'_>, objects: Objects, config: Config, see: See) -> Error {
    let mut events = pin!(watcher(objects.api, config));
    let (mut present, mut unconfirmed) = (BTreeSet::new(), BTreeSet::new());
    let (mut failures, mut last_failure) = (0, Instant::now());
    let mut cause = "the watch ended".to_owned();
    while let Some(event) = events.next().await {
        let now = Instant::now();
        match event {
            Ok(Event::Init) => unconfirmed.append(&mut present),
            Ok(Event::Apply(object) | Event::InitApply(object)) => {
                let name = object.name_any();
                see(&mut site.ledger(), &name, Some(&json!(object)), now);
                unconfirmed.remove(&name);
                present.insert(name);
            }
            Ok(Event::Delete(object)) => {
                see(&mut site.ledger(), &object.name_any(), None, now);
                present.remove(&object.name_any());
            }
            Ok(Event::InitDone) => {
                for name in std::mem::take(&mut unconfirmed) {
                    see(&mut site.ledger(), &name, None, now);
                }
            }
            Err(error) => {
                failures = if now - last_failure > FORGIVEN_AFTER { 1 } else { failures + 1 };
                last_failure = now;
                if failures > MOST_FAILURES {
                    cause = error.to_string();
                    break;
                }
                sleep(RETRY).await;
            }
        }
    }
    Error::Failed(format!("cannot follow the {} cluster: {cause}", site.cluster.role))
}

fn see_deployment(ledger: &mut Ledger, _name: &str, object: Option<&Value>, _now: Instant) {
    if let Some(replicas) = object.and_then(|object| object["spec"]["replicas"].as_u64()) {
        ledger.replicas = replicas.try_into().unwrap_or(u32::MAX);
    }
}

/// A cluster with no metrics API can still run a burst or a storm; its usage is then unknown.
async fn poll_usage(site: &Site<'_>) -> Error {
    loop {
        let pods = site.own(POD_METRICS).list("").await.ok().flatten();
        site.ledger().usage = pods.and_then(|pods| usage(&pods));
        sleep(USAGE_POLL).await;
    }
}

fn usage(pods: &[Value]) -> Option<(f64, f64)> {
    let mut containers = pods.iter().flat_map(|pod| items(&pod["containers"]));
    containers.try_fold((0.0, 0.0), |(vcpus, gib), container| {
        let cpu = parse_cpu(container["usage"]["cpu"].as_str()?).ok()?;
        let memory = parse_bytes(container["usage"]["memory"].as_str()?).ok()?;
        Some((vcpus + cpu.vcpus(), gib + memory.gib()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_usage_as_metrics_server_writes_it() {
        let pod = json!({"containers": [{"usage": {"cpu": "250000000n", "memory": "524288Ki"}}]});
        assert_eq!(usage(&[pod.clone(), pod]), Some((0.5, 1.0)));
    }
}
