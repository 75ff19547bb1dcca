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
use spotwright_core::{Bytes, Pod, Toleration, names};

use super::identity::Ownership;
use super::template::PodTemplate;
use super::value::{given, text};
use super::{References, container_sizes, instant};
use crate::error::Error;
use crate::quantity::parse_bytes;

/// The field selector of pods that hold resources.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// Labels that differ between a workload's pods, and would keep them from being planned together.
pub(crate) const PER_POD_LABELS: [&str; 3] = [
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
        namespaces: &References,
    ) -> Result<Option<LivePod>, Error> {
        let template = PodTemplate::of_pod(object)?;
        let Some(pod) = without_shape(object, &Ownership::of(object)?, &template)? else {
            return Ok(None);
        };
        let mut shape = template.admit(namespaces).0;
        shape.labels.retain(|key, _| !PER_POD_LABELS.contains(&key.as_str()));
        let admitted_to = shape.labels.remove(names::ADMITTED);
        let is_ours = |t: &mut Toleration| text(&t.key) == names::RESERVED && t.value.is_some();
        let nudges = shape.tolerations.extract_if(.., is_ours).count();
        let (shape_id, shape) = self.share(shape);
        let sizes = share_last(&mut self.sizes, pod.sizes);
        let options = share_last(&mut self.options, pod.options);
        Ok(Some(LivePod { shape, shape_id, nudges, admitted_to, sizes, options, ..pod }))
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

/// All of a pod but its requests and rules, which depend on other objects. `None` if it has finished.
pub(crate) fn without_shape(
    object: &v1::Pod,
    ownership: &Ownership,
    template: &PodTemplate,
) -> Result<Option<LivePod>, Error> {
    let (status, name) = (object.status.as_ref(), &object.name_any());
    let has_finished = status.is_some_and(|own| matches!(text(&own.phase), "Succeeded" | "Failed"));
    let Some(spec) = object.spec.as_ref().filter(|_| !has_finished) else { return Ok(None) };
    let namespace = &template.pod.namespace;
    let controller = object.owner_references().iter().find(|owner| owner.controller == Some(true));
    let (owner, workload) = match controller {
        _ if ownership.is_daemon => (Owner::Node, ownership.workload.to_string()),
        Some(_) => (Owner::Controller, ownership.workload.to_string()),
        None => (Owner::Nobody, format!("{namespace}/Pod/*")),
    };
    let (node, created) = (given(&spec.node_name), instant(&object.metadata.creation_timestamp));
    let waits = node.is_none() && status.and_then(|own| given(&own.nominated_node_name)).is_none();
    let scheduled = pod_condition(object, "PodScheduled");
    let refusal = scheduled.filter(|c| waits && text(&c.reason) == "Unschedulable");
    let volumes = spec.volumes.iter().flatten().filter_map(|volume| {
        let named = volume.persistent_volume_claim.as_ref().map(|claim| claim.claim_name.clone());
        named.or_else(|| volume.ephemeral.as_ref().map(|_| format!("{name}-{}", volume.name)))
    });
    let memory_limit = spec.containers.iter().try_fold(0, |sum: u64, container| {
        let limit = container.resources.as_ref()?.limits.as_ref()?.get("memory")?;
        Some(sum.saturating_add(parse_bytes(&limit.0).ok()?.0))
    });
    let do_not_disrupt = object.annotations().get(names::DO_NOT_DISRUPT);
    Ok(Some(LivePod {
        name: name.clone(),
        uid: object.uid().unwrap_or_default().into(),
        workload: workload.into(),
        owner,
        controller: controller.map(|own| format!("{namespace}/{}/{}", own.kind, own.name).into()),
        sizes: container_sizes(Some(&object.metadata), Some(spec))?.into(),
        node,
        created,
        unschedulable_since: refusal.and_then(|c| instant(&c.last_transition_time).or(created)),
        untried: waits && scheduled.is_none(),
        terminating: object.metadata.deletion_timestamp.is_some(),
        do_not_disrupt: do_not_disrupt.is_some_and(|value| value != "false"),
        understood: spec.resource_claims.as_ref().is_none_or(Vec::is_empty),
        volumes: volumes.collect(),
        has_tolerations: spec.tolerations.as_ref().is_some_and(|all| !all.is_empty()),
        mistyped: template.mistyped.iter().map(ToString::to_string).collect(),
        status: PodReader::status(object),
        memory_limit: memory_limit.map(Bytes),
        options: options::read(object).into(),
        ..LivePod::default()
    }))
}

fn share_last<T: PartialEq>(last: &mut Arc<T>, value: Arc<T>) -> Arc<T> {
    if *last != value {
        *last = value;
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
