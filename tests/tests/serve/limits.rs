//! Queues, deadlines, cancellation and shutdown.

use std::time::Duration;

use futures::future::try_join_all;
use spotwright_proto::v1::{PlanRequest, PlanResponse};
use spotwright_tests::cluster::objects::deployment;
use spotwright_tests::cluster::{Process, wait_until};
use spotwright_tests::{Scratch, Server};
use tokio::task::JoinHandle;
use tonic::{Code, Request, Response, Status};

use crate::inputs::{endless, serve_offers, small};

fn wait_for_large(server: &Server, state: &str, calls: f64) {
    let metric = format!("spotwright_solves_{state}");
    wait_until(&format!("{calls} large solves {state}"), || {
        server.metric(&metric, "large") == calls
    });
}

async fn call_endless(server: &Server) -> JoinHandle<Result<Response<PlanResponse>, Status>> {
    let mut client = server.client().await;
    tokio::spawn(async move { client.plan(endless()).await })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_queue_refuses_large_plans_and_still_serves_small_ones() {
    let server = Server::start(&["--solvers=1", "--queue=1", "--max-timeout=10m"]);
    let running = call_endless(&server).await;
    wait_for_large(&server, "running", 1.0);
    let waiting = call_endless(&server).await;
    wait_for_large(&server, "queued", 1.0);

    let mut client = server.client().await;
    assert_eq!(client.plan(endless()).await.unwrap_err().code(), Code::ResourceExhausted);
    assert_eq!(client.plan(small()).await.unwrap().into_inner().demand.unwrap().pods, 4);

    let mut hurried = Request::new(endless());
    hurried.set_timeout(Duration::from_millis(500));
    waiting.abort();
    wait_for_large(&server, "queued", 0.0);
    // tonic's client has a timer of its own, which reports CANCELLED if it fires first.
    let late = client.plan(hurried).await.unwrap_err();
    assert!(matches!(late.code(), Code::DeadlineExceeded | Code::Cancelled), "{late:?}");
    wait_for_large(&server, "queued", 0.0);

    running.abort();
    wait_for_large(&server, "running", 0.0);
    assert!(server.metric("spotwright_grpc_requests_total", "Cancelled") >= 2.0);
}

/// Each of these would search for longer than a test waits.
#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_call_frees_its_solver_when_it_is_cancelled() {
    let server = Server::start(&["--max-timeout=10m"]);
    for method in ["Plan", "Compare", "WatchPlan"] {
        let mut client = server.client().await;
        let request = PlanRequest { why_not: vec!["m5.large".into(); 20], ..endless() };
        let call = tokio::spawn(async move {
            match method {
                "Plan" => client.plan(request).await.map(drop),
                "Compare" => client.compare(request).await.map(drop),
                _ => client.watch_plan(request).await.map(drop),
            }
        });
        wait_for_large(&server, "running", 1.0);
        call.abort();
        wait_for_large(&server, "running", 0.0);
        let label = format!(r#"method="{method}",code="Cancelled""#);
        wait_until(&label, || server.metric("spotwright_grpc_requests_total", &label) == 1.0);
    }
}

#[test]
fn a_client_that_is_killed_frees_its_solver() {
    let server = Server::start(&["--max-timeout=10m"]);
    let manifests = endless().workloads.into_iter().enumerate().map(|(at, pods)| {
        let (cpu, memory) = (format!("{}m", pods.cpu_millis), pods.memory_bytes.to_string());
        format!("---\n{}\n", deployment(&format!("app-{at}"), 30, &cpu, &memory))
    });
    let files = Scratch::with(&[("apps.yaml", &manifests.collect::<String>())]);
    let words = format!("plan apps.yaml --explain --timeout=10m --server={}", server.address());
    let mut client = Process::spawn(&mut files.spotwright(&words), &files.folder().join("log"));
    wait_for_large(&server, "running", 1.0);
    client.kill();
    wait_for_large(&server, "running", 0.0);
    wait_until("its count", || server.metric("spotwright_grpc_requests_total", "Cancelled") == 1.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_caps_a_long_timeout() {
    let server = Server::start(&["--max-timeout=100ms"]);
    let plan = call_endless(&server).await.await.unwrap().unwrap().into_inner();
    assert!(plan.search.unwrap().timed_out && plan.unplaced.is_empty());
    assert!(plan.warnings.iter().any(|warning| warning.contains("at most 100ms")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deadline_brings_the_best_plan_so_far() {
    let server = Server::start(&["--max-timeout=10m"]);
    let mut request = Request::new(endless());
    request.set_timeout(Duration::from_secs(30));
    let plan = server.client().await.plan(request).await.unwrap().into_inner();
    assert!(plan.unplaced.is_empty() && plan.hourly_cost_usd > 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_answers_the_calls_under_way_and_ends_watches() {
    let mut server = Server::start(&["--max-timeout=10m"]);
    let mut watch = server.client().await.watch_plan(small()).await.unwrap().into_inner();
    watch.message().await.unwrap();
    let running = call_endless(&server).await;
    wait_for_large(&server, "running", 1.0);

    assert!(server.process.terminate().success());
    assert!(running.await.unwrap().unwrap().into_inner().hourly_cost_usd > 0.0);
    assert_eq!(watch.message().await.unwrap_err().code(), Code::Unavailable);
    assert!(!server.has_logged("gave up"));
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_clients_each_get_their_own_answer() {
    let (_files, server) = serve_offers();
    let ask = async |pods: u32| {
        let mut request = small();
        request.manifests =
            request.manifests.replace("\"replicas\":4", &format!("\"replicas\":{pods}"));
        let plan = server.client().await.plan(request).await?.into_inner();
        Ok::<_, Status>(plan.totals.unwrap().nodes)
    };
    let nodes = try_join_all((1..=64).map(ask)).await.unwrap();
    assert_eq!(nodes, (1..=64).collect::<Vec<_>>());
}
