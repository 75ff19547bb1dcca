use serde_json::{Value, json};

use super::text;

/// A PersistentVolumeClaim, a PersistentVolume or a StorageClass.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct VolumeObject {
    /// The fields that decide a zone, as text, which is far smaller than a tree.
    json: Box<str>,
    /// Of a claim.
    pub volume: Option<String>,
    /// Of a claim.
    pub class: Option<String>,
    /// Of a class: its volumes are made where the pod is scheduled.
    pub waits_for_pod: bool,
    /// Of a volume or a class: it is block storage, which takes one of a node's attachments.
    pub attaches: bool,
}

impl VolumeObject {
    pub fn read(object: &Value) -> Self {
        let (meta, spec) = (&object["metadata"], &object["spec"]);
        let slim = json!({
            "apiVersion": object["apiVersion"],
            "kind": object["kind"],
            "metadata": {"name": meta["name"], "namespace": meta["namespace"], "labels": meta["labels"]},
            "spec": {
                "volumeName": spec["volumeName"],
                "storageClassName": spec["storageClassName"],
                "nodeAffinity": spec["nodeAffinity"],
            },
            "allowedTopologies": object["allowedTopologies"],
        });
        Self {
            json: slim.to_string().into(),
            volume: text(&spec["volumeName"]),
            class: text(&spec["storageClassName"]),
            waits_for_pod: object["volumeBindingMode"] == "WaitForFirstConsumer",
            attaches: spotwright_manifests::attaches_volumes(object),
        }
    }

    pub fn to_json(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}
