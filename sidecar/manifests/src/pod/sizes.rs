//! Each container's CPU and memory, by which a pod that was shrunk in place is told from its template.

use std::collections::BTreeMap;

use serde_json::Value;
use spotwright_optimizer::{Bytes, Millicores, Resources};

use crate::document::Field;
use crate::error::Error;
use crate::object::Object;
use crate::resource_list::ResourceList;

/// Where Spotwright's resizing keeps a container's first size.
const ORIGINAL: &str = "placement.spotwright.io/original";
/// The Vertical Pod Autoscaler marks the pods that it sizes, and sizes their successors too.
const SIZED_BY_VPA: &str = "vpaUpdates";

/// Millicores and bytes by container.
type Sizes = BTreeMap<Box<str>, [u64; 2]>;

/// The requests of a pod's or a template's containers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ContainerSizes {
    now: Sizes,
    /// What a pod's own record says that it began with.
    first: Sizes,
}

impl ContainerSizes {
    /// Reads a Pod, or the template of a controller.
    pub fn of(object: &Value) -> Result<Self, Error> {
        Object::with_json(object, "Pod", |object| {
            Self::read(object.at("spec.template")?.present().unwrap_or(object.root))
        })
    }

    pub(crate) fn read(pod: Field) -> Result<Self, Error> {
        let (mut sizes, annotations) = (Self::default(), pod.at("metadata.annotations")?);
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
        let record: Value =
            record.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let first =
            ["cpuMillis", "memoryBytes"].map(|of| record[of]["request"].as_u64().unwrap_or(0));
        sizes.first.extend(record["container"].as_str().map(|name| (name.into(), first)));
        Ok(sizes)
    }

    /// How much more than this pod its successor will request, if any.
    pub fn regrowth(&self, template: Option<&Self>) -> Option<Resources> {
        let mut more = [0u64; 2];
        for (name, now) in &self.now {
            let fresh =
                template.and_then(|template| template.now.get(name)).or(self.first.get(name));
            for (sum, (fresh, now)) in more.iter_mut().zip(fresh.unwrap_or(now).iter().zip(now)) {
                *sum = sum.saturating_add(fresh.saturating_sub(*now));
            }
        }
        (more != [0; 2]).then(|| Resources::new(Millicores(more[0]), Bytes(more[1])))
    }
}
