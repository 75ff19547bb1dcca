//! The report as one HTML file, and the same page served live.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, HOST};
use axum::http::uri::Authority;
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use spotwright_server::server::{Connection, TimeoutListener, count_calls};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::experiment::{Record, Report};

const PAGE: &str = include_str!("../../assets/report.html");
const STYLES: [&str; 2] =
    [include_str!("../../assets/tokens.css"), include_str!("../../assets/report.css")];
/// Each after those that it imports. In the page they are one module, so imports are left out.
const MODULES: [&str; 5] = [
    include_str!("../../assets/elements.js"),
    include_str!("../../assets/timelines.js"),
    include_str!("../../assets/verdicts.js"),
    include_str!("../../assets/story.js"),
    include_str!("../../assets/report.js"),
];

/// A page that needs no other file and no network.
pub fn html(report: &Report) -> String {
    page(report, false)
}

fn page(report: &Report, live: bool) -> String {
    // With no `<` in it, no name can close the element that holds the data.
    let data = json!({"live": live, "report": report}).to_string().replace('<', "\\u003c");
    let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    // The data goes in last, so that none of it is taken for a marker.
    PAGE.replacen("/* styles */", &STYLES.concat(), 1)
        .replacen("/* scripts */", &script, 1)
        .replacen("\"data goes here\"", &data, 1)
}

/// Serves the page and its JSON until it is dropped. It has no authentication: listen on loopback.
pub async fn serve(listener: TcpListener, record: watch::Receiver<Record>) -> std::io::Result<()> {
    type Latest = State<watch::Receiver<Record>>;
    fn report(State(record): Latest) -> Report {
        Report::new(record.borrow().clone())
    }
    let routes = Router::new()
        .route("/", get(async |latest: Latest| Html(page(&report(latest), true))))
        .route("/report.json", get(async |latest: Latest| Json(report(latest))))
        .layer(middleware::from_fn(only_local))
        .with_state(record);
    // As in `spotwright serve`, a connection whose client stalls is closed.
    let service = count_calls(routes).into_make_service_with_connect_info::<Connection>();
    axum::serve(TimeoutListener::new(listener, &CancellationToken::new()), service).await
}

/// Another site's page could otherwise read the report, by pointing its own name at this address.
async fn only_local(request: Request, next: Next) -> Response {
    let host =
        request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let local = host.is_some_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    });
    if !local {
        return (StatusCode::FORBIDDEN, "open this page as localhost\n").into_response();
    }
    ([(CACHE_CONTROL, "no-store")], next.run(request).await).into_response()
}
