//! Which object this is, and whose.

use std::fmt;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::ObjectMeta;

use super::value::text;
use crate::error::{Error, quoted};

/// An object's identity. It prints as a workload id: `default/Deployment/web`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// Empty for an object outside any namespace.
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: kind.into(), name: name.into() }
    }

    /// Of a namespaced object.
    pub fn of(kind: &str, metadata: &ObjectMeta) -> Result<Self, Error> {
        let namespace = segment("namespace", text(&metadata.namespace))?.unwrap_or("default");
        Ok(Self { namespace: namespace.into(), ..Self::of_cluster(kind, metadata)? })
    }

    /// Of an object outside any namespace. With no name, it goes by the prefix that the API server would make one from.
    pub fn of_cluster(kind: &str, metadata: &ObjectMeta) -> Result<Self, Error> {
        let name = segment("name", text(&metadata.name))?;
        let name = name.or(segment("generateName", text(&metadata.generate_name))?);
        let missing = || Error::new(format!("this {kind} has no metadata.name"));
        Ok(Self::new("", kind, name.ok_or_else(|| missing().at_field("metadata"))?))
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, kind: &str, name: &str) -> Self {
        Self::new(&self.namespace, kind, name)
    }

    /// The owner that this object's `metadata` marks as its controller, or else its first.
    pub fn owner(&self, metadata: &ObjectMeta) -> Result<Option<Self>, Error> {
        let mut owners = metadata.owner_references.iter().flatten();
        let controller = owners.clone().rfind(|owner| owner.controller == Some(true));
        let Some(owner) = controller.or(owners.next()) else { return Ok(None) };
        let names = segment("kind", &owner.kind)?.zip(segment("name", &owner.name)?);
        Ok(names.map(|(kind, name)| self.sibling(kind, name)))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}/{}", self.namespace, self.kind, self.name)
    }
}

/// One part of an id. Kubernetes allows neither character in names, and ids use both as separators.
fn segment<'a>(field: &str, text: &'a str) -> Result<Option<&'a str>, Error> {
    if text.contains(['/', '#']) {
        let problem = format!("{} may not contain \"/\" or \"#\"", quoted(text));
        return Err(Error::of(field, text, problem));
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// Whose a pod is.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ownership {
    pub owner: Option<Key>,
    /// The workload, as far as the pod alone tells. A bare pod's is itself.
    pub workload: Key,
    /// It is a DaemonSet's or a static pod, and comes with its node.
    pub is_daemon: bool,
}

impl Ownership {
    pub fn of(pod: &Pod) -> Result<Self, Error> {
        let own = Key::of("Pod", &pod.metadata)?;
        let owner = own.owner(&pod.metadata)?;
        let is_daemon = pod.annotations().contains_key("kubernetes.io/config.mirror")
            || owner.as_ref().is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
        // A ReplicaSet's name is its own owner's, with the hash that its pods have as a label.
        let above_replica_set = |(label, kind)| {
            let set = owner.as_ref().filter(|owner| owner.kind == "ReplicaSet")?;
            let hash = pod.labels().get(label)?;
            Some(set.sibling(kind, set.name.strip_suffix(hash)?.strip_suffix('-')?))
        };
        let hashes =
            [("pod-template-hash", "Deployment"), ("rollouts-pod-template-hash", "Rollout")];
        let deployment = hashes.into_iter().find_map(above_replica_set);
        let owner = owner.filter(|owner| owner.kind != "Node");
        Ok(Self { workload: deployment.or(owner.clone()).unwrap_or(own), owner, is_daemon })
    }
}
