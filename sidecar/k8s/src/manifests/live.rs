//! Single Pod and DaemonSet objects, as a cluster holds them.

use serde_json::Value;
use spotwright_optimizer::{Pod, Resources, Workload};

use crate::manifests::annotations::AnnotationError;
use crate::manifests::context::Context;
use crate::manifests::error::Error;
use crate::manifests::object::{Key, Object};
use crate::manifests::pod::Draft;

/// A usable object, and what is wrong with it nonetheless.
#[derive(Debug, Clone, PartialEq)]
pub struct Converted<T> {
    /// The object.
    pub value: T,
    /// Annotations that are mistyped, and were left out of `value`.
    pub mistyped: Vec<AnnotationError>,
    /// Rules that a plan cannot honour.
    pub caveats: Vec<String>,
}

/// What a pod means for a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodRole {
    /// It needs a node, or has one.
    Workload,
    /// A DaemonSet's pod or a static pod: it comes with its node.
    Daemon,
    /// It is being deleted.
    Terminating,
    /// It has succeeded or failed, and takes no room.
    Finished,
}

/// One Pod object.
#[derive(Debug, Clone, PartialEq)]
pub struct LivePod {
    /// Its name.
    pub name: String,
    /// The id of the workload that it belongs to, such as `default/Deployment/web`. A bare pod's is its own.
    ///
    /// Pods with one id can differ, in a rollout or by their volumes. Ids in a request must not repeat.
    pub workload: String,
    /// What it means for a plan.
    pub role: PodRole,
    /// The node that it is bound to.
    pub node: Option<String>,
    /// Its requests and rules.
    pub pod: Pod,
}

impl Context {
    /// Converts a Pod.
    pub fn pod(&self, pod: &Value) -> Result<Converted<LivePod>, Error> {
        Object::with_json(pod, "Pod", |object| {
            let (mut draft, mistyped) = Draft::read(object.root, object.namespace()?)?;
            draft.admitted = true;
            let (key, standing) = (object.key()?, Standing::read(object)?);
            let workload = standing.workload(&key).to_string();
            let (pod, caveats) = draft.admit(self);
            let value =
                LivePod { name: key.name, workload, role: standing.role, node: standing.node, pod };
            Ok(Converted {
                value,
                mistyped: mistyped.into_iter().map(|m| m.annotation).collect(),
                caveats,
            })
        })
    }

    /// Converts a DaemonSet.
    pub fn daemon_set(&self, daemon_set: &Value) -> Result<Converted<Workload>, Error> {
        Object::with_json(daemon_set, "DaemonSet", |object| {
            let (mut draft, mistyped) =
                Draft::read(object.at("spec.template")?, object.namespace()?)?;
            draft.tolerate_as_daemon();
            let (pod, caveats) = draft.admit(self);
            let value = workload(object.key()?.to_string(), 1, pod);
            Ok(Converted {
                value,
                mistyped: mistyped.into_iter().map(|m| m.annotation).collect(),
                caveats,
            })
        })
    }
}

pub(crate) fn workload(id: String, count: u32, pod: Pod) -> Workload {
    let mut workload = Workload::new(id, count, Resources::default());
    workload.pod = pod;
    workload
}

/// Whose a pod is and where it runs.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Standing {
    pub role: PodRole,
    pub node: Option<String>,
    pub owner: Option<Key>,
    /// The owner of its ReplicaSet, as told by the hash in the ReplicaSet's name.
    pub deployment: Option<Key>,
}

impl Standing {
    pub fn read(pod: Object) -> Result<Self, Error> {
        let owner = pod.owner()?;
        let mirror = pod.at("metadata.annotations")?.get("kubernetes.io/config.mirror")?.exists();
        let role = match pod.at("status.phase")?.text()? {
            Some("Succeeded" | "Failed") => PodRole::Finished,
            _ if pod.is_being_deleted()? => PodRole::Terminating,
            _ if mirror
                || owner.as_ref().is_some_and(|o| o.kind == "DaemonSet" || o.kind == "Node") =>
            {
                PodRole::Daemon
            }
            _ => PodRole::Workload,
        };
        let mut deployment = None;
        if let Some(set) = owner.as_ref().filter(|owner| owner.kind == "ReplicaSet") {
            for (label, kind) in
                [("pod-template-hash", "Deployment"), ("rollouts-pod-template-hash", "Rollout")]
            {
                let hash = pod.at("metadata.labels")?.get(label)?.text()?;
                let name = hash.and_then(|hash| set.name.strip_suffix(hash)?.strip_suffix('-'));
                deployment = deployment.or(name.map(|name| set.sibling(kind, name)));
            }
        }
        let owner = owner.filter(|owner| owner.kind != "Node");
        Ok(Self { role, node: pod.at("spec.nodeName")?.string()?, owner, deployment })
    }

    /// The workload of the pod `own`, as far as the pod alone tells.
    pub fn workload<'a>(&'a self, own: &'a Key) -> &'a Key {
        self.deployment.as_ref().or(self.owner.as_ref()).unwrap_or(own)
    }
}
