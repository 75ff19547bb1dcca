//! Resizes pods that have opted in, through the referee and `pods/resize`.
//!
//! The original size is written to the pod before the first resize, and removed after the last undo.
//! So whichever write is lost, the next round, on any replica, can still restore it.

mod original;
mod resizable;

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::core::v1;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use spotwright_control::placement::{Pod, Resizable, ResizeHistory, Resource, Size};
use spotwright_control::referee::{Action, Proposal};

pub(crate) use self::resizable::read_resizable;
use self::resizable::{originals, resize_patch, text};
use crate::placement::annotations::ORIGINAL;
use crate::placement::queries::Queries;
use crate::placement::{Mode, Placement};

const TIMEOUT: Duration = Duration::from_secs(10);
/// After a write has failed, so that a pod over its quota does not use up the rate limit.
const INTERVALS_OF_REST: u32 = 4;

#[derive(Default)]
pub(crate) struct Resizer {
    /// By the pod's id.
    pods: HashMap<u64, ResizeHistory>,
}

impl Resizer {
    pub async fn round(&mut self, agent: &Placement, client: &Client, queries: &Queries) {
        let mut earlier = std::mem::take(&mut self.pods);
        let Some(mode) = agent.settings.resizing else { return };
        let pods = agent.cluster().pods(|pod| pod.resizable.is_some());
        if pods.is_empty() {
            return;
        }
        let uses =
            queries.containers(pods.iter().map(|pod| pod.namespace.as_str()).collect()).await;
        let uses =
            uses.map_err(|error| agent.metrics.errors.add("prometheus", error)).unwrap_or_default();
        for pod in &pods {
            let Some(resizable) = &pod.resizable else { continue };
            let path = format!("{}/{}", pod.key(), resizable.container);
            let used = uses.each_ref().map(|uses| uses.get(&path).copied());
            let mut memory = earlier.remove(&pod.id()).unwrap_or_default();
            if let Some((sizes, undo)) =
                memory.decide(resizable, used, agent.settings.patience, agent.now())
                && *agent.state.leader.borrow()
                && let Ok(grant) = agent.state.referee.propose(Proposal {
                    undo,
                    observing: mode == Mode::Observe,
                    ..proposal(pod, resizable, sizes, used)
                })
            {
                let written =
                    tokio::time::timeout(TIMEOUT, write(client, pod, resizable, sizes)).await;
                let outcome = match written {
                    Ok(Ok(())) => Ok(describe(resizable, sizes, used)),
                    Ok(Err(error)) => Err(error.to_string()),
                    Err(_) => Err("the API server did not answer".into()),
                };
                match &outcome {
                    Ok(text) => tracing::info!(pod = pod.key(), "resized: {text}"),
                    Err(error) => {
                        agent
                            .metrics
                            .errors
                            .add("resize", format!("cannot resize {}: {error}", pod.key()));
                        let rest = agent.now() + agent.settings.interval * INTERVALS_OF_REST;
                        memory.rests_until = memory.rests_until.max(rest);
                    }
                }
                grant.finish(outcome);
            }
            self.pods.insert(pod.id(), memory);
        }
    }
}

fn proposal(
    pod: &Pod,
    resizable: &Resizable,
    sizes: [Size; 2],
    used: [Option<f64>; 2],
) -> Proposal {
    // The other agents count bare pods as one workload.
    let is_bare = pod.workload == pod.subject();
    let workload = if is_bare { format!("{}/Pod/*", pod.namespace) } else { pod.workload.clone() };
    Proposal {
        workloads: vec![workload],
        nodes: pod.node.iter().cloned().collect(),
        ..Proposal::new(Action::Resize, pod.subject(), describe(resizable, sizes, used))
    }
}

fn describe(pod: &Resizable, sizes: [Size; 2], used: [Option<f64>; 2]) -> String {
    let changes = (0..sizes.len()).filter(|at| sizes[*at] != pod.current[*at]).map(|at| {
        let resource = Resource::ALL[at];
        let [old, new] = [pod.current[at], sizes[at]].map(|size| text(resource, size.request));
        let grains = used[at].map(|used| (used / resource.grain() as f64).ceil() as u64);
        let used = grains.map(|grains| text(resource, grains.saturating_mul(resource.grain())));
        format!(
            "{} from {old} to {new}, using {}",
            resource.name(),
            used.as_deref().unwrap_or("an unknown amount")
        )
    });
    let changes = changes.collect::<Vec<_>>().join("; ");
    if changes.is_empty() { "it has its original size".into() } else { changes }
}

/// Each write names the version that it builds on, so a pod that changed meanwhile is left alone.
async fn write(
    client: &Client,
    pod: &Pod,
    resizable: &Resizable,
    sizes: [Size; 2],
) -> kube::Result<()> {
    let api = Api::<v1::Pod>::namespaced(client.clone(), &pod.namespace);
    let params = PatchParams { field_manager: Some("spotwright".into()), ..PatchParams::default() };
    let record = |text: Option<String>, version: &str| {
        Patch::Merge(
            json!({"metadata": {"resourceVersion": version, "annotations": {ORIGINAL: text}}}),
        )
    };
    let version_of = |pod: v1::Pod| pod.metadata.resource_version.unwrap_or_default();
    let mut version = resizable.resource_version.clone();
    let touched =
        [0, 1].map(|at: usize| resizable.recorded[at] || sizes[at] != resizable.current[at]);
    if touched != resizable.recorded {
        let patch = record(originals(resizable, touched), &version);
        version = version_of(api.patch(&pod.name, &params, &patch).await?);
    }
    if sizes != resizable.current {
        let patch = Patch::Strategic(resize_patch(resizable, sizes, &version));
        version = version_of(api.patch_subresource("resize", &pod.name, &params, &patch).await?);
    }
    let changed = [0, 1].map(|at: usize| sizes[at] != resizable.original[at]);
    if changed != touched || changed == [false; 2] {
        api.patch(&pod.name, &params, &record(originals(resizable, changed), &version)).await?;
    }
    Ok(())
}
