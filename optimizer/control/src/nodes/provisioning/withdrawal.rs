//! Claims of ours to delete: those that do not launch, and those that Karpenter made too.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, StateNode, Topology};
use spotwright_core::time::{Time, since};

use crate::nodes::policy::Settings;
use crate::nodes::resolved_policy::ResolvedPolicy;

/// Claims made this close together may each have been planned without sight of the other: Karpenter's
/// pass takes seconds on a busy machine.
const CROSSING: Duration = Duration::from_secs(5);

/// While any claim has no provider id, Karpenter provisions and disrupts nothing, for up to five minutes.
///
/// Claims whose policy has gone get the default timeout.
pub fn stuck<'a>(
    fleet: &'a [StateNode],
    resolved_policies: &[ResolvedPolicy],
    now: Time,
) -> Vec<&'a StateNode> {
    let is_stuck = |node: &&StateNode| {
        let resolved = resolved_policies.iter().find(|s| s.policy.covers(node));
        let timeout = resolved.map_or(Settings::LAUNCH_TIMEOUT, |s| s.settings.launch_timeout);
        let claim = node.claim.as_ref();
        claim.is_some_and(|c| c.provider_id.is_none() && since(c.created, now) > timeout)
    };
    fleet.iter().filter(|m| m.is_ours() && m.phase == Phase::InFlight).filter(is_stuck).collect()
}

/// Our claims whose pods all fit on claims that Karpenter made at the same moment.
///
/// The `pending` pods get that room first, since Karpenter's claims may be for them. Rules between
/// pods are not checked: Karpenter's pass obeyed them, and provisions again if we give way wrongly.
pub fn duplicates<'a>(
    cluster: &ClusterSnapshot,
    fleet: &'a [StateNode],
    pending: &[Arc<LivePod>],
) -> Vec<&'a StateNode> {
    let coming = || fleet.iter().filter(|node| node.phase == Phase::InFlight);
    let crossed = |a: &StateNode, b: &StateNode| match (&a.claim, &b.claim) {
        (Some(a), Some(b)) => {
            since(a.created, b.created).max(since(b.created, a.created)) <= CROSSING
        }
        _ => false,
    };
    let theirs: Vec<_> = coming()
        .filter(|node| node.is_karpenters())
        .filter(|node| coming().any(|ours| ours.is_ours() && crossed(ours, node)))
        .collect();
    if theirs.is_empty() {
        return Vec::new();
    }
    let mut bins: Vec<_> = theirs.iter().map(|node| node.bin()).collect();
    cluster.first_fit(pending, &mut bins, Topology::Trusted);
    let is_duplicate = |ours: &&StateNode| {
        if ours.nominated.is_empty() || !ours.pods.is_empty() {
            return false;
        }
        let mut tried = bins.clone();
        let fits = cluster
            .first_fit(&ours.nominated, &mut tried, Topology::Trusted)
            .iter()
            .all(|(_, bin)| bin.is_some());
        if fits {
            bins = tried;
        }
        fits
    };
    coming()
        .filter(|ours| ours.is_ours() && theirs.iter().any(|node| crossed(ours, node)))
        .filter(is_duplicate)
        .collect()
}
