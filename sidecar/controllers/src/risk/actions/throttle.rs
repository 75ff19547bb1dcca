//! Halves a running pod's CPU limits in place, though never down to its requests.
//!
//! A container with no limit is left alone, since Kubernetes would not let one be taken off again.

use k8s_openapi::api::core::v1::{Container, Pod};
use kube::api::Patch;
use serde_json::json;
use spotwright_control::risk::action_log::{LimitChange, PodRef};
use spotwright_control::risk::throttled_limit;
use spotwright_k8s::quantity::parse_cpu;
use spotwright_k8s::writer::Writer;

use super::{Result, Run, spec_patch};

pub(super) async fn prepare(writer: &Writer, pod: &PodRef) -> Result<Vec<LimitChange>> {
    let fresh = get(writer, pod).await?.ok_or("it is gone")?;
    let limits: Vec<_> = containers(&fresh).filter_map(lowered).collect();
    let why = "no container has a CPU limit over its request that can change without a restart";
    if limits.is_empty() { Err(why.into()) } else { Ok(limits) }
}

pub(super) async fn apply(
    writer: &Writer,
    pod: &PodRef,
    limits: &[LimitChange],
    run: Run,
) -> Result<String> {
    swap(writer, pod, limits, run).await?.ok_or("its limits have just changed".into())
}

pub(super) async fn undo(writer: &Writer, pod: &PodRef, limits: &[LimitChange]) -> Result<String> {
    let mut reversed = limits.to_vec();
    reversed.iter_mut().for_each(|limit| std::mem::swap(&mut limit.from, &mut limit.to));
    let swapped = swap(writer, pod, &reversed, Run::Real).await?;
    Ok(swapped.unwrap_or_else(|| "the pod is gone, or others have set its limits".into()))
}

/// Changes each limit that is still its `from`. `None` if none is.
async fn swap(
    writer: &Writer,
    pod: &PodRef,
    limits: &[LimitChange],
    run: Run,
) -> Result<Option<String>> {
    let Some(fresh) = get(writer, pod).await? else { return Ok(None) };
    let (mut patches, mut done) = (Vec::new(), Vec::new());
    for LimitChange { container, from, to } in limits {
        let current = containers(&fresh).find(|c| c.name == *container).and_then(cpu_limit);
        if current.is_some_and(|current| millicores(current) == millicores(from)) {
            patches.push(json!({"name": container, "resources": {"limits": {"cpu": to}}}));
            done.push(format!("{container} from {from} to {to}"));
        }
    }
    if done.is_empty() {
        return Ok(None);
    }
    // Only a strategic patch merges containers by name.
    let patch = spec_patch(fresh.metadata.resource_version, json!({"containers": patches}));
    let (api, patch) = (writer.api::<Pod>(&pod.namespace), Patch::Strategic(patch));
    writer.send(api.patch_subresource("resize", &pod.name, &run.params(), &patch)).await?;
    Ok(Some(format!("set the CPU limit of {}", done.join(", "))))
}

/// `None` if the pod is gone, even if another has its name.
async fn get(writer: &Writer, pod: &PodRef) -> Result<Option<Pod>> {
    let found = writer.send_opt(writer.api::<Pod>(&pod.namespace).get(&pod.name)).await?;
    Ok(found.filter(|found| found.metadata.uid.as_deref() == Some(&pod.uid)))
}

fn containers(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec.iter().flat_map(|spec| &spec.containers)
}

fn lowered(container: &Container) -> Option<LimitChange> {
    let mut policies = container.resize_policy.iter().flatten();
    let restarts = policies.any(|p| p.resource_name == "cpu" && p.restart_policy != "NotRequired");
    let from = cpu_limit(container).filter(|_| !restarts)?;
    let requests = container.resources.as_ref()?.requests.as_ref();
    let request = requests.and_then(|requests| millicores(&requests.get("cpu")?.0));
    let to = throttled_limit(request.unwrap_or(0), millicores(from)?)?;
    Some(LimitChange { container: container.name.clone(), from: from.into(), to: format!("{to}m") })
}

fn cpu_limit(container: &Container) -> Option<&str> {
    Some(&container.resources.as_ref()?.limits.as_ref()?.get("cpu")?.0)
}

fn millicores(quantity: &str) -> Option<u64> {
    parse_cpu(quantity).ok().map(|cpu| cpu.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to(request: &str, limit: Option<&str>, policy: &str) -> Option<String> {
        let limits = limit.map(|limit| json!({"cpu": limit}));
        let resources = json!({"requests": {"cpu": request}, "limits": limits});
        let policy = json!([{"resourceName": "cpu", "restartPolicy": policy}]);
        let container = json!({"name": "web", "resources": resources, "resizePolicy": policy});
        lowered(&serde_json::from_value(container).unwrap()).map(|l| l.to)
    }

    #[test]
    fn halves_a_limit_but_keeps_it_over_the_request() {
        assert_eq!(to("100m", Some("2"), "NotRequired").unwrap(), "1000m");
        assert_eq!(to("1500m", Some("2"), "NotRequired").unwrap(), "1501m");
    }

    #[test]
    fn leaves_what_has_no_slack_could_not_be_restored_or_would_restart() {
        assert_eq!(to("2", Some("2"), "NotRequired"), None);
        assert_eq!(to("1", None, "NotRequired"), None);
        assert_eq!(to("1", Some("4"), "RestartContainer"), None);
    }
}
