//! The load model, and the two ways in which its load reaches pods.
//!
//! A trace's demand is shared evenly by the running pods, as behind a Service. A pod with a `share`
//! of it, on a node of some `speed`, uses `share / speed` vCPUs up to its limit, and does
//! `min(share, request × speed)` of work. In a burst or a storm each pod uses all that it requests.

use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use spotwright_core::{Catalog, Labels, label};
use spotwright_server::failure::Failure;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::history::History;
use super::manifests::USAGE;
use super::testbed::Testbed;
use crate::experiment::cluster::Cluster;
use crate::experiment::stimulus::Script;

/// A pod's CPU limit over its request. Were they equal, HPA could never see how far behind it is.
pub(super) const LIMIT_OVER_REQUEST: u64 = 2;
/// Where resource-consumer listens.
pub(super) const PORT: u16 = 8080;
/// A gauge for each pod.
pub(super) const REQUEST_RATE: &str = "spotwright_experiment_requests_per_second";
/// A gauge for each simulated pod.
pub(super) const USED_CPU: &str = "spotwright_experiment_cpu_cores";
/// A request takes a tenth of a second on a vCPU of the reference machine.
const REQUESTS_PER_VCPU_SECOND: f64 = 10.0;
/// The part of its request that a simulated pod is taken to hold.
const MEMORY_IN_USE: f64 = 0.6;
const SIMULATED_PERIOD: Duration = Duration::from_millis(500);
/// metrics-server's own resolution.
const REAL_PERIOD: Duration = Duration::from_secs(15);
const PODS_AT_ONCE: usize = 16;
/// Rounds in a row in which no pod took its load.
const MOST_FAILED_ROUNDS: u32 = 4;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Load {
    pub pod: String,
    pub millicores: u64,
    pub requests_per_second: f64,
    /// Unknown on a node that the market lacks.
    pub work: Option<f64>,
}

pub(super) fn loads(
    history: &History,
    script: &Script,
    catalog: &Catalog,
    at: Duration,
) -> Vec<Load> {
    let request = script.cpu.vcpus();
    let share =
        script.window.as_ref().map(|window| window.at(at) / history.running().count() as f64);
    let load = |(name, pod): (&String, _)| {
        // A pod can be seen to run a moment before its claim is seen to have a node.
        let speed =
            history.claim_under(pod).map_or(Some(1.0), |seen| speed(catalog, &seen.claim.labels));
        let vcpus = share.map_or(request, |share| share / speed.unwrap_or(1.0));
        Load {
            pod: name.clone(),
            millicores: ((vcpus * 1000.0).round() as u64).min(script.cpu.0 * LIMIT_OVER_REQUEST),
            requests_per_second: share.unwrap_or_default() * REQUESTS_PER_VCPU_SECOND,
            work: speed.map(|speed| vcpus.min(request) * speed),
        }
    };
    history.running().map(load).collect()
}

/// A node's CPU score over the reference machine's. As in a plan, a type with no score takes the lowest.
pub(super) fn speed(catalog: &Catalog, labels: &Labels) -> Option<f64> {
    let own = catalog.instance_type(labels.get(label::INSTANCE_TYPE)?)?.scores.cpu;
    let all = catalog.market.instance_types.iter().filter_map(|t| Some(t.scores.cpu?.value));
    let score = own.map(|score| score.value).or_else(|| all.reduce(f64::min))?;
    Some(score / catalog.market.reference.cpu?.value)
}

/// Ends only when the load cannot be delivered, since the run would then mean nothing.
pub(super) async fn deliver(testbed: &Testbed<'_>) -> Failure {
    let simulated = testbed.arm.simulated();
    let mut ticks = interval(if simulated { SIMULATED_PERIOD } else { REAL_PERIOD });
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut published, mut failed_rounds) = (Vec::new(), 0);
    loop {
        ticks.tick().await;
        let elapsed = testbed.start.get().map(|start| start.elapsed()).unwrap_or_default();
        let loads = loads(&testbed.history(), &testbed.script, &testbed.catalog, elapsed);
        if simulated && loads == published {
            continue;
        }
        let delivered = if simulated {
            publish(testbed, &loads).await
        } else {
            burn(&testbed.arm.cluster, &testbed.name, &loads).await
        };
        match delivered {
            Ok(()) => (published, failed_rounds) = (loads, 0),
            Err(error) if failed_rounds >= MOST_FAILED_ROUNDS => return error,
            Err(_) => failed_rounds += 1,
        }
    }
}

