//! The three actions. Each is prepared from fresh reads, applied and undone.
//!
//! Undoing restores a value only if it is still the one that we set, so a user's own edit stands.

mod migrate;
mod replicate;
mod throttle;

use kube::api::PatchParams;
use serde_json::{Value, json};
use spotwright_control::referee::Action;
use spotwright_control::risk::action_log::{Change, Entry, PodRef};
use spotwright_k8s::writer::{WriteError, Writer};

type Result<T> = std::result::Result<T, WriteError>;

/// Whether a change is only tried, to learn if the API server would accept it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Run {
    Dry,
    Real,
}

impl Run {
    fn params(self) -> PatchParams {
        PatchParams { dry_run: self == Self::Dry, ..PatchParams::default() }
    }
}

/// A patch of `spec` that fails if the object has changed since `version`.
fn spec_patch(version: Option<String>, spec: Value) -> Value {
    json!({"metadata": {"resourceVersion": version}, "spec": spec})
}

pub(super) async fn prepare(writer: &Writer, pod: &PodRef, action: Action) -> Result<Change> {
    Ok(match action {
        Action::Replicate => Change::Replicate(replicate::prepare(writer, pod).await?),
        Action::Migrate => migrate::prepare(writer, pod).await.map(|()| Change::Migrate)?,
        _ => Change::Throttle { limits: throttle::prepare(writer, pod).await? },
    })
}

/// Returns what was done.
pub(super) async fn apply(
    writer: &Writer,
    pod: &PodRef,
    change: &Change,
    run: Run,
) -> Result<String> {
    match change {
        Change::Replicate(change) => replicate::apply(writer, &pod.namespace, change, run).await,
        Change::Migrate => migrate::apply(writer, pod, run).await,
        Change::Throttle { limits } => throttle::apply(writer, pod, limits, run).await,
    }
}

/// `log` has all actions in force, since migrations from one node share its taint.
pub(super) async fn undo(writer: &Writer, entry: &Entry, log: &[Entry]) -> Result<String> {
    let Entry { pod, change, .. } = entry;
    match change {
        Change::Replicate(change) => replicate::undo(writer, &pod.namespace, change).await,
        Change::Migrate if entry.shares_taint(log) => {
            Ok(format!("{} stays tainted for another pod", pod.node))
        }
        Change::Migrate => migrate::undo(writer, &pod.node).await,
        Change::Throttle { limits } => throttle::undo(writer, pod, limits).await,
    }
}
