//! Probes and metrics over plain HTTP. They need no token.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use crate::shared::Shared;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(shared: &Shared, registry: Registry) -> Router {
    let (shared, registry) = (shared.clone(), Arc::new(registry));
    let metrics = move || {
        let mut text = String::new();
        let reply = match encode(&mut text, &registry) {
            Ok(()) => Ok(([(CONTENT_TYPE, OPEN_METRICS)], text)),
            Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
        };
        std::future::ready(reply)
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(move || std::future::ready(readiness(&shared))))
        .route("/metrics", get(metrics))
}

fn readiness(shared: &Shared) -> (StatusCode, &'static str) {
    if shared.shutdown.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if shared.markets.borrow().is_empty() {
        (StatusCode::SERVICE_UNAVAILABLE, "no market yet\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}
