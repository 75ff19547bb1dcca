//! Each container's CPU and memory.

use serde_json::Value;
use spotwright_core::cluster::ContainerSizes;

use crate::manifests::document::Field;
use crate::manifests::error::Error;
use crate::manifests::object::Object;
use crate::manifests::resource_list::ResourceList;

/// Where Spotwright's resizing keeps a container's first size.
const ORIGINAL: &str = "placement.spotwright.io/original";
/// The Vertical Pod Autoscaler marks the pods that it sizes, and sizes their successors too.
const SIZED_BY_VPA: &str = "vpaUpdates";

/// Reads a Pod, or the template of a controller.
pub fn container_sizes(object: &Value) -> Result<ContainerSizes, Error> {
    Object::with_json(object, "Pod", |object| {
        read_sizes(object.at("spec.template")?.present().unwrap_or(object.root))
    })
}

pub(crate) fn read_sizes(pod: Field) -> Result<ContainerSizes, Error> {
    let (mut sizes, annotations) = (ContainerSizes::default(), pod.at("metadata.annotations")?);
    if annotations.get(SIZED_BY_VPA)?.exists() {
        return Ok(sizes);
    }
    for container in
        pod.at("spec.containers")?.items()?.chain(pod.at("spec.initContainers")?.items()?)
    {
        let list = |path| ResourceList::read(container.at(path)?);
        let asked = list("resources.requests")?.or(&list("resources.limits")?).into_resources();
        let name = container.get("name")?.text()?.unwrap_or_default();
        sizes.now.insert(name.into(), [asked.cpu.0, asked.memory.0]);
    }
    let record = annotations.get(ORIGINAL)?.scalar();
    let record: Value = record.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let first = ["cpuMillis", "memoryBytes"].map(|of| record[of]["request"].as_u64().unwrap_or(0));
    sizes.first.extend(record["container"].as_str().map(|name| (name.into(), first)));
    Ok(sizes)
}
