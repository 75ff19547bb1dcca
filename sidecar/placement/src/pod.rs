//! The little that we keep of a Pod.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::Value;
use spotwright_agents::placement::Load;
use spotwright_manifests::Context;

use crate::annotations::Annotations;
use crate::resizing::Resizable;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// Such as `default/Deployment/web`. A bare pod is its own.
    pub workload: String,
    pub node: Option<String>,
    pub requests: Load,
    pub running: bool,
    /// Its annotation.
    pub io_heavy: Option<bool>,
    pub has_volume_claim: bool,
    pub resizable: Option<Box<Resizable>>,
    /// What is wrong with its annotations.
    pub mistakes: Vec<String>,
}

impl Pod {
    pub fn read(object: &Value) -> Result<Self, String> {
        let live = Context::default().pod(object).map_err(|error| error.to_string())?.value;
        let mut annotations = Annotations::read(object);
        // A mistake in one bound must not read as a wish to undo the resize.
        let resizable = match annotations.mistakes.is_empty() {
            true => Resizable::read(object, &annotations),
            false => Ok(None),
        };
        let resizable = resizable.unwrap_or_else(|mistake| {
            annotations.mistakes.push(mistake);
            None
        });
        let requests = &live.pod.requests;
        let (cpu, memory) = (requests.cpu.vcpus(), requests.memory.0 as f64);
        let mut volumes = object["spec"]["volumes"].as_array().into_iter().flatten();
        Ok(Self {
            namespace: live.pod.namespace,
            name: live.name,
            uid: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            workload: live.workload,
            node: live.node,
            requests: Load { cpu, memory, storage: 0.0 },
            running: object["status"]["phase"] == "Running",
            io_heavy: annotations.io_heavy,
            has_volume_claim: volumes.any(|volume| {
                volume["persistentVolumeClaim"].is_object() || volume["ephemeral"].is_object()
            }),
            resizable: resizable.map(Box::new),
            mistakes: annotations.mistakes,
        })
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// As the decision log names it.
    pub fn subject(&self) -> String {
        format!("{}/Pod/{}", self.namespace, self.name)
    }

    pub fn id(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.uid, &self.name).hash(&mut hasher);
        hasher.finish()
    }

    pub fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }
}
