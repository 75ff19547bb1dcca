//! Which kind an object in a file is.

use kube::core::ObjectMeta;

use super::document::Field;
use crate::error::{Error, is_slip, quoted};

/// The kinds that a plan depends on, with the API groups that have served them.
const KINDS: [(&str, &[&str]); 27] = [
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
    ("PredictiveScaler", &["spotwright.io"]),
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

/// An object of a known or unknown kind.
#[derive(Clone, Copy)]
pub(super) struct Object<'a> {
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
        let version = root.get("apiVersion").scalar().filter(|version| !version.is_empty());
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
        let refuse = |problem| Err(root.get("kind").refuse(format!("{} {problem}", quoted(kind))));
        if let Some(meant) = served().find(|name| is_slip(kind, name)) {
            return refuse(format!("does not exist; write {meant}"));
        }
        if !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return refuse("may hold only ASCII letters and digits".into());
        }
        Ok(Self { root, kind, group, known: false })
    }

    pub fn metadata(self) -> Result<ObjectMeta, Error> {
        self.root.get("metadata").decode()
    }
}
