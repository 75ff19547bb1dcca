//! Kubernetes Events, sent from a task of their own so that none delays an action.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::scaling::LiveScaler;
use spotwright_core::cluster::LivePod;
use spotwright_core::names::SPOTWRIGHT;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::crds::predictive_scaler::PredictiveScaler;
use crate::crds::spot_policy::SpotPolicy;
use crate::writer::within;

/// The API server refuses a longer note.
const LONGEST_NOTE: usize = 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Events that may wait to be sent: two from each of a thousand scalers.
const BACKLOG: usize = 2048;
const CONCURRENCY: usize = 4;

#[derive(Debug)]
pub struct Notice {
    about: ObjectReference,
    kind: EventType,
    reason: &'static str,
    note: String,
}

impl Notice {
    fn on<K: kube::Resource<DynamicType = ()>>(
        namespace: Option<&str>,
        name: &str,
        uid: &str,
        reason: &'static str,
        note: impl Into<String>,
    ) -> Self {
        let about = ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            namespace: namespace.map(String::from),
            name: Some(name.into()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        };
        Self { about, kind: EventType::Normal, reason, note: note.into() }
    }

    pub fn on_policy(policy: &LivePolicy, reason: &'static str, note: impl Into<String>) -> Self {
        Self::on::<SpotPolicy>(None, &policy.name, &policy.uid, reason, note)
    }

    pub fn on_pod(pod: &LivePod, reason: &'static str, note: impl Into<String>) -> Self {
        let namespace = Some(pod.shape.namespace.as_str());
        Self::on::<Pod>(namespace, &pod.name, &pod.uid, reason, note)
    }

    pub fn on_scaler(scaler: &LiveScaler, reason: &'static str, note: impl Into<String>) -> Self {
        let LiveScaler { namespace, name, uid, .. } = scaler;
        Self::on::<PredictiveScaler>(Some(namespace), name, uid, reason, note)
    }

    #[must_use]
    pub fn warning(self) -> Self {
        Self { kind: EventType::Warning, ..self }
    }
}

type OnError = Box<dyn FnOnce(String) + Send>;

/// The process's one publisher. Clones refer to the same queue.
#[derive(Clone)]
pub struct Events(mpsc::Sender<(Notice, OnError)>);

impl Events {
    pub(crate) fn start(client: Client, identity: String) -> Self {
        let (sender, backlog) = mpsc::channel::<(Notice, OnError)>(BACKLOG);
        let reporter = Reporter { controller: SPOTWRIGHT.into(), instance: Some(identity) };
        tokio::spawn(ReceiverStream::new(backlog).for_each_concurrent(
            CONCURRENCY,
            move |(notice, failed)| {
                // A recorder that is kept folds Events with one reason into the first, and loses each later note.
                let recorder = Recorder::new(client.clone(), reporter.clone());
                async move { send(&recorder, notice).await.unwrap_or_else(failed) }
            },
        ));
        Self(sender)
    }

    /// Returns at once. `failed` hears of it if the Event cannot be created.
    pub fn publish(&self, notice: Notice, failed: impl FnOnce(String) + Send + 'static) {
        if let Err(full) = self.0.try_send((notice, Box::new(failed))) {
            full.into_inner().1("too many Events are waiting; one is dropped".into());
        }
    }
}

async fn send(
    recorder: &Recorder,
    Notice { about, kind, reason, mut note }: Notice,
) -> Result<(), String> {
    tracing::info!(reason, namespace = about.namespace, object = about.name, "{note}");
    note.truncate(note.floor_char_boundary(LONGEST_NOTE));
    let event = Event {
        type_: kind,
        reason: reason.into(),
        note: Some(note),
        action: reason.into(),
        secondary: None,
    };
    let sent = within(REQUEST_TIMEOUT, recorder.publish(&event, &about)).await;
    sent.map_err(|error| format!("cannot create an Event: {error}"))
}
