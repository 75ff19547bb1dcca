//! Kubernetes Events, sent from a task of their own so that none delays a claim.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use spotwright_board::Errors;
use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;

use crate::names::SPOTWRIGHT;
use crate::objects::{LivePod, LivePolicy};

/// The API server refuses a longer note.
const LONGEST_NOTE: usize = 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Notice {
    about: ObjectReference,
    kind: EventType,
    reason: &'static str,
    note: String,
}

impl Notice {
    pub fn on_policy(policy: &LivePolicy, reason: &'static str, note: impl Into<String>) -> Self {
        let about = ObjectReference {
            api_version: Some("spotwright.io/v1alpha1".into()),
            kind: Some("SpotPolicy".into()),
            name: Some(policy.name.clone()),
            uid: Some(policy.uid.clone()),
            ..ObjectReference::default()
        };
        Self { about, kind: EventType::Normal, reason, note: note.into() }
    }

    pub fn on_pod(pod: &LivePod, reason: &'static str, note: impl Into<String>) -> Self {
        let about = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(pod.shape.namespace.clone()),
            name: Some(pod.name.clone()),
            uid: Some(pod.uid.to_string()),
            ..ObjectReference::default()
        };
        Self { about, kind: EventType::Normal, reason, note: note.into() }
    }

    pub fn warning(self) -> Self {
        Self { kind: EventType::Warning, ..self }
    }
}

/// Sends notices until the channel closes.
pub(crate) async fn publish(
    client: Client,
    identity: String,
    mut notices: Receiver<Notice>,
    errors: Errors,
) {
    let reporter = Reporter { controller: SPOTWRIGHT.into(), instance: Some(identity) };
    while let Some(Notice { about, kind, reason, mut note }) = notices.recv().await {
        tracing::info!(reason, object = about.name, "{note}");
        note.truncate(note.floor_char_boundary(LONGEST_NOTE));
        let event = Event {
            type_: kind,
            reason: reason.into(),
            note: Some(note),
            action: reason.into(),
            secondary: None,
        };
        // A recorder folds Events with one reason into the first, and would lose each later note.
        let recorder = Recorder::new(client.clone(), reporter.clone());
        match timeout(REQUEST_TIMEOUT, recorder.publish(&event, &about)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => errors.add("events", format!("cannot create an Event: {error}")),
            Err(_) => errors.add("events", "cannot create an Event: no answer"),
        }
    }
}
