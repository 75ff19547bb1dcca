//! Every change that a scaler makes. Errors are sentences for a condition or the log.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::directory::LiveScaler;
use crate::resource::PredictiveScalerStatus;

/// No longer than the Lease outlasts a leader's trust in it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// The API server refuses a longer note.
const LONGEST_NOTE: usize = 1024;

pub(crate) struct Writes {
    pub client: Client,
    pub leader: watch::Receiver<bool>,
}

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

    pub async fn tell(
        &self,
        scaler: &LiveScaler,
        type_: EventType,
        reason: &str,
        note: &str,
    ) -> Result<(), String> {
        let about = ObjectReference {
            api_version: Some("spotwright.io/v1alpha1".into()),
            kind: Some("PredictiveScaler".into()),
            namespace: Some(scaler.namespace.clone()),
            name: Some(scaler.name.clone()),
            uid: Some(scaler.uid.clone()),
            ..ObjectReference::default()
        };
        let note = note.get(..note.floor_char_boundary(LONGEST_NOTE)).map(String::from);
        let event =
            Event { type_, reason: reason.into(), note, action: reason.into(), secondary: None };
        // A recorder that is kept folds Events with one reason into the first, and loses each later note.
        let recorder = Recorder::new(self.client.clone(), "spotwright".into());
        let sent = self.send(recorder.publish(&event, &about)).await;
        sent.map_err(|error| format!("cannot create an Event: {error}"))
    }

    async fn patch(&self, path: &str, steps: Value) -> Result<(), String> {
        let request = http::Request::patch(format!("{path}?fieldManager=spotwright"))
            .header(http::header::CONTENT_TYPE, "application/json-patch+json")
            .body(steps.to_string().into_bytes());
        self.send(self.client.request_text(request.map_err(|error| error.to_string())?)).await
    }

    async fn send<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<(), String> {
        if !*self.leader.borrow() {
            return Err("this replica no longer leads".into());
        }
        match timeout(REQUEST_TIMEOUT, request).await {
            Ok(Ok(_)) => Ok(()),
            // A failed test has no message of its own.
            Ok(Err(kube::Error::Api(status)))
                if status.code == 422 && !status.message.contains("is invalid") =>
            {
                Err("it was changed meanwhile".into())
            }
            Ok(Err(kube::Error::Api(status))) => Err(status.message),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("no answer from the API server".into()),
        }
    }
}
