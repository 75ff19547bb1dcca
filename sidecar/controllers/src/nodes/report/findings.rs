//! What a SpotPolicy's conditions say.

use spotwright_control::nodes::breaches::Breach;
use spotwright_control::nodes::context::ReconcileContext;
use spotwright_control::nodes::karpenter_check;
use spotwright_control::nodes::provisioning::steering::intolerant_daemon_sets;
use spotwright_control::nodes::resolved_policy::ResolvedPolicy;
use spotwright_control::nodes::spend::kept;
use spotwright_control::{Finding, Obstacle};
use spotwright_core::cluster::StateNode;

pub(super) fn of_unable(obstacle: &Obstacle) -> Vec<Finding> {
    ["Ready", "Provisioning"].map(|kind| (kind, "", Some(obstacle.clone()))).into()
}

/// `steering_error` is why the last toleration could not be added.
pub(super) fn of_able(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
    over_budget: &[Breach],
    steering_error: Option<&str>,
) -> Vec<Finding> {
    let listed = |reason, lines: Vec<String>| {
        (!lines.is_empty()).then(|| Obstacle::new(reason, lines.join(". ")))
    };
    let intolerant =
        intolerant_daemon_sets(context.cluster, &kept(resolved, fleet).collect::<Vec<_>>());
    let steering = if !resolved.settings.steering {
        Some(Obstacle::new("Disabled", "provisioning.steering is false"))
    } else if let Some(error) = steering_error {
        Some(Obstacle::new("Refused", error))
    } else {
        (!intolerant.is_empty()).then(|| {
            let message = format!(
                "reservations are only preferences until these tolerate the taint spotwright.io/reserved: {}",
                intolerant.join(", ")
            );
            Obstacle::new("DaemonSetsIntolerant", message)
        })
    };
    vec![
        ("Ready", "Planning", None),
        ("Provisioning", "Provisioning", resolved.obstacle.clone()),
        (
            "Uncontested",
            "NoConflictFound",
            listed("KarpenterSettings", karpenter_check::contested(resolved, context.cluster)),
        ),
        ("Modelled", "AllNodePools", resolved.unmodelled.clone()),
        ("Steering", "Reserving", steering),
        (
            "WithinBudget",
            "WithinBudget",
            listed("OverBudget", over_budget.iter().map(|b| b.message.clone()).collect()),
        ),
    ]
}
