//! Each container's CPU and memory.

use k8s_openapi::api::core::v1::PodSpec;
use kube::core::ObjectMeta;
use serde_json::Value;
use spotwright_core::cluster::ContainerSizes;

use super::requests::requirements;
use crate::error::Error;

/// Where Spotwright's resizing keeps a container's first size.
const ORIGINAL: &str = "placement.spotwright.io/original";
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
    let record = annotation(ORIGINAL).and_then(|text| serde_json::from_str(text).ok());
    let record: Value = record.unwrap_or_default();
    let first = ["cpuMillis", "memoryBytes"].map(|of| record[of]["request"].as_u64().unwrap_or(0));
    sizes.first.extend(record["container"].as_str().map(|name| (name.into(), first)));
    Ok(sizes)
}
