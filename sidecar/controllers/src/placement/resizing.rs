//! Resizes pods that have opted in, through the referee and `pods/resize`.
//!
//! The original size is written to the pod before the first resize, and removed after the last undo.
//! So whichever write is lost, the next round, on any replica, can still restore it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use spotwright_control::placement::{NewSizes, ORIGINAL, Original, ResizeHistory, looping_nodes};
use spotwright_control::referee::{Action, Agent, Proposal};
use spotwright_core::cluster::{LivePod, Resizable, Resource, Size, Table};
use spotwright_core::names::SPOTWRIGHT;
use spotwright_k8s::writer::{WriteError, Writer};
use tokio::task::spawn_blocking;

use super::queries::Queries;
use super::{Mode, Placement};

/// After a write has failed, so that a pod over its quota does not use up the rate limit.
const BACKOFF_INTERVALS: u32 = 4;
const WOULD_LOOP: &str = "it is not shrunk, since Karpenter could then consolidate its node, \
    and the pod that replaces it would not fit";

#[derive(Default)]
pub(super) struct Resizer {
    /// By the pod's UID.
    histories: HashMap<Arc<str>, ResizeHistory>,
    /// The UIDs of pods for which the log says why they are not shrunk.
    explained: BTreeSet<Arc<str>>,
}

impl Resizer {
    pub async fn round(&mut self, agent: &Placement, pods: &Table<LivePod>, queries: &Queries) {
        let Placement { settings, state, metrics, connection, .. } = agent;
        let mut earlier = std::mem::take(&mut self.histories);
        let Some(mode) = settings.resizing else { return };
        let pods = pods.iter().filter_map(|pod| Some((pod, pod.options.resizable.as_deref()?)));
        let pods: Vec<_> = pods.collect();
        if pods.is_empty() {
            return;
        }
        let namespaces = pods.iter().map(|(pod, _)| pod.shape.namespace.as_str()).collect();
        let uses = queries.containers(namespaces).await;
        let uses = metrics.errors.ok("prometheus", uses).unwrap_or_default();
        let mut wanted = Vec::new();
        for (pod, resizable) in pods {
            let path = format!("{}/{}", pod.key(), resizable.container);
            let used = uses.each_ref().map(|uses| uses.get(&path).copied());
            let history = earlier.remove(&pod.uid).unwrap_or_default();
            let history = self.histories.entry(pod.uid.clone()).or_insert(history);
            let resize = history.decide(resizable, used, settings.patience, agent.now());
            wanted.extend(resize.map(|resize| (pod, resizable, used, resize)));
        }
        self.explained.retain(|uid| self.histories.contains_key(uid));
        let undercutting = wanted.iter().filter(|(_, pod, _, resize)| resize.undercuts(pod));
        let sizes = undercutting.map(|(pod, .., resize)| (pod.uid.clone(), resize.sizes));
        let (sizes, cache): (NewSizes, _) = (sizes.collect(), connection.informers.cache());
        let cache = cache.borrow().clone();
        let looping = spawn_blocking(move || looping_nodes(&cache.snapshot(), &sizes)).await;
        let Some(looping) = metrics.errors.ok("panic", looping) else { return };
        for (pod, resizable, used, resize) in wanted {
            let loops = pod.node.as_ref().is_some_and(|node| looping.contains(node));
            if loops && resize.undercuts(resizable) && self.explained.insert(pod.uid.clone()) {
                state.referee.observe(Agent::Placement, pod.id(), WOULD_LOOP);
            }
            let resize = if loops { resize.without_undercutting(resizable) } else { Some(resize) };
            let Some(resize) = resize.filter(|_| *state.leader.borrow()) else { continue };
            let text = resize.describe(resizable, used);
            let proposal = Proposal {
                undo: resize.undo,
                observing: mode == Mode::Observe,
                ..Proposal::new(Action::Resize, pod.id(), &text)
            };
            let proposal = proposal.touching([&*pod.workload], pod.node.as_deref());
            let Ok(grant) = state.referee.propose(proposal) else { continue };
            let written = write(&connection.writer(), pod, resizable, resize.sizes).await;
            if let Err(error) = &written {
                metrics.errors.add("resize", format!("cannot resize {}: {error}", pod.key()));
                let until = agent.now() + settings.interval * BACKOFF_INTERVALS;
                let history = self.histories.entry(pod.uid.clone()).or_default();
                history.backoff_until = history.backoff_until.max(until);
            } else {
                tracing::info!(pod = pod.key(), "resized: {text}");
            }
            grant.finish(written.map(|()| text).map_err(|error| error.to_string()));
        }
    }
}

