//! Holds the scalers' floors, as a mutating admission webhook on the HPA controller's writes to `scale`.
//!
//! So nothing that Git holds is edited, and no floor outlives this process: the API server passes over a webhook
//! that does not answer. Every replica answers, from the scalers' status.

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use chrono::{DateTime, Utc};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};
use spotwright_k8s::cache::Cache;

use super::Directory;
use crate::state::SharedReferee;

/// A dry run that asks for this many replicas is answered with those that run, which shows that we were asked.
/// The chart's `floor.yaml` has the same number.
pub(super) const PROBE: u32 = i32::MAX.unsigned_abs();
/// A review holds two Scales and a user's groups.
const MAX_REVIEW_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    resource: Resource,
    namespace: String,
    name: String,
    object: Scale,
    old_object: Scale,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct Resource {
    resource: String,
}

#[derive(Deserialize)]
struct Scale {
    spec: ScaleSpec,
}

#[derive(Deserialize)]
struct ScaleSpec {
    /// A Scale leaves out zero.
    #[serde(default)]
    replicas: u32,
}

pub fn routes(cache: Directory, referee: SharedReferee) -> Router {
    Router::new()
        .route("/floor", post(answer))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state((cache, referee))
}

async fn answer(
    State((cache, referee)): State<(Directory, SharedReferee)>,
    Json(Review { request }): Json<Review>,
) -> Json<Value> {
    let (from, to) = (request.old_object.spec.replicas, request.object.spec.replicas);
    let replicas = if request.dry_run && to == PROBE {
        from
    } else if referee.rules().paused.is_some() {
        to
    } else {
        held(&request, &cache.borrow(), Utc::now()).unwrap_or(to)
    };
    let mut response = json!({"uid": request.uid, "allowed": true});
    if replicas != to {
        let patch = json!([{"op": "add", "path": "/spec/replicas", "value": replicas}]);
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(ByteString(patch.to_string().into_bytes()));
    }
    Json(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}

/// `None` for a workload with no floor. A status may be older than an edit of the scaler or of the HPA, which counts at once.
fn held(request: &Request, cache: &Cache, now: DateTime<Utc>) -> Option<u32> {
    let Request { namespace, name, resource, object, old_object, .. } = request;
    let scalers = cache.scalers.iter().filter(|scaler| {
        let target = &scaler.spec.scale_target_ref;
        (&scaler.namespace, &target.name, target.kind.plural())
            == (namespace, name, &*resource.resource)
            && !scaler.observes
    });
    let held = scalers.filter_map(|scaler| {
        let (_, hpa) = scaler.hpa(&cache.hpas)?;
        let from = old_object.spec.replicas.min(hpa.max_replicas);
        Some(scaler.status.floor.as_ref()?.read().admit(from, object.spec.replicas, now))
    });
    held.max()
}

#[cfg(test)]
mod tests {
    use spotwright_control::scaling::LiveHpa;

    use super::*;
    use crate::scaling::queries::tests::scaler;

    /// What is left of a step from 9 replicas to 2, under a floor of 6 on the Deployment `default/web`.
    fn left(path: &str, mode: &str, max_replicas: u32) -> Option<u32> {
        let web = scaler(|object| {
            object["spec"]["mode"] = json!(mode);
            object["status"] = json!({"floor": {"replicas": 6, "until": "1970-01-01T00:01:00Z"}});
        });
        let hpa =
            LiveHpa { workload: web.workload.to_string(), max_replicas, ..LiveHpa::default() };
        let cache = Cache {
            scalers: [("default/web", web)].into_iter().collect(),
            hpas: [("default/web", hpa)].into_iter().collect(),
            ..Cache::default()
        };
        let path: Vec<_> = path.split('/').collect();
        let request = json!({
            "uid": "1", "namespace": path[0], "resource": {"resource": path[1]}, "name": path[2],
            "oldObject": {"spec": {"replicas": 9}}, "object": {"spec": {"replicas": 2}},
        });
        held(&serde_json::from_value(request).unwrap(), &cache, DateTime::UNIX_EPOCH)
    }

    #[test]
    fn a_floor_holds_only_its_own_workload() {
        assert_eq!(left("default/deployments/web", "Scale", 20), Some(6));
        for other in ["shop/deployments/web", "default/statefulsets/web", "default/deployments/db"]
        {
            assert_eq!(left(other, "Scale", 20), None, "{other}");
        }
    }

    #[test]
    fn a_lowered_maximum_and_the_mode_observe_count_before_the_next_decision() {
        assert_eq!(left("default/deployments/web", "Scale", 4), Some(4));
        assert_eq!(left("default/deployments/web", "Observe", 20), None);
    }
}
