//! What rebalancing has found and done, in the words of the status and in gauges.

use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::rebalancing::Wave;
use spotwright_control::nodes::rounded;
use spotwright_control::nodes::view::RebalancingView;
use spotwright_k8s::conditions::stamp;
use spotwright_k8s::crds::spot_policy::{IdleNode, SpotPolicyStatus, WaveStatus};

use super::Metrics;
use super::metrics::{labels, labels_with};

/// Keeps the status small enough to read.
const MOST_LISTED: usize = 10;

pub(super) fn state(wave: &Wave) -> &'static str {
    match &wave.end {
        None => "Running",
        Some(end) if end.abandoned.is_some() => "Abandoned",
        Some(_) => "Done",
    }
}

pub(super) fn describe(
    view: &RebalancingView,
    policy: &LivePolicy,
    status: &mut SpotPolicyStatus,
    metrics: &Metrics,
) {
    let findings = view.findings.get(&policy.name);
    let proposed = findings.iter().flat_map(|own| &own.proposed).map(|wave| (wave, None));
    let begun = view
        .waves
        .iter()
        .rev()
        .filter(|wave| wave.policy == policy.name)
        .map(|wave| (wave, Some(wave.began)));
    let waves = proposed.chain(begun).take(MOST_LISTED).map(|(wave, began)| WaveStatus {
        state: if began.is_some() { state(wave) } else { "Proposed" }.into(),
        time: began.map(stamp),
        summary: wave.to_string(),
        pods: u32::try_from(wave.pods).unwrap_or(u32::MAX),
        predicted_saving_usd: rounded(wave.predicted_saving, 4),
        realised_saving_usd: wave.end.as_ref().map(|end| rounded(end.realised_saving, 4)),
    });
    status.waves = waves.collect();

    let Some(findings) = findings else { return };
    // The look may be older than the nodes.
    let best = rounded(findings.best_cost, 4).min(status.hourly_cost_usd.unwrap_or(f64::MAX));
    status.best_hourly_cost_usd = Some(best);
    metrics.best_cost.get_or_create(&labels(policy)).set(best);
    let idle = findings.idle.iter().take(MOST_LISTED);
    status.idle_nodes = idle
        .map(|own| IdleNode {
            name: own.name.clone(),
            idle_cost_usd: rounded(own.idle_cost, 4),
            reason: own.reason.clone(),
        })
        .collect();
    for (state, is_blocked) in [("blocked", true), ("kept", false)] {
        let cost = findings
            .idle
            .iter()
            .filter(|own| own.is_blocked == is_blocked)
            .fold(0.0, |sum, own| sum + own.idle_cost);
        metrics.idle_cost.get_or_create(&labels_with(policy, "state", state)).set(cost);
    }
}
