//! A pod that has not finished.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use super::Resizable;
use crate::time::Time;
use crate::{Bytes, Millicores, Pod, Resources, Workload};

/// What becomes of a pod when its node goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    /// A controller makes another.
    #[default]
    Controller,
    /// It is a DaemonSet's or a static pod, and goes with the node.
    Node,
    /// It is lost.
    Nobody,
}

/// A Pod that has not finished.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LivePod {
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
    pub unschedulable_since: Option<Time>,
    /// The scheduler has yet to look at it.
    pub untried: bool,
    pub terminating: bool,
    /// Whatever the annotation's value: a time limit on it is not worth the risk of moving the pod.
    pub do_not_disrupt: bool,
    /// False when it needs something that no plan accounts for.
    pub understood: bool,
    /// Its PersistentVolumeClaims.
    pub volumes: Vec<String>,
    /// The number of tolerations that we have added, each to make the scheduler try it again.
    pub nudges: usize,
    /// The node whose gate lets it through.
    pub admitted_to: Option<String>,
    pub has_tolerations: bool,
    /// What is wrong with its `spotwright.io/` annotations.
    pub mistyped: Vec<String>,
    pub status: PodStatus,
    /// `None` unless every container has one.
    pub memory_limit: Option<Bytes>,
    pub options: Arc<AgentOptions>,
}

/// How a pod is faring.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PodStatus {
    pub running: bool,
    pub ready: bool,
    /// Seconds from its binding until it was last found ready.
    pub startup: Option<u16>,
    pub restarts: u32,
    /// The restarts of those containers that last ended in an error.
    pub crashes: u32,
    /// It has failed for good, or is being preempted or evicted by the kubelet, or has lost its node.
    pub lost: bool,
}

/// What a pod's annotations ask of the placement and risk agents. Most pods ask nothing, and share one value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AgentOptions {
    pub io_heavy: Option<bool>,
    pub resizable: Option<Box<Resizable>>,
    /// What is wrong with its `placement.spotwright.io/` annotations.
    pub placement_mistakes: Vec<String>,
    /// The names of the risk agent's actions that it allows. None if the annotation is mistyped.
    pub risk_actions: Vec<&'static str>,
    pub risk_mistake: Option<String>,
}

impl LivePod {
    /// `namespace/name`, as in [`Table`](super::Table).
    pub fn key(&self) -> String {
        format!("{}/{}", self.shape.namespace, self.name)
    }

    /// `namespace/Pod/name`, in the form of a workload's id.
    pub fn id(&self) -> String {
        format!("{}/Pod/{}", self.shape.namespace, self.name)
    }

    /// Whether a controller would make another, which a plan could place, and it is not marked `do-not-disrupt`.
    pub fn may_be_evicted(&self) -> bool {
        self.owner == Owner::Controller && self.understood && !self.do_not_disrupt
    }

    /// Whether it serves a workload that is meant to stay up, which a bare pod and a Job's do not.
    pub fn is_replica(&self) -> bool {
        !matches!(self.workload.split('/').nth(1), Some("Pod" | "Job" | "CronJob"))
    }

    pub fn as_workload(&self, count: u32) -> Workload {
        let mut workload = Workload::new(&*self.workload, count, Resources::default());
        workload.pod = Pod::clone(&self.shape);
        workload
    }

    /// The same pod with other requests.
    pub fn requesting(&self, requests: Resources) -> Self {
        self.reshaped(requests.clone(), |shape| shape.requests = requests)
    }

    /// The same pod after an edit. Edits that differ must have another `key`.
    pub fn reshaped(&self, key: impl Hash, edit: impl FnOnce(&mut Pod)) -> Self {
        let shape_id =
            BuildHasherDefault::<DefaultHasher>::default().hash_one((self.shape_id, key));
        let mut shape = Pod::clone(&self.shape);
        edit(&mut shape);
        Self { shape: Arc::new(shape), shape_id, ..self.clone() }
    }
}

/// Millicores and bytes by container.
type Sizes = BTreeMap<Box<str>, [u64; 2]>;

/// The requests of a pod's or a template's containers, by which a pod that was shrunk in place is told from its template.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ContainerSizes {
    pub now: Sizes,
    /// What a pod's own record says that it began with.
    pub first: Sizes,
}

impl ContainerSizes {
    /// How much more than this pod its successor will request, if any.
    pub fn regrowth(&self, template: Option<&Self>) -> Option<Resources> {
        let mut more = [0u64; 2];
        for (name, now) in &self.now {
            let fresh =
                template.and_then(|template| template.now.get(name)).or(self.first.get(name));
            for (sum, (fresh, now)) in more.iter_mut().zip(fresh.unwrap_or(now).iter().zip(now)) {
                *sum = sum.saturating_add(fresh.saturating_sub(*now));
            }
        }
        (more != [0; 2]).then(|| Resources::new(Millicores(more[0]), Bytes(more[1])))
    }
}
