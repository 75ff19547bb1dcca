//! Every change that a scaler makes. Errors are sentences for a condition or the log.

use serde_json::{Value, json};
use spotwright_k8s::crds::predictive_scaler::PredictiveScalerStatus;
use spotwright_k8s::writer::{WriteError, Writer};

use super::directory::LiveScaler;

pub(crate) struct Writes(pub Writer);

impl Writes {
    /// Fails if anyone has changed the replicas since they were `from`, such as to 0.
    pub async fn scale(&self, scaler: &LiveScaler, from: u32, to: u32) -> Result<(), String> {
        let (namespace, target) = (&scaler.namespace, &scaler.spec.scale_target_ref);
        let (plural, name) = (target.kind.plural(), &target.name);
        let steps = json!([
            {"op": "test", "path": "/spec/replicas", "value": from},
            {"op": "replace", "path": "/spec/replicas", "value": to},
        ]);
        let path = format!("/apis/apps/v1/namespaces/{namespace}/{plural}/{name}/scale");
        let patched = self.patch(&path, steps).await;
        patched.map_err(|error| format!("cannot scale {}: {error}", scaler.workload))
    }

    /// Fails if the scaler has been replaced by another of its name.
    pub async fn set_status(
        &self,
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
        let patched = self.patch(&path, steps).await;
        patched.map_err(|error| format!("cannot write the status of {namespace}/{name}: {error}"))
    }

    async fn patch(&self, path: &str, steps: Value) -> Result<(), String> {
        self.0.json_patch(path, steps).await.map_err(|error| match error {
            // A failed test has no message of its own.
            WriteError::Refused { code: 422, message } if !message.contains("is invalid") => {
                "it was changed meanwhile".into()
            }
            error => error.to_string(),
        })
    }
}
