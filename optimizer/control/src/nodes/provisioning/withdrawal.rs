//! Claims of ours to delete: those that do not launch, and those that Karpenter made too.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Machine, Phase, Topology};
use spotwright_core::time::{Time, since};

use crate::nodes::policy::Settings;
use crate::nodes::resolved_policy::Standing;

/// Claims made this close together may each have been planned without sight of the other: Karpenter's
/// pass takes seconds on a busy machine.
const CROSSING: Duration = Duration::from_secs(5);

/// While any claim has no provider id, Karpenter provisions and disrupts nothing, for up to five minutes.
///
/// Claims whose policy has gone get the default timeout.
pub fn stuck<'a>(fleet: &'a [Machine], standings: &[Standing], now: Time) -> Vec<&'a Machine> {
    let is_stuck = |machine: &&Machine| {
        let standing = standings.iter().find(|s| s.policy.covers(machine));
        let timeout = standing.map_or(Settings::LAUNCH_TIMEOUT, |s| s.settings.launch_timeout);
        let claim = machine.claim.as_ref();
        claim.is_some_and(|c| c.provider_id.is_none() && since(c.created, now) > timeout)
    };
    fleet.iter().filter(|m| m.is_ours() && m.phase == Phase::Coming).filter(is_stuck).collect()
}

/// Our claims whose pods all fit on claims that Karpenter made at the same moment.
///
/// The `loose` pods get that room first, since Karpenter's claims may be for them. Rules between
/// pods are not checked: Karpenter's pass obeyed them, and provisions again if we give way wrongly.
pub fn duplicates<'a>(
    cache: &ClusterSnapshot,
    fleet: &'a [Machine],
    loose: &[Arc<LivePod>],
) -> Vec<&'a Machine> {
    let coming = || fleet.iter().filter(|machine| machine.phase == Phase::Coming);
    let crossed = |a: &Machine, b: &Machine| match (&a.claim, &b.claim) {
        (Some(a), Some(b)) => {
            since(a.created, b.created).max(since(b.created, a.created)) <= CROSSING
        }
        _ => false,
    };
    let theirs: Vec<_> = coming()
        .filter(|machine| machine.is_karpenters())
        .filter(|machine| coming().any(|ours| ours.is_ours() && crossed(ours, machine)))
        .collect();
    if theirs.is_empty() {
        return Vec::new();
    }
    let mut bins: Vec<_> = theirs.iter().map(|machine| machine.bin()).collect();
    cache.first_fit(loose, &mut bins, Topology::Trusted);
    let is_duplicate = |ours: &&Machine| {
        if ours.seated.is_empty() || !ours.pods.is_empty() {
            return false;
        }
        let mut tried = bins.clone();
        let fits = cache
            .first_fit(&ours.seated, &mut tried, Topology::Trusted)
            .iter()
            .all(|(_, bin)| bin.is_some());
        if fits {
            bins = tried;
        }
        fits
    };
    coming()
        .filter(|ours| ours.is_ours() && theirs.iter().any(|machine| crossed(ours, machine)))
        .filter(is_duplicate)
        .collect()
}
