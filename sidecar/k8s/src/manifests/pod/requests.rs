//! A pod's effective requests.
//!
//! A pod requests the larger of its containers plus all native sidecars, and any other init
//! container plus the sidecars declared before it. Pod-level resources replace that figure, and the
//! runtime's overhead comes on top.

use std::collections::BTreeMap;

use crate::manifests::document::Field;
use crate::manifests::error::{Error, quoted};
use crate::manifests::resource_list::ResourceList;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Requests {
    containers: Vec<ResourceList>,
    /// In order, each with whether it is a native sidecar.
    init_containers: Vec<(ResourceList, bool)>,
    pod_requests: ResourceList,
    pod_limits: ResourceList,
    overhead: ResourceList,
    /// The limits that its containers state, summed.
    pub limits: ResourceList,
}

impl Requests {
    pub fn read(spec: Field, status: Field, caveats: &mut Vec<String>) -> Result<Self, Error> {
        let held = held_requests(status)?;
        let mut all_limits = ResourceList::default();
        let mut read = |container: Field, is_lasting: bool| {
            let (requests, limits) = requirements(container, caveats)?;
            let requests = requests.or(&limits);
            if is_lasting {
                all_limits = std::mem::take(&mut all_limits).plus(&limits);
            }
            Ok(match container.get("name")?.text()?.and_then(|name| held.get(name)) {
                Some(held) => requests.max(held),
                None => requests,
            })
        };
        let containers = spec.get("containers")?.each(|c| read(c, true))?;
        if containers.is_empty() {
            return Err(spec.error(
                "the pod has no containers; check the indentation, and apply patches first, as with `kustomize build`",
            ));
        }
        let init_containers =
            spec.get("initContainers")?.each(|c| Ok((read(c, is_sidecar(c)?)?, is_sidecar(c)?)))?;
        let (pod_requests, pod_limits) = requirements(spec, caveats)?;
        let overhead = ResourceList::read_requested(spec.get("overhead")?)?;
        let limits = pod_limits.clone().or(&all_limits);
        Ok(Self { containers, init_containers, pod_requests, pod_limits, overhead, limits })
    }

    /// `defaults` are a LimitRange's for each container, and `overhead` is the RuntimeClass's.
    pub fn effective(&self, defaults: &ResourceList, overhead: &ResourceList) -> ResourceList {
        let (mut sidecars, mut peak) = (ResourceList::default(), ResourceList::default());
        for (requests, is_sidecar) in &self.init_containers {
            let running = requests.clone().or(defaults).plus(&sidecars);
            peak = peak.max(&running);
            if *is_sidecar {
                sidecars = running;
            }
        }
        let steady =
            self.containers.iter().fold(sidecars, |sum, c| sum.plus(&c.clone().or(defaults)));
        let requests = self.pod_requests.clone().or(&steady.max(&peak)).or(&self.pod_limits);
        requests.plus(if self.overhead.is_empty() { overhead } else { &self.overhead })
    }
}

pub(super) fn is_sidecar(init_container: Field) -> Result<bool, Error> {
    let policies = [("Always", true), ("OnFailure", false), ("Never", false)];
    Ok(init_container.get("restartPolicy")?.choice(&policies)?.unwrap_or(false))
}

/// The requests and limits of a container or a whole pod.
fn requirements(
    holder: Field,
    caveats: &mut Vec<String>,
) -> Result<(ResourceList, ResourceList), Error> {
    for key in ["requests", "limits"] {
        if let Some(stray) = holder.get(key)?.present() {
            return Err(stray.refuse("belongs under resources; indent it"));
        }
    }
    let resources = holder.without_slips(&["resources"])?.get("resources")?;
    resources.only(&["requests", "limits", "claims"])?;
    let (requests, limits) = (resources.get("requests")?, resources.get("limits")?);
    let memory = requests.get("memory")?.text()?.or(limits.get("memory")?.text()?);
    let lists = (ResourceList::read_requested(requests)?, ResourceList::read_requested(limits)?);
    // The API server prints 1.2Gi as 1288490188800m, so only a small figure is a mistake.
    let tiny = lists.0.clone().or(&lists.1).take_memory().is_some_and(|bytes| bytes.0 < 1 << 10);
    if let Some(memory) = memory.filter(|text| tiny && text.ends_with('m')) {
        caveats.push(format!(
            "memory {} is in thousandths of a byte; mebibytes are Mi",
            quoted(memory)
        ));
    }
    Ok(lists)
}

/// What each container holds now. During an in-place resize the scheduler counts the larger figure.
fn held_requests(status: Field<'_>) -> Result<BTreeMap<&str, ResourceList>, Error> {
    let (main, init) = (status.get("containerStatuses")?, status.get("initContainerStatuses")?);
    let mut held = BTreeMap::new();
    for container in main.items()?.chain(init.items()?) {
        let requests = ResourceList::read(container.at("resources.requests")?)?;
        held.extend(container.get("name")?.text()?.map(|name| (name, requests)));
    }
    Ok(held)
}
