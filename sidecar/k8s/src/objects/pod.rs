//! Pods, of which a cluster has so many that those which are alike share their parts.

mod options;
mod resizable;
mod status;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use spotwright_core::cluster::{AgentOptions, ContainerSizes, LivePod, Owner};
use spotwright_core::{Bytes, Pod, names};

use super::{given, instant};
use crate::crds::manifest;
use crate::manifests::{Context, Error, PodRole, container_sizes, parse_bytes};

/// The field selector of pods that hold resources.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// Labels that differ between a workload's pods, and would keep them from being planned together.
const PER_POD_LABELS: [&str; 3] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "statefulset.kubernetes.io/pod-name",
];

/// Reads pods, and stores each distinct shape once.
#[derive(Default)]
pub struct PodReader {
    shapes: HashMap<u64, Weak<Pod>>,
    hasher: RandomState,
    /// These two are the last pod's, which the next one in a list most often has too.
    sizes: Arc<ContainerSizes>,
    options: Arc<AgentOptions>,
    /// The size at which `shapes` is next swept.
    sweep_at: usize,
}

impl PodReader {
    /// `namespaces` resolves namespace selectors. `None` for a pod that has finished.
    pub fn read(
        &mut self,
        object: &v1::Pod,
        namespaces: &Context,
    ) -> Result<Option<LivePod>, Error> {
        let (Some(spec), whole) = (&object.spec, manifest(object)) else { return Ok(None) };
        let converted = namespaces.pod(&whole)?;
        let mut pod = converted.value;
        if pod.role == PodRole::Finished {
            return Ok(None);
        }
        let controller =
            object.owner_references().iter().find(|owner| owner.controller == Some(true));
        let owner = match controller.map(|owner| owner.kind.as_str()) {
            Some("DaemonSet" | "Node") => Owner::Node,
            _ if pod.role == PodRole::Daemon => Owner::Node,
            Some(_) => Owner::Controller,
            None => Owner::Nobody,
        };
        if owner == Owner::Nobody {
            pod.workload = format!("{}/Pod/*", pod.pod.namespace);
        }
        pod.pod.labels.retain(|key, _| !PER_POD_LABELS.contains(&key.as_str()));
        let ours = pod
            .pod
            .tolerations
            .extract_if(.., |t| t.key.as_deref() == Some(names::RESERVED) && t.value.is_some());
        let reserved = ours.filter_map(|toleration| toleration.value).collect();

        let scheduled = pod_condition(object, "PodScheduled");
        let created = instant(&object.metadata.creation_timestamp);
        let preempts = object.status.as_ref().and_then(|status| given(&status.nominated_node_name));
        let waits = pod.node.is_none() && preempts.is_none();
        let refusal = scheduled.filter(|c| waits && c.reason.as_deref() == Some("Unschedulable"));
        let volumes = spec.volumes.iter().flatten().filter_map(|volume| {
            let named =
                volume.persistent_volume_claim.as_ref().map(|claim| claim.claim_name.clone());
            named.or_else(|| {
                volume.ephemeral.as_ref().map(|_| format!("{}-{}", pod.name, volume.name))
            })
        });
        let volumes = volumes.collect();
        let controller = controller
            .map(|owner| format!("{}/{}/{}", pod.pod.namespace, owner.kind, owner.name).into());
        let memory_limit = spec.containers.iter().try_fold(0, |sum: u64, container| {
            let limit = container.resources.as_ref()?.limits.as_ref()?.get("memory")?;
            Some(sum.saturating_add(parse_bytes(&limit.0).ok()?.0))
        });
        let (shape_id, shape) = self.share(pod.pod);
        Ok(Some(LivePod {
            name: pod.name,
            uid: object.uid().unwrap_or_default().into(),
            workload: pod.workload.into(),
            shape,
            shape_id,
            owner,
            controller,
            sizes: share_last(&mut self.sizes, container_sizes(&whole)?),
            created,
            unschedulable_since: refusal.and_then(|c| instant(&c.last_transition_time).or(created)),
            untried: waits && scheduled.is_none(),
            node: pod.node,
            terminating: pod.role == PodRole::Terminating,
            do_not_disrupt: object
                .annotations()
                .get(names::DO_NOT_DISRUPT)
                .is_some_and(|value| value != "false"),
            understood: spec.resource_claims.as_ref().is_none_or(Vec::is_empty),
            volumes,
            reserved,
            has_tolerations: spec.tolerations.as_ref().is_some_and(|all| !all.is_empty()),
            mistyped: converted.mistyped.iter().map(ToString::to_string).collect(),
            status: Self::status(object),
            memory_limit: memory_limit.map(Bytes),
            options: share_last(&mut self.options, options::read(object)),
        }))
    }

    fn share(&mut self, pod: Pod) -> (u64, Arc<Pod>) {
        // A pod holds floats, so it has no `Hash`; its debug form tells it from any other.
        let id = self.hasher.hash_one(format!("{pod:?}"));
        if let Some(shared) = self.shapes.get(&id).and_then(Weak::upgrade) {
            return (id, shared);
        }
        if self.shapes.len() >= self.sweep_at {
            self.shapes.retain(|_, shape| shape.strong_count() > 0);
            self.sweep_at = 2 * self.shapes.len() + 64;
        }
        let shared = Arc::new(pod);
        self.shapes.insert(id, Arc::downgrade(&shared));
        (id, shared)
    }
}

fn share_last<T: PartialEq>(last: &mut Arc<T>, value: T) -> Arc<T> {
    if **last != value {
        *last = Arc::new(value);
    }
    last.clone()
}

/// The condition of that type, if its status is `True`.
fn holding<'a>(pod: &'a v1::Pod, kind: &str) -> Option<&'a v1::PodCondition> {
    pod_condition(pod, kind).filter(|condition| condition.status == "True")
}

pub fn pod_condition<'a>(pod: &'a v1::Pod, kind: &str) -> Option<&'a v1::PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}
