//! A pod's effective requests.
//!
//! A pod requests the larger of its containers plus all native sidecars, and any other init
//! container plus the sidecars declared before it. Pod-level resources replace that figure, and the
//! runtime's overhead comes on top.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, PodStatus, ResourceRequirements};

use crate::error::{Error, quoted};
use crate::objects::resource_list::ResourceList;
use crate::objects::value::{choice, text};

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
    pub fn read(
        spec: &PodSpec,
        status: Option<&PodStatus>,
        caveats: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let held = held_requests(status)?;
        let mut all_limits = ResourceList::default();
        let mut read = |container: &Container, is_lasting: bool| {
            let (requests, limits) = requirements(&container.resources, caveats)?;
            if is_lasting {
                all_limits = std::mem::take(&mut all_limits).plus(&limits);
            }
            Ok::<_, Error>(
                held.get(&container.name).into_iter().fold(requests.or(&limits), ResourceList::max),
            )
        };
        let containers = spec.containers.iter().map(|c| read(c, true)).collect::<Result<_, _>>()?;
        let mut init_containers = Vec::new();
        for container in spec.init_containers.iter().flatten() {
            let is_sidecar = is_sidecar(container)?;
            init_containers.push((read(container, is_sidecar)?, is_sidecar));
        }
        let (pod_requests, pod_limits) = requirements(&spec.resources, caveats)?;
        let overhead = ResourceList::read_requested(&spec.overhead)?;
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

pub(super) fn is_sidecar(init_container: &Container) -> Result<bool, Error> {
    let policies = [("Always", true), ("OnFailure", false), ("Never", false)];
    Ok(choice("restartPolicy", text(&init_container.restart_policy), &policies)?.unwrap_or(false))
}

/// The requests and limits of a container or a whole pod.
pub(super) fn requirements(
    resources: &Option<ResourceRequirements>,
    caveats: &mut Vec<String>,
) -> Result<(ResourceList, ResourceList), Error> {
    let Some(ResourceRequirements { requests, limits, .. }) = resources else {
        return Ok(Default::default());
    };
    let lists = (ResourceList::read_requested(requests)?, ResourceList::read_requested(limits)?);
    let mut stated = requests.iter().chain(limits).flatten();
    let memory = stated.find(|(name, _)| name.eq_ignore_ascii_case("memory"));
    // The API server prints 1.2Gi as 1288490188800m, so only a small figure is a mistake.
    let tiny = lists.0.clone().or(&lists.1).take_memory().is_some_and(|bytes| bytes.0 < 1 << 10);
    if let Some((_, memory)) = memory.filter(|(_, memory)| tiny && memory.0.ends_with('m')) {
        let memory = quoted(&memory.0);
        caveats.push(format!("memory {memory} is in thousandths of a byte; mebibytes are Mi"));
    }
    Ok(lists)
}

/// What each container holds now. During an in-place resize the scheduler counts the larger figure.
fn held_requests(status: Option<&PodStatus>) -> Result<BTreeMap<&String, ResourceList>, Error> {
    let lists =
        status.into_iter().flat_map(|s| [&s.container_statuses, &s.init_container_statuses]);
    let held = lists.flatten().flatten().filter_map(|container| {
        let requests = container.resources.as_ref()?.requests.as_ref();
        Some(ResourceList::read(requests).map(|requests| (&container.name, requests)))
    });
    held.collect()
}
