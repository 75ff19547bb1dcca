//! Karpenter's version, and those of its settings that work against a plan.

use std::ops::RangeInclusive;
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, Pool};
use spotwright_optimizer::Objective;

use crate::Blocker;
use crate::nodes::anticipation::unsuitable;
use crate::nodes::policy::Settings;
use crate::nodes::resolved_policy::ResolvedPolicy;

/// That Karpenter launches others' NodeClaims is no promise of its API. These releases are known to.
const KNOWN: RangeInclusive<(u32, u32)> = (1, 5)..=(1, 15);
/// Karpenter raises this when the fields that a claim copies from its NodePool change.
const KNOWN_HASH_VERSION: &str = "v3";

pub fn untested(
    cluster: &ClusterSnapshot,
    pools: &[Arc<Pool>],
    settings: &Settings,
) -> Option<Blocker> {
    if settings.allow_untested_karpenter {
        return None;
    }
    let mut versions = cluster.karpenters.iter().filter_map(|karpenter| karpenter.version);
    let mut hash_versions = pools.iter().filter_map(|pool| pool.hash_version.as_deref());
    let found = versions
        .find(|version| !KNOWN.contains(version))
        .map(|(major, minor)| format!("Karpenter {major}.{minor}"))
        .or_else(|| {
            let version = hash_versions.find(|version| *version != KNOWN_HASH_VERSION)?;
            Some(format!("a Karpenter with NodePool hash version {version}"))
        })?;
    let ((first_major, first), (last_major, last)) = KNOWN.into_inner();
    let message = format!(
        "{found} is outside the known releases, {first_major}.{first} to {last_major}.{last}; \
         upgrade Spotwright, or set provisioning.allowUntestedKarpenter"
    );
    Some(Blocker::new("UntestedKarpenter", message))
}

/// The NodePools whose nodes plans describe in full, and what is in the way of the rest.
pub fn modelled(pools: &[Arc<Pool>]) -> (Vec<Arc<Pool>>, Option<Blocker>) {
    let (mut modelled, mut problems, mut reason) = (Vec::new(), Vec::new(), "AutoMode");
    for pool in pools {
        let name = &pool.name;
        if pool.node_class.is_auto_mode() {
            problems.push(format!(
                "NodePool {name} is only observed, since it belongs to EKS Auto Mode, which is not known to launch others' NodeClaims"
            ));
        } else if let Some(first) = pool.unmodelled.first() {
            problems.push(format!("NodePool {name} is left to Karpenter: {first}"));
            reason = "UnmodelledSetting";
        } else {
            modelled.push(pool.clone());
        }
    }
    (modelled, (!problems.is_empty()).then(|| Blocker::new(reason, problems.join(". "))))
}

/// Karpenter fills prepaid reservations first. No market lists them, so our nodes would be paid on top.
pub fn reservations(pools: &[Arc<Pool>]) -> Option<Blocker> {
    let pool = pools.iter().find(|pool| pool.allows("reserved") && pool.has_reservations)?;
    let message = format!(
        "NodePool {} launches into capacity reservations; give those a heavier NodePool outside this policy",
        pool.name
    );
    Some(Blocker::new("CapacityReservations", message))
}

/// Karpenter does not check limits on our claims, and plans do not count these two.
pub fn unplanned_limits(pools: &[Arc<Pool>]) -> Option<Blocker> {
    pools.iter().find_map(|pool| {
        let limit = pool.unplanned_limit?;
        let message = format!("NodePool {} limits {limit}, which plans cannot keep to", pool.name);
        Some(Blocker::new("UnplannedLimit", message))
    })
}

/// Each setting that would undo a plan. Karpenter's defaults have none, under ours.
pub fn contested(resolved: &ResolvedPolicy, cluster: &ClusterSnapshot) -> Vec<String> {
    let (settings, mut findings) = (&resolved.settings, Vec::new());
    let spot_to_spot = cluster.karpenters.iter().any(|karpenter| karpenter.spot_to_spot);
    let pays_for_speed =
        matches!(settings.plan.objective, Objective::WorkPerDollar | Objective::Work);
    for pool in resolved.pools.iter().filter(|pool| pool.replaces_underutilized) {
        let (replaced, cure) = if spot_to_spot {
            ("spot nodes", "turn the feature gate SpotToSpotConsolidation off, as it is by default")
        } else if pays_for_speed && pool.allows("on-demand") {
            ("on-demand nodes", "use the objective auto, which allows for that")
        } else {
            continue;
        };
        findings.push(format!("NodePool {}: consolidation replaces {replaced} with cheaper ones, however slow; {cure}", pool.name));
    }
    for pool in resolved.pools.iter().filter(|_| settings.launch_ahead_budget.is_some()) {
        findings.extend(unsuitable(pool).map(|why| {
            format!(
                "NodePool {}: no node is launched ahead, since {why}; \
                 set disruption.consolidateAfter to a few minutes",
                pool.name
            )
        }));
    }
    findings
}
