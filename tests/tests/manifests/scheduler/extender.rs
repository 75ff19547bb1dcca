//! A scheduler extender that passes only the node which a pod's annotation names.

use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use spotwright_tests::{Background, Json as _};

pub const PLANNED_NODE: &str = "example.com/planned-node";

/// Also returns the scheduler's configuration.
pub fn start() -> (Background, Value) {
    let server = Background::serve(Router::new().route("/filter", post(filter)));
    let config = json!({
        "percentageOfNodesToScore": 100,
        // A pod must fit beside the others, not in their place.
        "profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}}}],
        "extenders": [{"urlPrefix": server.url(), "filterVerb": "filter", "nodeCacheCapable": true, "httpTimeout": "60s"}],
    });
    (server, config)
}

async fn filter(Json(call): Json<Value>) -> Json<Value> {
    let planned = &call["Pod"]["metadata"]["annotations"][PLANNED_NODE];
    let passed: Vec<_> = call["NodeNames"].items().iter().filter(|name| *name == planned).collect();
    Json(json!({"NodeNames": passed}))
}
