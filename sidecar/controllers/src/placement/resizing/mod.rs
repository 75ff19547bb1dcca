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
use spotwright_control::placement::{Resource, Size, Sizer, Sizing};
use spotwright_control::referee::{Action, Proposal};

pub(crate) use self::resizable::Resizable;
use self::resizable::{Progress, text};
use crate::placement::annotations::ORIGINAL;
use crate::placement::pod::Pod;
use crate::placement::queries::Queries;
use crate::placement::{Mode, Placement};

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

impl Memory {
    /// The sizes to write, and whether they undo a resize.
    fn decide(
        &mut self,
        pod: &Resizable,
        used: [Option<f64>; 2],
        patience: Duration,
        now: Duration,
    ) -> Option<([Size; 2], bool)> {
        let mut sizes: [Size; 2] = std::array::from_fn(|at| {
            let sizing = Sizing {
                resource: Resource::ALL[at],
                original: pod.original[at],
                current: pod.current[at],
                bounds: pod.bounds[at],
                used: used[at],
            };
            self.sizers[at].decide(&sizing, patience, now).unwrap_or(sizing.current)
        });
        // A container can be killed between two scrapes, so no reading would ever ask for more.
        if pod.oom_killed {
            let ([cpu, memory], [_, original]) = (pod.current, pod.original);
            if memory.limit.zip(original.limit).is_some_and(|(now, before)| now < before) {
                return Some(([cpu, original], true));
            }
            if pod.bounds[1].is_some() && sizes[1].request < memory.request {
                sizes[1] = memory;
            }
        }
        if let Progress::Infeasible(in_force) = pod.progress
            && pod.recorded.contains(&true)
            && in_force != pod.current
        {
            self.rests_until = now + LONG_REST;
            return Some((in_force, true));
        }
        let opted_out = pod.bounds == [None, None];
        let is_due = opted_out || (pod.progress == Progress::Settled && now >= self.rests_until);
        let only_the_record_is_left = opted_out && sizes == pod.original;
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
        let patch = record(resizable.record(touched), &version);
        version = version_of(api.patch(&pod.name, &params, &patch).await?);
    }
    if sizes != resizable.current {
        let patch = Patch::Strategic(resizable.patch(sizes, &version));
        version = version_of(api.patch_subresource("resize", &pod.name, &params, &patch).await?);
    }
    let changed = [0, 1].map(|at: usize| sizes[at] != resizable.original[at]);
    if changed != touched || changed == [false; 2] {
        api.patch(&pod.name, &params, &record(resizable.record(changed), &version)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use spotwright_control::placement::Bounds;

    use super::*;

    const BUSY: [Option<f64>; 2] = [Some(1399.9), None];

    fn cpu(request: u64) -> [Size; 2] {
        [request, 0].map(|request| Size { request, limit: None })
    }

    /// Grown from 500m to 1000m.
    fn grown(progress: Progress) -> Resizable {
        Resizable {
            resource_version: String::new(),
            container: "web".into(),
            original: cpu(500),
            recorded: [true, false],
            oom_killed: false,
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
    fn gives_memory_back_for_good_after_a_kill() {
        let sized = |mib: u64| [cpu(500)[0], Size { request: mib << 20, limit: Some(mib << 20) }];
        let decide = |mib, oom_killed, used| {
            let bounds = [None, Some(Bounds { least: 1 << 20, most: 1 << 31 })];
            let (original, current) = (sized(1024), sized(mib));
            let pod =
                Resizable { original, current, bounds, oom_killed, ..grown(Progress::Settled) };
            Memory::default().decide(&pod, [None, used], Duration::ZERO, Duration::ZERO)
        };
        let little = Some(f64::from(100 << 20));
        assert_eq!(decide(1024, false, little), Some((sized(143), false)));
        assert_eq!(decide(143, true, None), Some((sized(1024), true)));
        assert_eq!(decide(1024, true, little), None);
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
