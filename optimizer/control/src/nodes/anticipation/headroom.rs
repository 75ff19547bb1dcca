//! The nodes that were launched ahead, read from their claims so that any leader knows them.

use std::collections::BTreeMap;

use spotwright_core::cluster::{Ahead, Phase, StateNode};
use spotwright_core::time::Time;

use super::ForecastPods;

pub(super) fn ahead(state: &StateNode) -> Option<&Ahead> {
    state.order()?.ahead.as_ref()
}

/// Whether it was launched ahead, and has never had a pod.
pub(super) fn is_unused(state: &StateNode) -> bool {
    ahead(state).is_some()
        && state.pods.is_empty()
        && state.nominated.is_empty()
        && state.claim.as_ref().is_some_and(|claim| claim.last_pod_event.is_none())
}

/// Whether it counts against the launch-ahead budget. Another workload's pod on it does not show that the forecast was right.
pub(super) fn is_speculative(state: &StateNode, now: Time) -> bool {
    ahead(state).is_some_and(|ahead| {
        let mut pods = state.all_pods();
        is_unused(state) || (now < ahead.due && pods.all(|pod| *pod.workload != ahead.workload))
    })
}

/// Headroom nodes whose pods are overdue and no longer forecast, by the workload that they were for.
pub fn to_release<'a>(
    fleet: &'a [StateNode],
    forecast_pods: &ForecastPods,
    now: Time,
) -> BTreeMap<&'a str, Vec<&'a StateNode>> {
    let mut released: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for state in fleet.iter().filter(|node| node.phase == Phase::Initialized && is_unused(node)) {
        let Some(ahead) = ahead(state).filter(|ahead| now >= ahead.due) else { continue };
        let wanted = forecast_pods.nominated.contains_key(&state.name)
            || (forecast_pods.shortfalls.iter()).any(|shortfall| {
                *shortfall.workload == ahead.workload && !shortfall.expectation.observing
            });
        if !wanted && !state.forbids_disruption() {
            released.entry(ahead.workload.as_str()).or_default().push(state);
        }
    }
    released
}