/// Each write names the version that it builds on, so a pod that changed meanwhile is left alone.
async fn write(
    writer: &Writer,
    pod: &LivePod,
    resizable: &Resizable,
    sizes: [Size; 2],
) -> Result<(), WriteError> {
    let api = writer.api::<Pod>(&pod.shape.namespace);
    let params = PatchParams { field_manager: Some(SPOTWRIGHT.into()), ..PatchParams::default() };
    let record = |changed, version: &str| {
        let text = Original::of(resizable, changed).map(|original| original.to_text());
        Patch::Merge(
            json!({"metadata": {"resourceVersion": version, "annotations": {ORIGINAL: text}}}),
        )
    };
    let version_of = |pod: Pod| pod.metadata.resource_version.unwrap_or_default();
    let mut version = resizable.resource_version.clone();
    let touched =
        [0, 1].map(|at: usize| resizable.recorded[at] || sizes[at] != resizable.current[at]);
    if touched != resizable.recorded {
        let patch = record(touched, &version);
        version = version_of(writer.send(api.patch(&pod.name, &params, &patch)).await?);
    }
    if sizes != resizable.current {
        let patch = Patch::Strategic(resize_patch(resizable, sizes, &version));
        let resizing = api.patch_subresource("resize", &pod.name, &params, &patch);
        version = version_of(writer.send(resizing).await?);
    }
    let changed = [0, 1].map(|at: usize| sizes[at] != resizable.original[at]);
    if changed != touched || changed == [false; 2] {
        writer.send(api.patch(&pod.name, &params, &record(changed, &version))).await?;
    }
    Ok(())
}

/// A strategic merge patch for `pods/resize`, with only what changes.
fn resize_patch(pod: &Resizable, sizes: [Size; 2], resource_version: &str) -> Value {
    let mut resources = json!({});
    for ((resource, new), old) in Resource::ALL.into_iter().zip(sizes).zip(pod.current) {
        if new.request != old.request {
            resources["requests"][resource.name()] = resource.quantity(new.request).into();
        }
        if let Some(limit) = new.limit.filter(|_| new.limit != old.limit) {
            resources["limits"][resource.name()] = resource.quantity(limit).into();
        }
    }
    json!({
        "metadata": {"resourceVersion": resource_version},
        "spec": {"containers": [{"name": pod.container, "resources": resources}]},
    })
}

#[cfg(test)]
mod tests {
    use spotwright_k8s::objects::{PodReader, References};

    use super::*;

    #[test]
    fn patches_only_what_changes_in_the_first_container() {
        let resources = json!({"requests": {"cpu": "500m"}, "limits": {"cpu": "1"}});
        let pod = json!({
            "metadata": {"name": "web", "annotations": {"placement.spotwright.io/resize-cpu": "100m..2"}},
            "spec": {"containers": [{"name": "web", "resources": resources}, {"name": "proxy"}]},
            "status": {"phase": "Running"},
        });
        let pod = PodReader::default()
            .read(&serde_json::from_value(pod).unwrap(), &References::default());
        let resizable = pod.unwrap().unwrap().options.resizable.clone().unwrap();
        let sizes = [Size { request: 200, limit: Some(1000) }, resizable.current[1]];
        let expected = json!([{"name": "web", "resources": {"requests": {"cpu": "200m"}}}]);
        assert_eq!(resize_patch(&resizable, sizes, "7")["spec"]["containers"], expected);
    }
}
