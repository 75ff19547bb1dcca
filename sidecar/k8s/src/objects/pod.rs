//! Pods, of which a cluster has so many that those which are alike share their parts.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use spotwright_core::cluster::{ContainerSizes, LivePod, Owner};
use spotwright_core::{Pod, names};

use super::{given, instant};
use crate::crds::manifest;
use crate::manifests::{Context, Error, PodRole, container_sizes};

/// The field selector of pods that take room.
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
    /// The last pod's, which the next one in a list most often has too.
    sizes: Arc<ContainerSizes>,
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
        let sizes = container_sizes(&whole)?;
        if *self.sizes != sizes {
            self.sizes = Arc::new(sizes);
        }
        let (shape_id, shape) = self.share(pod.pod);
        Ok(Some(LivePod {
            name: pod.name,
            uid: object.uid().unwrap_or_default().into(),
            workload: pod.workload.into(),
            shape,
            shape_id,
            owner,
            controller,
            sizes: self.sizes.clone(),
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

pub fn pod_condition<'a>(pod: &'a v1::Pod, kind: &str) -> Option<&'a v1::PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}
