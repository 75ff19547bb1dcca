//! The one container of a pod that we may resize, or have resized.

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use serde_json::{Value, json};
use spotwright_control::placement::{Progress, Resizable, Resource, Size};
use spotwright_k8s::objects::pod_condition;

use super::original::Original;
use crate::placement::annotations::{Annotations, amount};

/// `None` for a pod that has not opted in, or is not running. An error says why it cannot be resized.
pub(crate) fn read_resizable(
    pod: &v1::Pod,
    annotations: &Annotations,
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

    let kept = record.as_ref().map_or([None; 2], |record| record.sizes);
    let original = [0, 1].map(|at: usize| kept[at].unwrap_or(current[at]));
    let status = status.container_statuses.iter().flatten().find(|status| status.name == name);
    for (at, resource) in Resource::ALL.map(Resource::name).into_iter().enumerate() {
        let policy = container
            .resize_policy
            .iter()
            .flatten()
            .find(|policy| policy.resource_name == resource);
        let obstacle = if bounds[at].is_none() && original[at] == current[at] {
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
        return Err(format!("{resource} of the container {name:?} cannot be resized: {obstacle}"));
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

/// The annotation that records the originals of the `changed` resources, if there are any.
pub(super) fn originals(pod: &Resizable, changed: [bool; 2]) -> Option<String> {
    let sizes = [0, 1].map(|at: usize| changed[at].then_some(pod.original[at]));
    changed.contains(&true).then(|| Original { container: pod.container.clone(), sizes }.to_text())
}

/// A strategic merge patch for `pods/resize`, with only what changes.
pub(super) fn resize_patch(pod: &Resizable, sizes: [Size; 2], resource_version: &str) -> Value {
    let mut resources = json!({});
    for ((resource, new), old) in Resource::ALL.into_iter().zip(sizes).zip(pod.current) {
        if new.request != old.request {
            resources["requests"][resource.name()] = text(resource, new.request).into();
        }
        if let Some(limit) = new.limit.filter(|_| new.limit != old.limit) {
            resources["limits"][resource.name()] = text(resource, limit).into();
        }
    }
    json!({
        "metadata": {"resourceVersion": resource_version},
        "spec": {"containers": [{"name": pod.container, "resources": resources}]},
    })
}

/// As a Kubernetes quantity.
pub(super) fn text(resource: Resource, amount: u64) -> String {
    match resource {
        Resource::Cpu => format!("{amount}m"),
        Resource::Memory if amount.is_multiple_of(1 << 20) => format!("{}Mi", amount >> 20),
        Resource::Memory => amount.to_string(),
    }
}

fn sizes(resources: &v1::ResourceRequirements) -> Result<[Size; 2], String> {
    let size = |resource| -> Result<Size, String> {
        let limit = amount(&resources.limits, resource)?.filter(|limit| *limit > 0);
        Ok(Size { request: amount(&resources.requests, resource)?.unwrap_or(0), limit })
    };
    Ok([size(Resource::Cpu)?, size(Resource::Memory)?])
}

fn progress(pod: &v1::Pod, container: Option<&v1::ContainerStatus>) -> Progress {
    let holds = |kind| pod_condition(pod, kind).filter(|condition| condition.status == "True");
    let Some(condition) = holds("PodResizePending").or(holds("PodResizeInProgress")) else {
        return Progress::Settled;
    };
    let in_force = container.and_then(|status| sizes(status.resources.as_ref()?).ok());
    in_force
        .filter(|_| condition.reason.as_deref() == Some("Infeasible"))
        .map_or(Progress::Pending, Progress::Infeasible)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod() -> Value {
        let resources = json!({"requests": {"cpu": "500m"}, "limits": {"cpu": "1"}});
        json!({
            "metadata": {"annotations": {"placement.spotwright.io/resize-cpu": "100m..2"}},
            "spec": {"containers": [{"name": "web", "resources": resources}, {"name": "proxy"}]},
            "status": {"phase": "Running"},
        })
    }

    fn read(pod: &Value) -> Result<Option<Resizable>, String> {
        let pod = serde_json::from_value(pod.clone()).unwrap();
        read_resizable(&pod, &Annotations::read(&pod))
    }

    #[test]
    fn patches_only_what_changes_in_the_first_container() {
        let resizable = read(&pod()).unwrap().unwrap();
        let sizes = [Size { request: 200, limit: Some(1000) }, resizable.current[1]];
        let expected = json!([{"name": "web", "resources": {"requests": {"cpu": "200m"}}}]);
        assert_eq!(resize_patch(&resizable, sizes, "7")["spec"]["containers"], expected);
    }

    #[test]
    fn leaves_alone_a_resource_that_it_never_changed() {
        let mut pod = pod();
        let record = originals(&read(&pod).unwrap().unwrap(), [true, false]);
        pod["metadata"]["annotations"][crate::placement::annotations::ORIGINAL] = json!(record);
        pod["spec"]["containers"][0]["resources"]["requests"] =
            json!({"cpu": "700m", "memory": "1Gi"});
        let original = read(&pod).unwrap().unwrap().original;
        assert_eq!(original.map(|size| size.request), [500, 1 << 30]);
    }

    #[test]
    fn says_why_a_container_cannot_be_resized() {
        let changed = |change: fn(&mut Value)| {
            let mut pod = pod();
            change(&mut pod);
            read(&pod).unwrap_err()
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
