//! Evicts a pod, after tainting its node so that the scheduler prefers another for its successor.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};
use spotwright_core::names::DO_NOT_DISRUPT;

use super::Candidate;
use crate::risk::api::{Api, Run, Trouble, items};
use crate::risk::ledger::AtRisk;

/// Its effect is `PreferNoSchedule`, so that one left behind strands no pod.
const TAINT: &str = "risk.spotwright.io/at-risk";

pub(super) fn screen(candidate: &Candidate) -> Result<(), Trouble> {
    let Candidate { assessment, pod, safe, .. } = candidate;
    let has_peer = assessment.pods.iter().any(|other| {
        other.view.workload == pod.view.workload
            && other.view.uid != pod.view.uid
            && other.watched.ready
            && !other.view.terminating
            && !assessment.node_of(other).leaving
            && !candidate.is_migrated(other)
    });
    if !pod.view.movable {
        Err("it is marked do-not-disrupt, or no controller would replace it".into())
    } else if candidate.at_risk.namespace == "kube-system" {
        Err("no pod of kube-system is migrated".into())
    } else if candidate.came_back {
        Err("its workload came back to this node after the last migration".into())
    } else if !has_peer {
        Err("no other pod of its workload is ready".into())
    } else if assessment.safer_nodes(pod, *safe).next().is_none() {
        Err("no node that it would be safer on has room for it".into())
    } else {
        Ok(())
    }
}

pub(super) async fn prepare(api: &Api, candidate: &Candidate<'_>) -> Result<(), Trouble> {
    let at_risk = candidate.at_risk;
    let node = api.get(&node_path(&at_risk.node)).await?.ok_or("its node is gone")?;
    if node["metadata"]["annotations"][DO_NOT_DISRUPT]
        .as_str()
        .is_some_and(|value| value != "false")
    {
        return Err("its node is marked do-not-disrupt".into());
    }
    // The eviction checks this again, but the client takes its refusal for throttling and tries on.
    let fresh = api.get(&at_risk.path()).await?.ok_or("it is gone")?;
    let budgets = format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", at_risk.namespace);
    if let Some(budget) = api.list(&budgets).await?.iter().find(|budget| forbids(budget, &fresh)) {
        let name = &budget["metadata"]["name"];
        return Err(Trouble::Refused(format!("the PodDisruptionBudget {name} allows no eviction")));
    }
    Ok(())
}

fn forbids(budget: &Value, pod: &Value) -> bool {
    let selector = LabelSelector::deserialize(&budget["spec"]["selector"]).ok();
    let labels = Deserialize::deserialize(&pod["metadata"]["labels"]).unwrap_or_default();
    let covers =
        selector.and_then(|s| Selector::try_from(s).ok()).is_some_and(|s| s.matches(&labels));
    covers && budget["status"]["disruptionsAllowed"].as_u64().is_none_or(|allowed| allowed == 0)
}

pub(super) async fn apply(api: &Api, pod: &AtRisk, run: Run) -> Result<String, Trouble> {
    set_taint(api, &pod.node, true, run).await?;
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}, "dryRun": (run == Run::Dry).then_some(["All"])},
    });
    api.post(&format!("{}/eviction", pod.path()), &eviction, run).await?;
    Ok(format!("tainted {} and evicted the pod", pod.node))
}

pub(super) async fn undo(api: &Api, node: &str) -> Result<String, Trouble> {
    set_taint(api, node, false, Run::Real).await.map(|()| format!("lifted the taint from {node}"))
}

async fn set_taint(api: &Api, name: &str, wanted: bool, run: Run) -> Result<(), Trouble> {
    let Some(node) = api.get(&node_path(name)).await? else { return Ok(()) };
    let (ours, mut taints): (Vec<_>, Vec<_>) =
        items(&node["spec"]["taints"]).cloned().partition(|taint| taint["key"] == TAINT);
    if ours.is_empty() != wanted {
        return Ok(());
    }
    taints.extend(wanted.then(|| json!({"key": TAINT, "effect": "PreferNoSchedule"})));
    api.patch(&node_path(name), &node, json!({"taints": taints}), run).await
}

fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}
