//! Each container's CPU and memory.

use k8s_openapi::api::core::v1::PodSpec;
use kube::core::ObjectMeta;
use spotwright_control::placement::{ORIGINAL, Original};
use spotwright_core::cluster::ContainerSizes;

use super::requests::requirements;
use crate::error::Error;

/// The Vertical Pod Autoscaler marks the pods that it sizes, and sizes their successors too.
const SIZED_BY_VPA: &str = "vpaUpdates";

/// Of a Pod, or of the template of a controller.
pub fn container_sizes(
    metadata: Option<&ObjectMeta>,
    spec: Option<&PodSpec>,
) -> Result<ContainerSizes, Error> {
    let annotation = |key| metadata?.annotations.as_ref()?.get(key);
    let mut sizes = ContainerSizes::default();
    let Some(spec) = spec.filter(|_| annotation(SIZED_BY_VPA).is_none()) else { return Ok(sizes) };
    for container in spec.containers.iter().chain(spec.init_containers.iter().flatten()) {
        let (requests, limits) = requirements(&container.resources, &mut Vec::new())?;
        let asked = requests.or(&limits).into_resources();
        sizes.now.insert(container.name.as_str().into(), [asked.cpu.0, asked.memory.0]);
    }
    if let Some(record) = annotation(ORIGINAL).and_then(|text| Original::parse(text).ok()) {
        let first =
            [record.cpu_millis, record.memory_bytes].map(|own| own.map_or(0, |size| size.request));
        sizes.first.insert(record.container.into(), first);
    }
    Ok(sizes)
}
