//! The one container of a pod that we may resize, or have resized.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use spotwright_control::placement::Original;
use spotwright_core::cluster::{Progress, Resizable, Resource, Size};

use super::holding;
use super::options::{Placement, quantity};

/// `None` for a pod that has not opted in, or is not running. An error says why it cannot be resized.
pub(super) fn read_resizable(
    pod: &v1::Pod,
    annotations: &Placement,
) -> Result<Option<Resizable>, String> {
    let record = annotations.original.map(Original::parse).transpose()?;
    let Some((spec, status)) = pod.spec.as_ref().zip(pod.status.as_ref()) else {
        return Ok(None);
    };
    let is_live =
        status.phase.as_deref() == Some("Running") && pod.metadata.deletion_timestamp.is_none();
    if !is_live || (record.is_none() && annotations.bounds == [None, None]) {
        return Ok(None);
    }
    let default = pod.annotations().get("kubectl.kubernetes.io/default-container");
    let default = default.or(spec.containers.first().map(|first| &first.name));
    let wanted = annotations.container.or(default.map(String::as_str)).unwrap_or_default();
    let name = record.as_ref().map_or(wanted, |record| &record.container);
    let container = (spec.containers.iter().find(|container| container.name == name))
        .ok_or_else(|| format!("there is no container {name:?} to resize"))?;
    let current = sizes(&container.resources.clone().unwrap_or_default())?;
    // When the annotation turns to another container, the first gets its size back.
    let bounds = if name == wanted { annotations.bounds } else { [None, None] };

    let kept = record.as_ref().map_or([None; 2], |record| [record.cpu_millis, record.memory_bytes]);
    let original = [0, 1].map(|at: usize| kept[at].unwrap_or(current[at]));
    let status = status.container_statuses.iter().flatten().find(|status| status.name == name);
    for (at, resource) in Resource::ALL.map(Resource::name).into_iter().enumerate() {
        let mut policies = container.resize_policy.iter().flatten();
        let policy = policies.find(|policy| policy.resource_name == resource);
        let why = if bounds[at].is_none() && original[at] == current[at] {
            continue;
        } else if policy.is_some_and(|policy| policy.restart_policy == "RestartContainer") {
            "its resizePolicy would restart it"
        } else if original[at].request == 0 || current[at].request == 0 {
            "it requests none"
        } else if spec.resources.as_ref().is_some_and(|own| *own != Default::default()) {
            "the pod has resources of its own"
        } else {
            continue;
        };
        return Err(format!("{resource} of the container {name:?} cannot be resized: {why}"));
    }
    Ok(Some(Resizable {
        resource_version: pod.resource_version().unwrap_or_default(),
        container: name.into(),
        original,
        recorded: kept.map(|size| size.is_some()),
        oom_killed: status.is_some_and(|status| {
            let ends = [&status.state, &status.last_state].into_iter().flatten();
            ends.flat_map(|state| &state.terminated)
                .any(|end| end.reason.as_deref() == Some("OOMKilled"))
        }),
        current,
        bounds,
        progress: progress(pod, status),
    }))
}

fn sizes(resources: &v1::ResourceRequirements) -> Result<[Size; 2], String> {
    let size = |resource: Resource| -> Result<Size, String> {
        let amount = |list: &Option<BTreeMap<String, Quantity>>| {
            let text = list.as_ref().and_then(|list| list.get(resource.name()));
            text.map(|text| quantity(resource, &text.0)).transpose()
        };
        let limit = amount(&resources.limits)?.filter(|limit| *limit > 0);
        Ok(Size { request: amount(&resources.requests)?.unwrap_or(0), limit })
    };
    Ok([size(Resource::Cpu)?, size(Resource::Memory)?])
}

fn progress(pod: &v1::Pod, container: Option<&v1::ContainerStatus>) -> Progress {
    let Some(condition) = holding(pod, "PodResizePending").or(holding(pod, "PodResizeInProgress"))
    else {
        return Progress::Settled;
    };
    let in_force = container.and_then(|status| sizes(status.resources.as_ref()?).ok());
    in_force
        .filter(|_| condition.reason.as_deref() == Some("Infeasible"))
        .map_or(Progress::Pending, Progress::Infeasible)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use spotwright_control::placement::ORIGINAL;
    use spotwright_core::cluster::AgentOptions;

    use super::*;

    fn pod() -> Value {
        let resources = json!({"requests": {"cpu": "500m"}, "limits": {"cpu": "1"}});
        json!({
            "metadata": {"annotations": {"placement.spotwright.io/resize-cpu": "100m..2"}},
            "spec": {"containers": [{"name": "web", "resources": resources}, {"name": "proxy"}]},
            "status": {"phase": "Running"},
        })
    }

    fn read(pod: &Value) -> AgentOptions {
        super::super::options::read(&serde_json::from_value(pod.clone()).unwrap())
    }

    #[test]
    fn leaves_alone_a_resource_that_it_never_changed() {
        let mut pod = pod();
        let record = Original::of(&read(&pod).resizable.unwrap(), [true, false]).unwrap();
        pod["metadata"]["annotations"][ORIGINAL] = json!(record.to_text());
        pod["spec"]["containers"][0]["resources"]["requests"] =
            json!({"cpu": "700m", "memory": "1Gi"});
        let original = read(&pod).resizable.unwrap().original;
        assert_eq!(original.map(|size| size.request), [500, 1 << 30]);
    }

    #[test]
    fn says_why_a_container_cannot_be_resized() {
        let changed = |change: fn(&mut Value)| {
            let mut pod = pod();
            change(&mut pod);
            read(&pod).placement_mistakes.remove(0)
        };
        const CONTAINER: &str = "placement.spotwright.io/resize-container";
        let restarting = changed(|pod| {
            let policy = json!([{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]);
            pod["spec"]["containers"][0]["resizePolicy"] = policy;
        });
        assert!(restarting.contains("would restart"), "{restarting}");
        let bare = changed(|pod| pod["metadata"]["annotations"][CONTAINER] = "proxy".into());
        assert!(bare.contains("requests none"), "{bare}");
        let absent = changed(|pod| pod["metadata"]["annotations"][CONTAINER] = "wep".into());
        assert!(absent.contains("no container \"wep\""), "{absent}");
    }
}
