//! Resizes pods that have opted in, through the referee and `pods/resize`.
//!
//! The original size is written to the pod before the first resize, and removed after the last undo.
//! So whichever write is lost, the next round, on any replica, can still restore it.

mod original;
mod resizable;

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::core::v1;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use spotwright_agents::placement::{Resource, Size, Sizer, Sizing};
use spotwright_agents::referee::{Action, Proposal};

pub(crate) use self::resizable::Resizable;
use self::resizable::{Progress, text};
use crate::annotations::ORIGINAL;
use crate::pod::Pod;
use crate::queries::Queries;
use crate::{Mode, Placement};

const TIMEOUT: Duration = Duration::from_secs(10);
/// After the kubelet has called a resize infeasible.
const LONG_REST: Duration = Duration::from_hours(1);
/// After a write has failed, so that a pod over its quota does not use up the rate limit.
const INTERVALS_OF_REST: u32 = 4;

#[derive(Default)]
struct Memory {
    sizers: [Sizer; 2],
    rests_until: Duration,
}

#[derive(Default)]
pub(crate) struct Resizer {
    /// By the pod's id.
    pods: HashMap<u64, Memory>,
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
            uses.map_err(|error| agent.metrics.failed("prometheus", error)).unwrap_or_default();
        for pod in &pods {
            let Some(resizable) = &pod.resizable else { continue };
            let path = format!("{}/{}", pod.key(), resizable.original.container);
            let used = uses.each_ref().map(|uses| uses.get(&path).copied());
            let mut memory = earlier.remove(&pod.id()).unwrap_or_default();
            if let Some((sizes, undo)) =
                memory.decide(resizable, used, agent.settings.patience, agent.now())
                && *agent.board.leader.borrow()
                && let Ok(grant) = agent.board.referee.propose(Proposal {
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
                            .failed("resize", format!("cannot resize {}: {error}", pod.key()));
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

impl Memory {
    /// The sizes to write, and whether they undo a resize.
    fn decide(
        &mut self,
        pod: &Resizable,
        used: [Option<f64>; 2],
        patience: Duration,
        now: Duration,
    ) -> Option<([Size; 2], bool)> {
        let sizes: [Size; 2] = std::array::from_fn(|at| {
            let sizing = Sizing {
                resource: Resource::ALL[at],
                original: pod.original.sizes[at],
                current: pod.current[at],
                bounds: pod.bounds[at],
                used: used[at],
            };
            self.sizers[at].decide(&sizing, patience, now).unwrap_or(sizing.current)
        });
        if let Progress::Infeasible(in_force) = pod.progress
            && pod.recorded
            && in_force != pod.current
        {
            self.rests_until = now + LONG_REST;
            return Some((in_force, true));
        }
        let opted_out = pod.bounds == [None, None];
        let is_due = opted_out || (pod.progress == Progress::Settled && now >= self.rests_until);
        let only_the_record_is_left = opted_out && sizes == pod.original.sizes;
        (is_due && (sizes != pod.current || only_the_record_is_left)).then_some((sizes, opted_out))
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
    let resource = ApiResource::erase::<v1::Pod>(&());
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &pod.namespace, &resource);
    let params = PatchParams { field_manager: Some("spotwright".into()), ..PatchParams::default() };
    let record = |text: Option<String>, version: &str| {
        Patch::Merge(
            json!({"metadata": {"resourceVersion": version, "annotations": {ORIGINAL: text}}}),
        )
    };
    let version_of = |pod: DynamicObject| pod.metadata.resource_version.unwrap_or_default();
    let mut version = resizable.resource_version.clone();
    if !resizable.recorded {
        let patch = record(Some(resizable.original.to_text()), &version);
        version = version_of(api.patch(&pod.name, &params, &patch).await?);
    }
    if sizes != resizable.current {
        let patch = Patch::Strategic(resizable.patch(sizes, &version));
        version = version_of(api.patch_subresource("resize", &pod.name, &params, &patch).await?);
    }
    if sizes == resizable.original.sizes {
        api.patch(&pod.name, &params, &record(None, &version)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use spotwright_agents::placement::Bounds;

    use super::original::Original;
    use super::*;

    const BUSY: [Option<f64>; 2] = [Some(1399.9), None];

    fn cpu(request: u64) -> [Size; 2] {
        [request, 0].map(|request| Size { request, limit: None })
    }

    /// Grown from 500m to 1000m.
    fn grown(progress: Progress) -> Resizable {
        Resizable {
            resource_version: String::new(),
            original: Original { container: "web".into(), sizes: cpu(500) },
            recorded: true,
            current: cpu(1000),
            bounds: [Some(Bounds { least: 100, most: 4000 }), None],
            progress,
        }
    }

    #[test]
    fn waits_for_the_kubelet_unless_the_pod_opts_out() {
        let decide = |pod| Memory::default().decide(&pod, BUSY, LONG_REST, Duration::ZERO);
        assert_eq!(decide(grown(Progress::Settled)), Some((cpu(2000), false)));
        assert_eq!(decide(grown(Progress::Pending)), None);
        let opted_out = Resizable { bounds: [None, None], ..grown(Progress::Pending) };
        assert_eq!(decide(opted_out), Some((cpu(500), true)));
    }

    #[test]
    fn takes_back_an_infeasible_resize_and_rests() {
        let mut memory = Memory::default();
        let mut decide = |progress, now| memory.decide(&grown(progress), BUSY, LONG_REST, now);
        assert_eq!(decide(Progress::Infeasible(cpu(700)), Duration::ZERO), Some((cpu(700), true)));
        assert_eq!(decide(Progress::Settled, LONG_REST / 2), None);
        assert!(decide(Progress::Settled, LONG_REST).is_some());
    }
}
