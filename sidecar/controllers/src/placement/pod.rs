//! The little that we keep of a Pod.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::core::v1;
use spotwright_control::placement::Load;
use spotwright_k8s::crds::manifest;
use spotwright_k8s::manifests::Context;

use crate::placement::annotations::Annotations;
use crate::placement::resizing::Resizable;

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
    pub fn read(object: &v1::Pod) -> Result<Self, String> {
        let live =
            Context::default().pod(&manifest(object)).map_err(|error| error.to_string())?.value;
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
        let mut volumes = object.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        Ok(Self {
            namespace: live.pod.namespace,
            name: live.name,
            uid: object.metadata.uid.clone().unwrap_or_default(),
            workload: live.workload,
            node: live.node,
            requests: Load { cpu, memory, storage: 0.0 },
            running: object
                .status
                .as_ref()
                .is_some_and(|status| status.phase.as_deref() == Some("Running")),
            io_heavy: annotations.io_heavy,
            has_volume_claim: volumes.any(|volume| {
                volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()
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
}
