//! Evicts a pod, after tainting its node so that the scheduler prefers another for its successor.

use k8s_openapi::api::core::v1::{Node, Pod, Taint};
use kube::api::{DeleteParams, EvictParams, ListParams, Patch, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::json;
use spotwright_control::risk::action_log::PodRef;
use spotwright_core::names::DO_NOT_DISRUPT;
use spotwright_k8s::objects::disruption_budget;
use spotwright_k8s::writer::Writer;

use super::{Result, Run, spec_patch};

/// Its effect is `PreferNoSchedule`, so that one left behind strands no pod.
const TAINT: &str = "risk.spotwright.io/at-risk";

pub(super) async fn prepare(writer: &Writer, pod: &PodRef) -> Result<()> {
    let node = writer.send_opt(nodes(writer).get(&pod.node)).await?.ok_or("its node is gone")?;
    if node.annotations().get(DO_NOT_DISRUPT).is_some_and(|value| value != "false") {
        return Err("its node is marked do-not-disrupt".into());
    }
    // The eviction checks this again, but the client takes its refusal for throttling and tries on.
    // An earlier migration may have used a budget up since the snapshot, so both are read afresh.
    let namespace = &pod.namespace;
    let fresh = writer.send_opt(writer.api::<Pod>(namespace).get(&pod.name)).await?;
    let labels = fresh.ok_or("it is gone")?.metadata.labels.unwrap_or_default();
    for object in writer.send(writer.api(namespace).list(&ListParams::default())).await? {
        let budget = disruption_budget(&object).filter(|budget| budget.allowed == 0);
        if budget.is_some_and(|budget| budget.selector.matches(namespace, &labels)) {
            let name = object.name_any();
            let why = format!("the PodDisruptionBudget {name:?} allows no eviction");
            return Err(why.as_str().into());
        }
    }
    Ok(())
}

pub(super) async fn apply(writer: &Writer, pod: &PodRef, run: Run) -> Result<String> {
    set_taint(writer, &pod.node, true, run).await?;
    let dry_run = run == Run::Dry;
    let preconditions =
        Some(Preconditions { uid: Some(pod.uid.to_string()), resource_version: None });
    let eviction = EvictParams {
        delete_options: Some(DeleteParams { dry_run, preconditions, ..DeleteParams::default() }),
        post_options: PostParams { dry_run, field_manager: None },
    };
    writer.send(writer.api::<Pod>(&pod.namespace).evict(&pod.name, &eviction)).await?;
    Ok(format!("tainted {} and evicted the pod", pod.node))
}

pub(super) async fn undo(writer: &Writer, node: &str) -> Result<String> {
    set_taint(writer, node, false, Run::Real).await?;
    Ok(format!("lifted the taint from {node}"))
}

async fn set_taint(writer: &Writer, name: &str, wanted: bool, run: Run) -> Result<()> {
    let Some(node) = writer.send_opt(nodes(writer).get(name)).await? else { return Ok(()) };
    let mut taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
    if taints.iter().any(|taint| taint.key == TAINT) == wanted {
        return Ok(());
    }
    taints.retain(|taint| taint.key != TAINT);
    let ours = Taint { key: TAINT.into(), effect: "PreferNoSchedule".into(), ..Taint::default() };
    taints.extend(wanted.then_some(ours));
    let patch = Patch::Merge(spec_patch(node.metadata.resource_version, json!({"taints": taints})));
    writer.send(nodes(writer).patch(name, &run.params(), &patch)).await.map(drop)
}

fn nodes(writer: &Writer) -> Api<Node> {
    Api::all(writer.client.clone())
}
