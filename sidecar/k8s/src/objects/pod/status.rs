//! Whether a pod runs, and how it has failed.

use k8s_openapi::api::core::v1;
use spotwright_core::cluster::PodStatus;

use spotwright_core::time::since;

use super::{PodReader, holding, instant};

/// Reasons of the condition `DisruptionTarget` that nobody chose. An eviction through the API is a drain, or ours.
const INVOLUNTARY: [&str; 4] =
    ["PreemptionByScheduler", "DeletionByTaintManager", "DeletionByPodGC", "TerminationByKubelet"];

impl PodReader {
    /// Of any pod, even one that has finished.
    pub fn status(pod: &v1::Pod) -> PodStatus {
        let Some(status) = &pod.status else { return PodStatus::default() };
        let phase = status.phase.as_deref();
        let containers = || status.container_statuses.iter().flatten();
        let crashed = |container: &&v1::ContainerStatus| {
            container
                .last_state
                .iter()
                .flat_map(|state| &state.terminated)
                .any(|end| end.exit_code != 0)
        };
        let add = |sum: u32, container: &v1::ContainerStatus| {
            sum.saturating_add(container.restart_count.unsigned_abs())
        };
        // A pod that is deleted ends as Failed whenever its containers do not exit cleanly.
        let failed = phase == Some("Failed") && pod.metadata.deletion_timestamp.is_none();
        let reason = holding(pod, "DisruptionTarget").and_then(|target| target.reason.as_deref());
        let became = |kind| instant(&holding(pod, kind)?.last_transition_time);
        let startup =
            became("PodScheduled").zip(became("Ready")).map(|(bound, ready)| since(bound, ready));
        PodStatus {
            startup: startup.and_then(|time| time.as_secs().try_into().ok()),
            running: phase == Some("Running"),
            ready: holding(pod, "Ready").is_some(),
            restarts: containers().fold(0, add),
            crashes: containers().filter(crashed).fold(0, add),
            lost: failed || reason.is_some_and(|reason| INVOLUNTARY.contains(&reason)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};
    use spotwright_control::risk::FailureLog;
    use spotwright_core::cluster::LivePod;
    use spotwright_core::time::Time;

    use super::*;

    #[test]
    fn tells_failures_from_ordinary_ends_and_counts_each_once() {
        let restarted = |code| json!({"containerStatuses": [{"restartCount": 1, "lastState": {"terminated": {"exitCode": code}}}]});
        let disrupted = |reason| json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]});
        let deleted = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
        for (metadata, status, failures) in [
            (json!({}), restarted(137), 1),
            (json!({}), restarted(0), 0),
            (json!({}), json!({"phase": "Failed"}), 1),
            (deleted, json!({"phase": "Failed"}), 0),
            (json!({}), json!({"phase": "Succeeded"}), 0),
            (json!({}), disrupted("PreemptionByScheduler"), 1),
            (json!({}), disrupted("EvictionByEvictionAPI"), 0),
        ] {
            let new = PodReader::status(
                &from_value(json!({"metadata": metadata, "status": status})).unwrap(),
            );
            let (mut log, now) = (FailureLog::default(), Time::UNIX_EPOCH);
            let before = LivePod { node: Some("a".into()), ..LivePod::default() };
            log.observe(&before, new, now);
            log.observe(&LivePod { status: new, ..before }, new, now);
            assert_eq!(log.recent(now).count(), failures, "{status}");
        }
    }
}
