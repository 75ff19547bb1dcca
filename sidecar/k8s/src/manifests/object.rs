//! What every Kubernetes object has: a kind, a name and perhaps an owner.

use std::fmt;

use serde_json::Value;

use crate::manifests::document::{Field, Tree};
use crate::manifests::error::{Error, Place, is_slip, quoted};

/// The kinds that a plan depends on, with the API groups that have served them.
const KINDS: [(&str, &[&str]); 26] = [
    ("Pod", &[""]),
    ("ReplicationController", &[""]),
    ("Deployment", &["apps", "extensions"]),
    ("ReplicaSet", &["apps", "extensions"]),
    ("StatefulSet", &["apps"]),
    ("DaemonSet", &["apps", "extensions"]),
    ("Job", &["batch"]),
    ("CronJob", &["batch"]),
    ("HorizontalPodAutoscaler", &["autoscaling"]),
    ("ScaledObject", &["keda.sh"]),
    ("Namespace", &[""]),
    ("LimitRange", &[""]),
    ("RuntimeClass", &["node.k8s.io"]),
    ("PriorityClass", &["scheduling.k8s.io"]),
    ("PersistentVolume", &[""]),
    ("PersistentVolumeClaim", &[""]),
    ("StorageClass", &["storage.k8s.io"]),
    ("Node", &[""]),
    ("NodePool", &["karpenter.sh"]),
    ("EC2NodeClass", &["karpenter.k8s.aws"]),
    ("NodeClass", &["eks.amazonaws.com"]),
    ("NodeOverlay", &["karpenter.sh"]),
    ("CSINode", &["storage.k8s.io"]),
    ("SecurityGroupPolicy", &["vpcresources.k8s.aws"]),
    ("ResourceQuota", &[""]),
    ("SpotPolicy", &["spotwright.io"]),
];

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

    /// Another object in the same namespace.
    pub fn sibling(&self, kind: &str, name: &str) -> Self {
        Self::new(&self.namespace, kind, name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}/{}", self.namespace, self.kind, self.name)
    }
}

/// An object of a known or unknown kind.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    pub root: Field<'a>,
    /// In the API's letter case when the kind is known.
    pub kind: &'a str,
    /// `None` when there is no `apiVersion`, as in the items of a typed list.
    pub group: Option<&'a str>,
    /// False for all other kinds, and for another project's kind of the same name.
    pub known: bool,
}

impl<'a> Object<'a> {
    pub fn new(root: Field<'a>, kind: &'a str) -> Result<Self, Error> {
        let version = root.get("apiVersion")?.text()?;
        let group = version.map(|v| v.split_once('/').map_or("", |(group, _)| group));
        // Custom groups have a dot. Without one the group is built in, if perhaps the wrong one.
        let serves = |groups: &[&str]| {
            group.is_none_or(|g| {
                let built_in = !g.contains('.') && groups.iter().all(|ours| !ours.contains('.'));
                built_in || groups.iter().any(|ours| ours.eq_ignore_ascii_case(g))
            })
        };
        let served = || KINDS.iter().filter(|(_, groups)| serves(groups)).map(|(name, _)| *name);
        if let Some(kind) = served().find(|name| name.eq_ignore_ascii_case(kind)) {
            return Ok(Self { root, kind, group, known: true });
        }
        if let Some(meant) = served().find(|name| is_slip(kind, name)) {
            return Err(root
                .get("kind")?
                .refuse(format!("{} does not exist; write {meant}", quoted(kind))));
        }
        if !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            let problem = format!("{} may hold only ASCII letters and digits", quoted(kind));
            return Err(root.get("kind")?.refuse(problem));
        }
        Ok(Self { root, kind, group, known: false })
    }

    /// Calls `read` on an object from the API server. `kind` stands in where the object states none.
    pub fn with_json<T>(
        value: &Value,
        kind: &str,
        read: impl FnOnce(Object) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let text = |pointer| value.pointer(pointer).and_then(Value::as_str);
        let kind = text("/kind").unwrap_or(kind);
        let parts = [text("/metadata/namespace"), Some(kind), text("/metadata/name")];
        let place = Place::whole(&parts.into_iter().flatten().collect::<Vec<_>>().join("/"));
        let tree = Tree::from_json(value, &place)?;
        read(Object::new(Field::root(&tree, &place), kind)?)
    }

    pub fn at(self, path: &'a str) -> Result<Field<'a>, Error> {
        self.root.at(path)
    }

    /// Its name, or the prefix that the API server would make one from.
    pub fn name(self) -> Result<&'a str, Error> {
        let name = self.at("metadata.name")?;
        let given =
            if self.has_generated_name()? { self.at("metadata.generateName")? } else { name };
        segment(given)?
            .ok_or_else(|| name.error(format!("this {} has no metadata.name", self.kind)))
    }

    pub fn has_generated_name(self) -> Result<bool, Error> {
        Ok(self.at("metadata.name")?.text()?.is_none())
    }

    pub fn namespace(self) -> Result<&'a str, Error> {
        Ok(segment(self.at("metadata.namespace")?)?.unwrap_or("default"))
    }

    /// The key of a namespaced object.
    pub fn key(self) -> Result<Key, Error> {
        Ok(Key::new(self.namespace()?, self.kind, self.name()?))
    }

    /// The key of an object outside any namespace.
    pub fn cluster_key(self) -> Result<Key, Error> {
        Ok(Key::new("", self.kind, self.name()?))
    }

    /// The owner that is marked as its controller, or else its first.
    pub fn owner(self) -> Result<Option<Key>, Error> {
        let mut chosen = None;
        for owner in self.at("metadata.ownerReferences")?.items()? {
            if chosen.is_none() || owner.get("controller")?.flag()? {
                chosen = Some(owner);
            }
        }
        let Some(owner) = chosen else { return Ok(None) };
        let names = segment(owner.get("kind")?)?.zip(segment(owner.get("name")?)?);
        let namespace = self.namespace()?;
        Ok(names.map(|(kind, name)| Key::new(namespace, kind, name)))
    }

    pub fn is_being_deleted(self) -> Result<bool, Error> {
        Ok(self.at("metadata.deletionTimestamp")?.exists())
    }
}

/// One part of an id. Kubernetes allows neither character in names, and ids use both as separators.
fn segment(field: Field<'_>) -> Result<Option<&str>, Error> {
    match field.text()? {
        Some(text) if text.contains(['/', '#']) => {
            Err(field.refuse(format!("{} may not contain \"/\" or \"#\"", quoted(text))))
        }
        text => Ok(text),
    }
}