/// Simulated pods run nothing, so their figures go where a stand-in for metrics-server finds them.
async fn publish(testbed: &Testbed<'_>, loads: &[Load]) -> Result<(), Failure> {
    let bytes = (testbed.script.memory.0 as f64 * MEMORY_IN_USE) as u64;
    let pods = loads.iter().map(|Load { pod, millicores, requests_per_second, .. }| {
        json!({"name": pod, "millicores": millicores, "bytes": bytes, "requestsPerSecond": requests_per_second})
    });
    let text = json!(pods.collect::<Vec<_>>()).to_string();
    testbed.own::<ConfigMap>().patch(USAGE, json!({"data": {"pods": text}})).await
}

/// Has real pods burn their share until the next round. Pods come and go, so some may miss it.
async fn burn(cluster: &Cluster, namespace: &str, loads: &[Load]) -> Result<(), Failure> {
    let post = async |path: String| {
        let request = http::Request::post(path).body(Vec::new()).map_err(|e| e.to_string())?;
        let reply = timeout(REAL_PERIOD, cluster.client.request_text(request)).await;
        reply.map_err(|_| "no answer".to_owned())?.map_err(|error| error.to_string())
    };
    let paths = loads.iter().flat_map(|load| consumer_calls(namespace, load));
    let replies: Vec<_> =
        stream::iter(paths).map(&post).buffer_unordered(PODS_AT_ONCE).collect().await;
    match replies.first() {
        Some(Err(cause)) if replies.iter().all(Result::is_err) => Err(Failure::Failed(format!(
            "no pod of the {} cluster takes load through pods/proxy: {cause}",
            cluster.role
        ))),
        _ => Ok(()),
    }
}

/// The calls to one pod's resource-consumer. Each starts one thread, which can burn one vCPU at most.
fn consumer_calls(namespace: &str, load: &Load) -> Vec<String> {
    let pod = format!("/api/v1/namespaces/{namespace}/pods/{}:{PORT}/proxy", load.pod);
    let (seconds, rate) = (REAL_PERIOD.as_secs(), load.requests_per_second);
    let parts = (0..load.millicores).step_by(1000).map(|done| (load.millicores - done).min(1000));
    let burns =
        parts.map(|part| format!("{pod}/ConsumeCPU?millicores={part}&durationSec={seconds}"));
    let bump = format!("{pod}/BumpMetric?metric={REQUEST_RATE}&delta={rate}&durationSec={seconds}");
    burns.chain((rate > 0.0).then_some(bump)).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use axum::Router;
    use axum::routing::post;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn real_pods_get_calls_of_one_vcpu_at_most_and_only_all_refusing_is_an_error() {
        let (sender, received) = mpsc::channel();
        let take = move |uri: http::Uri| {
            sender.send(uri.to_string().rsplit('/').next().unwrap().to_owned()).unwrap();
            std::future::ready("")
        };
        let routes =
            Router::new().route("/api/v1/namespaces/n/pods/up:8080/proxy/{call}", post(take));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        let client = kube::Config::new(url.parse().unwrap()).try_into().unwrap();
        let cluster = Cluster { role: "baseline", client };
        let load = |pod: &str| Load {
            pod: pod.into(),
            millicores: 1500,
            requests_per_second: 2.5,
            work: None,
        };

        burn(&cluster, "n", &[load("gone"), load("up")]).await.unwrap();
        let mut calls: Vec<_> = received.try_iter().collect();
        calls.sort();
        assert_eq!(
            calls,
            [
                "BumpMetric?metric=spotwright_experiment_requests_per_second&delta=2.5&durationSec=15",
                "ConsumeCPU?millicores=1000&durationSec=15",
                "ConsumeCPU?millicores=500&durationSec=15",
            ]
        );
        let error = burn(&cluster, "n", &[load("gone")]).await.unwrap_err();
        assert!(error.to_string().contains("no pod of the baseline cluster"));
    }
}
