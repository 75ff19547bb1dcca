//! The little that we keep of a Pod.

use k8s_openapi::api::core::v1;
use spotwright_control::placement::{Load, Pod};
use spotwright_k8s::crds::manifest;
use spotwright_k8s::manifests::Context;

use crate::placement::annotations::Annotations;
use crate::placement::resizing::read_resizable;

pub(crate) fn read_pod(object: &v1::Pod) -> Result<Pod, String> {
    let live = Context::default().pod(&manifest(object)).map_err(|error| error.to_string())?.value;
    let mut annotations = Annotations::read(object);
    // A mistake in one bound must not read as a wish to undo the resize.
    let resizable = match annotations.mistakes.is_empty() {
        true => read_resizable(object, &annotations),
        false => Ok(None),
    };
    let resizable = resizable.unwrap_or_else(|mistake| {
        annotations.mistakes.push(mistake);
        None
    });
    let requests = &live.pod.requests;
    let (cpu, memory) = (requests.cpu.vcpus(), requests.memory.0 as f64);
    let mut volumes = object.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    Ok(Pod {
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
        has_volume_claim: volumes
            .any(|volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()),
        resizable: resizable.map(Box::new),
        mistakes: annotations.mistakes,
    })
}
