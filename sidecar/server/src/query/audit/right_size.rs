//! Lower requests, from VerticalPodAutoscalers or from what containers have used.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};
use spotwright_core::cluster::{LivePod, Owner};
use spotwright_k8s::manifests::Recommendation;
use spotwright_proto::v1::{ContainerUsage, Patch};

use super::Audit;

/// Memory is set to its peak and this much more, since a pod that exceeds it is killed.
const MEMORY_MARGIN: f64 = 0.15;
/// Two daily cycles, so that one quiet day does not set a request.
const LEAST_HISTORY_SECONDS: f64 = 2.0 * 24.0 * 3600.0;
/// A request is lowered only by at least this share, as a smaller change is not worth a rollout.
const LEAST_CHANGE: f64 = 0.1;
const MIB: u64 = 1 << 20;
/// Millicores and bytes below which no request is set, however idle the container.
const FLOOR: [u64; 2] = [10, 32 * MIB];

/// By workload, the millicores and bytes that each pod would request less.
pub(super) type Reductions = HashMap<String, [u64; 2]>;

/// With the number of requests that were left as they are, by cause.
#[derive(Default)]
pub(super) struct Patches {
    pub patches: Vec<Patch>,
    pub has_source: bool,
    pub autoscaled: u64,
    pub too_new: u64,
    pub too_low: u64,
}

pub(super) fn recommend(audit: &Audit, usage: &[ContainerUsage]) -> (Patches, Reductions) {
    let dump = audit.dump;
    let pods =
        || dump.cluster.pods.iter().filter(|pod| pod.owner == Owner::Controller).map(|pod| &**pod);
    let mut advice = dump.recommendations.clone();
    let from_history = from_usage(pods(), usage);
    advice.extend(
        from_history
            .into_iter()
            .filter(|(key, own)| own.is_confident || !dump.recommendations.contains_key(key)),
    );

    let mut result = Patches { has_source: !advice.is_empty(), ..Patches::default() };
    let mut reductions = Reductions::new();
    // One pod stands for each workload.
    for (workload, pod) in BTreeMap::from_iter(pods().map(|pod| (&*pod.workload, pod))) {
        let (mut containers, mut less) = (Vec::new(), [0; 2]);
        let sidecars = dump.sidecars.get(&pod.key()).map_or(&[][..], Vec::as_slice);
        for (name, now) in
            pod.sizes.now.iter().filter(|(name, _)| !sidecars.iter().any(|own| **own == ***name))
        {
            let Some(own) = advice.get(&(workload.into(), name.to_string())) else { continue };
            let mut requests = Map::new();
            for of in (0..2).filter(|of| now[*of] > 0 && own.requests[*of] > 0) {
                let unit = [1, MIB][of];
                let wanted = own.requests[of].max(FLOOR[of]).div_ceil(unit).saturating_mul(unit);
                if dump.scaled_on[of].contains(workload) {
                    result.autoscaled += 1;
                } else if !own.is_confident {
                    result.too_new += 1;
                } else if own.requests[of] > now[of] {
                    result.too_low += 1;
                } else if (wanted as f64) <= now[of] as f64 * (1.0 - LEAST_CHANGE) {
                    less[of] += now[of] - wanted;
                    let quantity = format!("{}{}", wanted / unit, ["m", "Mi"][of]);
                    requests.insert(["cpu", "memory"][of].into(), quantity.into());
                }
            }
            containers.extend(
                (!requests.is_empty())
                    .then(|| json!({"name": name, "resources": {"requests": requests}})),
            );
        }
        if let Some(patch) = patch(workload, containers) {
            result.patches.push(patch);
            reductions.insert(workload.into(), less);
        }
    }
    (result, reductions)
}

/// By workload and container, the most that any of its pods has needed. A pod that has ended is told by its name.
fn from_usage<'a>(
    pods: impl Iterator<Item = &'a LivePod>,
    usage: &[ContainerUsage],
) -> BTreeMap<(String, String), Recommendation> {
    // A Deployment's pods add two parts to its name, and other pods one.
    let stem = |name: &str, parts: usize| name.rsplitn(parts + 1, '-').nth(parts).map(String::from);
    let mut owners = HashMap::new();
    for pod in pods {
        let parts = if pod.workload.contains("/Deployment/") { 2 } else { 1 };
        let namespace = &*pod.shape.namespace;
        owners.insert((namespace, Some(pod.name.clone()), 0), &pod.workload);
        owners.insert(
            (namespace, pod.workload.rsplit('/').next().map(String::from), parts),
            &pod.workload,
        );
    }
    let mut advice = BTreeMap::new();
    for used in usage {
        let Some(workload) =
            (0..3).find_map(|parts| owners.get(&(&*used.namespace, stem(&used.pod, parts), parts)))
        else {
            continue;
        };
        let key = (workload.to_string(), used.container.clone());
        let own =
            advice.entry(key).or_insert(Recommendation { requests: [0; 2], is_confident: false });
        let needed = [used.cpu_p95_millis, used.memory_peak_bytes * (1.0 + MEMORY_MARGIN)];
        own.requests = [0, 1].map(|of| own.requests[of].max(needed[of].ceil() as u64));
        own.is_confident |= used.age_seconds >= LEAST_HISTORY_SECONDS;
    }
    advice
}

/// `None` with nothing to change, or for a kind whose template `kubectl patch` cannot change so.
fn patch(workload: &str, containers: Vec<Value>) -> Option<Patch> {
    let [namespace, kind, name] = workload.split('/').collect::<Vec<_>>()[..] else { return None };
    let template = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    let patch = match kind {
        _ if containers.is_empty() => return None,
        "Deployment" | "StatefulSet" | "ReplicaSet" => template.to_string(),
        "CronJob" => json!({"spec": {"jobTemplate": template}}).to_string(),
        _ => return None,
    };
    let words = ["kubectl", "patch", &kind.to_lowercase(), name, "-n", namespace, "-p", &patch];
    let command = shlex::try_join(words).ok()?;
    Some(Patch { workload: workload.into(), patch, command })
}
