//! Halves a running pod's CPU limits in place, though never down to its requests.
//!
//! A container with no limit is left alone, since Kubernetes would not let one be taken off again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_k8s::quantity::parse_cpu;

use crate::risk::api::{Api, Run, Trouble, items};
use crate::risk::ledger::AtRisk;

/// The least that the kernel enforces.
const LEAST_MILLICORES: u64 = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::risk) struct Limit {
    container: String,
    from: String,
    to: String,
}

pub(super) async fn prepare(api: &Api, pod: &AtRisk) -> Result<Vec<Limit>, Trouble> {
    let fresh = api.get(&pod.path()).await?.ok_or("it is gone")?;
    let limits: Vec<_> = items(&fresh["spec"]["containers"]).filter_map(lowered).collect();
    if limits.is_empty() {
        return Err(
            "no container has a CPU limit over its request that can change without a restart"
                .into(),
        );
    }
    Ok(limits)
}

fn lowered(container: &Value) -> Option<Limit> {
    let restarts = |policy: &Value| {
        policy["resourceName"] == "cpu" && policy["restartPolicy"] != "NotRequired"
    };
    let (limit, request) = (cpu(container, "limits")?, cpu(container, "requests").unwrap_or(0));
    // A limit equal to the request could change the pod's QoS class, which a resize may not.
    let to = (limit / 2).max(request.saturating_add(1)).max(LEAST_MILLICORES);
    (to < limit && !items(&container["resizePolicy"]).any(restarts)).then_some(Limit {
        container: container["name"].as_str()?.into(),
        from: container["resources"]["limits"]["cpu"].as_str()?.into(),
        to: format!("{to}m"),
    })
}

fn cpu(container: &Value, side: &str) -> Option<u64> {
    millicores(container["resources"][side]["cpu"].as_str()?)
}

fn millicores(quantity: &str) -> Option<u64> {
    parse_cpu(quantity).ok().map(|cpu| cpu.0)
}

pub(super) async fn apply(
    api: &Api,
    pod: &AtRisk,
    limits: &[Limit],
    run: Run,
) -> Result<String, Trouble> {
    swap(api, pod, limits, run).await?.ok_or("its limits have just changed".into())
}

pub(super) async fn undo(api: &Api, pod: &AtRisk, limits: &[Limit]) -> Result<String, Trouble> {
    let reversed =
        |limit: &Limit| Limit { from: limit.to.clone(), to: limit.from.clone(), ..limit.clone() };
    let swapped =
        swap(api, pod, &limits.iter().map(reversed).collect::<Vec<_>>(), Run::Real).await?;
    Ok(swapped.unwrap_or_else(|| "the pod is gone, or others have set its limits".into()))
}

/// Changes each limit that is still its `from`. `None` if none is.
async fn swap(
    api: &Api,
    pod: &AtRisk,
    limits: &[Limit],
    run: Run,
) -> Result<Option<String>, Trouble> {
    let same = |fresh: &Value| fresh["metadata"]["uid"] == *pod.uid;
    let Some(fresh) = api.get(&pod.path()).await?.filter(same) else { return Ok(None) };
    let (mut containers, mut done) = (Vec::new(), Vec::new());
    for Limit { container, from, to } in limits {
        let unchanged = |c: &Value| c["name"] == *container && cpu(c, "limits") == millicores(from);
        if items(&fresh["spec"]["containers"]).any(unchanged) {
            containers.push(json!({"name": container, "resources": {"limits": {"cpu": to}}}));
            done.push(format!("{container} from {from} to {to}"));
        }
    }
    if done.is_empty() {
        return Ok(None);
    }
    api.patch(&format!("{}/resize", pod.path()), &fresh, json!({"containers": containers}), run)
        .await?;
    Ok(Some(format!("set the CPU limit of {}", done.join(", "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to(request: &str, limit: Option<&str>, policy: &str) -> Option<String> {
        let resources = json!({"requests": {"cpu": request}, "limits": {"cpu": limit}});
        let policy = json!([{"resourceName": "cpu", "restartPolicy": policy}]);
        lowered(&json!({"name": "web", "resources": resources, "resizePolicy": policy}))
            .map(|l| l.to)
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
