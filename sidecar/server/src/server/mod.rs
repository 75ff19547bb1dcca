//! The gRPC and HTTP servers of `serve`.

mod admission;
mod decisions;
mod http;
mod keda;
mod lanes;
mod listeners;
mod market_file;
mod metrics;
mod service;
mod solver_pool;
mod stalls;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::registry::Registry;
use spotwright_proto::v1::DESCRIPTORS;
use spotwright_proto::v1::optimizer_server::{OptimizerServer, SERVICE_NAME};
use spotwright_proto::v1::referee_server::RefereeServer;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tonic_reflection::server::Builder as Reflection;

use self::admission::Admission;
use self::decisions::Decisions;
pub use self::decisions::decision;
use self::listeners::Listeners;
pub use self::listeners::{Args, address};
pub use self::market_file::follow_market_file;
use self::metrics::Metrics;
use self::service::Service;
pub use self::solver_pool::{Ask, Limits, SolverPool};
pub use self::stalls::{Connection, TimeoutListener, count_calls};
use crate::failure::{Failure, root_cause};
use crate::shared::Shared;
use crate::{dashboard, terminal};

/// Holds the manifests of several thousand Deployments.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
/// Holds a comparison of plans for millions of pods.
pub const MAX_REPLY_BYTES: usize = 256 << 20;
/// Frees the solves and watches of a client that vanished without closing its connection.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Spawns both servers on `shared.tasks`, and prints their addresses.
pub fn start(
    listeners: Listeners,
    shared: &Shared,
    mut registry: Registry,
    limits: Limits,
    has_cluster: bool,
    reporter: dashboard::Reporter,
) -> Result<(), Failure> {
    let Listeners { grpc, http, http_on_loopback, server, token } = listeners;
    let address =
        |listener: &tokio::net::TcpListener| listener.local_addr().map_err(Failure::failed);
    let addresses =
        format!("grpc listening on {}\nhttp listening on {}\n", address(&grpc)?, address(&http)?);

    let metrics = Metrics::new(&mut registry, shared);
    let admission = Admission::new(token.clone(), &mut registry);
    let solvers = Arc::new(SolverPool::new(shared.clone(), limits, &mut registry));
    let dashboard = dashboard::routes(solvers.clone(), token, has_cluster, reporter);
    let optimizer = OptimizerServer::new(Service::new(solvers, metrics))
        .max_decoding_message_size(MAX_REQUEST_BYTES)
        .max_encoding_message_size(MAX_REPLY_BYTES);
    let referee = RefereeServer::new(Decisions(shared.state.clone()));
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        let keda = shared.scalers.get().map(|_| spotwright_controllers::scaling::keda::DESCRIPTORS);
        let all = keda.into_iter().chain([DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET]);
        all.fold(Reflection::configure(), Reflection::register_encoded_file_descriptor_set)
    };
    let mut services = Routes::builder();
    if let Some(keda) = keda::service(shared, admission.clone()) {
        services.add_service(keda);
    }
    services
        .add_service(health)
        .add_service(reflection().build_v1().map_err(Failure::failed)?)
        .add_service(reflection().build_v1alpha().map_err(Failure::failed)?)
        .add_service(InterceptedService::new(referee, admission.clone()))
        .add_service(InterceptedService::new(optimizer, admission));

    let stopping = || shared.shutdown.clone().cancelled_owned();
    let services = count_calls(services.routes().into_axum_router());
    let router = server.http2_keepalive_interval(Some(KEEP_ALIVE)).add_routes(services.into());
    let incoming = TimeoutListener::new(grpc, &shared.shutdown).incoming();
    let serving = router.serve_with_incoming_shutdown(incoming, stopping());
    let state = shared.clone();
    supervise(shared, "gRPC", async move {
        let loaded = !state.markets.borrow().is_empty();
        report_health(&reporter, loaded).await;
        state.tasks.spawn(follow_health(reporter, state.clone()));
        serving.await.map_err(|error| root_cause(&error))
    });
    let routes = count_calls(http::routes(shared, registry).merge(dashboard));
    let local = address(http_on_loopback.as_ref().unwrap_or(&http))?;
    tracing::info!("the dashboard is at http://{local}/");
    for listener in [http].into_iter().chain(http_on_loopback) {
        let service = routes.clone().into_make_service_with_connect_info::<Connection>();
        let listener = TimeoutListener::new(listener, &shared.shutdown);
        let serving = axum::serve(listener, service).with_graceful_shutdown(stopping());
        supervise(shared, "HTTP", async { serving.await.map_err(|error| error.to_string()) });
    }
    terminal::print(&addresses)
}

/// A process with one server down is of no use, so the other stops too.
fn supervise(
    shared: &Shared,
    name: &'static str,
    server: impl Future<Output = Result<(), String>> + Send + 'static,
) {
    let stop_all = shared.shutdown.clone().drop_guard();
    shared.tasks.spawn(async move {
        if let Err(error) = server.await {
            tracing::error!(error, "the {name} server failed");
        }
        drop(stop_all);
    });
}

async fn follow_health(mut reporter: HealthReporter, shared: Shared) {
    let mut markets = shared.markets.subscribe();
    let loaded = async { markets.wait_for(|markets| !markets.is_empty()).await.is_ok() };
    if shared.shutdown.run_until_cancelled(loaded).await == Some(true) {
        report_health(&reporter, true).await;
    }
    shared.shutdown.cancelled().await;
    report_health(&reporter, false).await;
    // Ends health watches, which would otherwise keep their connections open.
    for service in ["", SERVICE_NAME] {
        reporter.clear_service_status(service).await;
    }
}

async fn report_health(reporter: &HealthReporter, serving: bool) {
    let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    for service in ["", SERVICE_NAME] {
        reporter.set_service_status(service, status).await;
    }
}
