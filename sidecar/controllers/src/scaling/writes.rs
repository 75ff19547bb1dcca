//! Every change that a scaler makes. Errors are sentences for a condition or the log.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use spotwright_control::scaling::LiveScaler;
use spotwright_k8s::crds::predictive_scaler::{Kind, PredictiveScalerStatus, WatchedScaler};
use spotwright_k8s::writer::{WriteError, Writer};

use super::webhook::PROBE;

/// Fails if anyone has changed the replicas since they were `from`, such as to 0.
pub(super) async fn scale(
    writer: &Writer,
    scaler: &WatchedScaler,
    from: u32,
    to: u32,
) -> Result<(), String> {
    let (namespace, target) = (&scaler.namespace, &scaler.spec.scale_target_ref);
    let (plural, name) = (target.kind.plural(), &target.name);
    let steps = json!([
        {"op": "test", "path": "/spec/replicas", "value": from},
        {"op": "replace", "path": "/spec/replicas", "value": to},
    ]);
    let path = format!("/apis/apps/v1/namespaces/{namespace}/{plural}/{name}/scale");
    let patched = patch(writer, &path, steps).await;
    patched.map_err(|error| format!("cannot scale {}: {error}", scaler.workload))
}

/// Fails unless the API server asks our webhook about the target. It is a dry run.
pub(super) async fn probe(writer: &Writer, scaler: &WatchedScaler) -> Result<(), String> {
    let (namespace, target) = (&scaler.namespace, &scaler.spec.scale_target_ref);
    let (name, params) = (&target.name, PatchParams::default().dry_run());
    let patch = Patch::Merge(json!({"spec": {"replicas": PROBE}}));
    let request = async {
        match target.kind {
            Kind::Deployment => {
                writer.api::<Deployment>(namespace).patch_scale(name, &params, &patch).await
            }
            Kind::StatefulSet => {
                writer.api::<StatefulSet>(namespace).patch_scale(name, &params, &patch).await
            }
        }
    };
    let scale = writer.send(request).await.map_err(|error| error.to_string())?;
    match scale.spec.and_then(|spec| spec.replicas).map(i32::unsigned_abs) {
        Some(PROBE) => Err("the API server does not reach the webhook spotwright-floor; \
            let it reach the pods' port of --floor-webhook"
            .into()),
        _ => Ok(()),
    }
}

/// Fails if the scaler has been replaced by another of its name.
pub(super) async fn set_status(
    writer: &Writer,
    scaler: &LiveScaler,
    status: &PredictiveScalerStatus,
) -> Result<(), String> {
    let LiveScaler { namespace, name, uid, .. } = scaler;
    let steps = json!([
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let api = "/apis/spotwright.io/v1alpha1";
    let path = format!("{api}/namespaces/{namespace}/predictivescalers/{name}/status");
    let patched = patch(writer, &path, steps).await;
    patched.map_err(|error| format!("cannot write the status of {namespace}/{name}: {error}"))
}

async fn patch(writer: &Writer, path: &str, steps: Value) -> Result<(), String> {
    writer.json_patch(path, steps).await.map_err(|error| match error {
        // A failed test has no message of its own.
        WriteError::Refused { code: 422, message } if !message.contains("is invalid") => {
            "it was changed meanwhile".into()
        }
        error => error.to_string(),
    })
}
