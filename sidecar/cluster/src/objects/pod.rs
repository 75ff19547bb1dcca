use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::sync::{Arc, Weak};

use serde_json::Value;
use spotwright_manifests::{ContainerSizes, Context, Error, PodRole};
use spotwright_optimizer::{Pod, Resources, Workload};

use super::{condition, instant, items, metadata, text};
use crate::names;
use crate::time::Time;

/// Labels that differ between a workload's pods, and would keep them from being planned together.
const PER_POD_LABELS: [&str; 3] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "statefulset.kubernetes.io/pod-name",
];

/// What becomes of a pod when its node goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    /// A controller makes another.
    Controller,
    /// It is a DaemonSet's or a static pod, and goes with the node.
    Node,
    /// It is lost.
    Nobody,
}

/// A Pod that has not finished.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LivePod {
    pub name: String,
    pub uid: Arc<str>,
    /// Such as `default/Deployment/web`. Bare pods share `default/Pod/*`.
    pub workload: Arc<str>,
    /// Requests and rules, without its volumes' zones. Pods that are alike share one.
    pub shape: Arc<Pod>,
    /// Equal for equal shapes.
    pub shape_id: u64,
    pub owner: Owner,
    /// The `namespace/Kind/name` of the controller that has its template.
    pub controller: Option<Box<str>>,
    pub sizes: Arc<ContainerSizes>,
    pub node: Option<String>,
    pub created: Option<Time>,
    /// Since when the scheduler has found no node for it, and preempts none.
    pub refused: Option<Time>,
    /// The scheduler has yet to look at it.
    pub untried: bool,
    pub terminating: bool,
    /// Whatever the annotation's value: a time limit on it is not worth the risk of moving the pod.
    pub do_not_disrupt: bool,
    /// False when it needs something that no plan accounts for.
    pub understood: bool,
    /// Its PersistentVolumeClaims.
    pub volumes: Vec<String>,
    /// The machines whose reservation it tolerates, oldest first.
    pub reserved: Vec<String>,
    pub has_tolerations: bool,
    /// What is wrong with its `spotwright.io/` annotations.
    pub mistyped: Vec<String>,
}

impl LivePod {
    pub fn as_workload(&self, count: u32) -> Workload {
        let mut workload = Workload::new(&*self.workload, count, Resources::default());
        workload.pod = Pod::clone(&self.shape);
        workload
    }

    /// The same pod with other requests.
    pub fn requesting(&self, requests: Resources) -> Self {
        let shape_id =
            BuildHasherDefault::<DefaultHasher>::default().hash_one((self.shape_id, &requests));
        let mut shape = Pod::clone(&self.shape);
        shape.requests = requests;
        Self { shape: Arc::new(shape), shape_id, ..self.clone() }
    }
}

/// Reads pods, and stores each distinct shape once.
#[derive(Default)]
pub(crate) struct PodReader {
    shapes: HashMap<u64, Weak<Pod>>,
    hasher: RandomState,
    /// The last pod's, which the next one in a list most often has too.
    sizes: Arc<ContainerSizes>,
    /// The size at which `shapes` is next swept.
    sweep_at: usize,
}

impl PodReader {
    /// `namespaces` resolves namespace selectors. `None` for a pod that has finished.
    pub fn read(&mut self, object: &Value, namespaces: &Context) -> Result<Option<LivePod>, Error> {
        let converted = namespaces.pod(object)?;
        let (mut pod, meta, spec) = (converted.value, &object["metadata"], &object["spec"]);
        if pod.role == PodRole::Finished {
            return Ok(None);
        }
        let controller = items(&meta["ownerReferences"]).find(|owner| owner["controller"] == true);
        let owner = match controller.and_then(|owner| owner["kind"].as_str()) {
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

        let scheduled = condition(object, "PodScheduled");
        let created = instant(&meta["creationTimestamp"]);
        let waits = pod.node.is_none() && text(&object["status"]["nominatedNodeName"]).is_none();
        let refusal = scheduled.filter(|c| waits && c["reason"] == "Unschedulable");
        let volumes = items(&spec["volumes"]).filter_map(|volume| {
            let ephemeral = || Some(format!("{}-{}", pod.name, volume["name"].as_str()?));
            text(&volume["persistentVolumeClaim"]["claimName"])
                .or_else(|| volume.get("ephemeral").and_then(|_| ephemeral()))
        });
        let volumes = volumes.collect();
        let controller = controller.and_then(|owner| {
            let (kind, name) = owner["kind"].as_str().zip(owner["name"].as_str())?;
            Some(format!("{}/{kind}/{name}", pod.pod.namespace).into())
        });
        let sizes = ContainerSizes::of(object)?;
        if *self.sizes != sizes {
            self.sizes = Arc::new(sizes);
        }
        let (shape_id, shape) = self.share(pod.pod);
        Ok(Some(LivePod {
            name: pod.name,
            uid: metadata(object, "uid").into(),
            workload: pod.workload.into(),
            shape,
            shape_id,
            owner,
            controller,
            sizes: self.sizes.clone(),
            created,
            refused: refusal.and_then(|c| instant(&c["lastTransitionTime"]).or(created)),
            untried: waits && scheduled.is_none(),
            node: pod.node,
            terminating: pod.role == PodRole::Terminating,
            do_not_disrupt: meta["annotations"][names::DO_NOT_DISRUPT]
                .as_str()
                .is_some_and(|value| value != "false"),
            understood: items(&spec["resourceClaims"]).next().is_none(),
            volumes,
            reserved,
            has_tolerations: items(&spec["tolerations"]).next().is_some(),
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
