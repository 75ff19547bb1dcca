//! The files of `assets/`, embedded.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/assets/", $name), include_str!(concat!("../../assets/", $name)))),*]
    };
}

const INDEX: &str = include_str!("../../assets/index.html");
const FILES: &[(&str, &str)] = files![
    "address.js",
    "api.js",
    "charts/frame.js",
    "charts/scatter.js",
    "charts/timeline.js",
    "dashboard.css",
    "dom.js",
    "editor.js",
    "example.yaml",
    "fleet/audit-view.js",
    "fleet/dump-form.js",
    "fleet/live-view.js",
    "fleet/map.js",
    "fleet/shares.js",
    "fleet/source.js",
    "format.js",
    "history.js",
    "icon.svg",
    "main.js",
    "pages/agents.js",
    "pages/forecasts.js",
    "pages/market.js",
    "pages/nodes.js",
    "pages/overview.js",
    "pages/plan.js",
    "pages/savings.js",
    "pages/sign-in.js",
    "pages/what-if.js",
    "parts.js",
    "plan/change.js",
    "plan/form.js",
    "plan/reasons.js",
    "plan/source.js",
    "plan/view.js",
    "prices.js",
    "share.js",
    "table.js",
    "tokens.css",
    "waves.js",
    "wording.js",
];

pub fn routes() -> Router {
    let add = |router: Router, &(path, text): &(&'static str, &'static str)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, media_type(path))], text) }))
    };
    FILES.iter().chain(&[("/", INDEX)]).fold(Router::new(), add)
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit_once('.') {
        None => "text/html; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        Some(_) => "text/plain; charset=utf-8",
    }
}
