//! The dashboard: embedded pages, and the JSON that they read. None of it changes a cluster.
//!
//! The pages hold no data and are open to anyone who reaches the port. Everything under `/api` is
//! behind [`access`], and is internal: it may change in any release.

mod access;
mod agents;
mod assets;
mod audits;
mod cluster;
mod download;
mod fleet;
mod forecasts;
mod kept;
mod plans;
mod prices;
mod savings;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tonic::{Code, Status};

pub use self::download::{Report, ReportFormat, Reporter};
use self::kept::Answers;
use self::prices::PricesCache;
use self::savings::Savings;
use crate::failure::Failure;
use crate::server::{MAX_REQUEST_BYTES, SolverPool};
use crate::shared::Shared;
use crate::token::Token;

/// Trusted Types with no policy make the browser refuse to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(Clone)]
struct Dashboard {
    shared: Shared,
    solvers: Arc<SolverPool>,
    /// `None` without a cluster.
    savings: Option<Savings>,
    answers: Answers,
    prices: PricesCache,
    reporter: Reporter,
}

/// With a cluster, this also starts to sample the savings. Serve it with each request's [`Connection`](crate::server::Connection).
pub fn routes(
    solvers: Arc<SolverPool>,
    token: Option<Token>,
    has_cluster: bool,
    reporter: Reporter,
) -> Router {
    let shared = solvers.shared.clone();
    let savings = has_cluster.then(|| Savings::follow(&shared));
    let (answers, prices) = Default::default();
    Router::new()
        .route("/api/status", get(status::status))
        .route("/api/market", get(status::market))
        .route("/api/cluster", get(cluster::cluster))
        .route("/api/waves", get(cluster::waves))
        .route("/api/audit", get(audits::example).post(audits::audit))
        .route("/api/plan", get(plans::posted))
        .route("/api/review", post(plans::review))
        .route("/api/kept", get(kept::view))
        .route("/api/download", get(download::download))
        .route("/api/what-if", post(plans::what_if))
        .route("/api/savings", get(savings::report))
        .route("/api/forecasts", get(forecasts::forecasts))
        .route("/api/agents", get(agents::agents))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .route_layer(from_fn_with_state(token, access::guard))
        .with_state(Dashboard { shared, solvers, savings, answers, prices, reporter })
        .merge(assets::routes())
        .route_layer(map_response(harden))
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// An error, in plain text that the page shows as it is.
#[derive(Debug)]
struct Problem(StatusCode, String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl From<Status> for Problem {
    fn from(status: Status) -> Self {
        let code = match status.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(code, status.message().into())
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Status::from(failure).into()
    }
}
