//! Claims of ours to delete: those that do not launch, and those that Karpenter made too.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, StateNode, Topology};
use spotwright_core::time::{Time, since};

use crate::nodes::learning::{History, Loss, SetbackKind};
use crate::nodes::policy::Settings;
use crate::nodes::{ReconcileContext, ResolvedPolicy};

/// Claims made this close together may each have been planned without sight of the other: Karpenter's
/// pass takes seconds on a busy machine.
const RACE_WINDOW: Duration = Duration::from_secs(5);

/// Claims to delete, the reason as a metric's label, and the same as a clause.
pub type Withdrawal<'a> = (Vec<&'a StateNode>, &'static str, &'static str);

/// What to delete now. The failures among it are added to `history`.
///
/// `stalled` is when the API server last failed to answer in time.
pub fn decide<'a>(
    context: &ReconcileContext,
    fleet: &'a [StateNode],
    policies: &[ResolvedPolicy],
    pending: &[Arc<LivePod>],
    history: &mut History,
    stalled: Time,
) -> Vec<Withdrawal<'a>> {
    let at = context.now;
    let stuck = stuck(fleet, policies, stalled, at);
    for node in &stuck {
        if let Some(offering) = node.offering.clone() {
            history.fail_launch(Loss { offering, node_claim: node.name.clone(), at });
        }
        history.set_back_plan(SetbackKind::Stuck, node, at);
    }
    if !stuck.is_empty() {
        return vec![(stuck, "stuck", "it did not launch in time, and stalls Karpenter")];
    }
    let duplicates = duplicates(context.cluster, fleet, pending);
    vec![(duplicates, "duplicate", "Karpenter claimed room for its pods at the same moment")]
}

/// While any claim has no provider id, Karpenter provisions and disrupts nothing, for up to five minutes.
///
/// The cloud makes launch templates one at a time, so a claim waits in line for as long as others of its plan
/// keep launching. Karpenter can record no launch while the API server stalls, so that starts the wait anew.
/// Claims whose policy has gone get the default timeout.
pub fn stuck<'a>(
    fleet: &'a [StateNode],
    policies: &[ResolvedPolicy],
    stalled: Time,
    now: Time,
) -> Vec<&'a StateNode> {
    let is_stuck = |node: &&StateNode| {
        let resolved = policies.iter().find(|s| s.policy.covers(node));
        let timeout = resolved.map_or(Settings::LAUNCH_TIMEOUT, |s| s.settings.launch_timeout);
        let of_plan = fleet
            .iter()
            .filter(|other| other.order().map(|o| &o.plan) == node.order().map(|o| &o.plan));
        let launches = of_plan.filter_map(|other| other.claim.as_ref()?.launched);
        let claim = node.claim.as_ref();
        claim.is_some_and(|c| {
            c.provider_id.is_none()
                && since(launches.fold(c.created.max(stalled), Time::max), now) > timeout
        })
    };
    fleet
        .iter()
        .filter(|node| node.is_ours() && node.phase == Phase::InFlight)
        .filter(is_stuck)
        .collect()
}

/// Our claims whose pods all fit on claims that Karpenter made at the same moment.
///
/// The `pending` pods are placed on those first, since Karpenter's claims may be for them. Rules between
/// pods are not checked: Karpenter's pass obeyed them, and provisions again if we give way wrongly.
pub fn duplicates<'a>(
    cluster: &ClusterSnapshot,
    fleet: &'a [StateNode],
    pending: &[Arc<LivePod>],
) -> Vec<&'a StateNode> {
    let coming = || fleet.iter().filter(|node| node.phase == Phase::InFlight);
    let raced = |a: &StateNode, b: &StateNode| {
        a.created().zip(b.created()).is_some_and(|(a, b)| since(a.min(b), a.max(b)) <= RACE_WINDOW)
    };
    let theirs: Vec<_> = coming()
        .filter(|node| node.is_karpenters())
        .filter(|node| coming().any(|ours| ours.is_ours() && raced(ours, node)))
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
        let fits = cluster.all_fit(&ours.nominated, &mut tried, Topology::Trusted);
        if fits {
            bins = tried;
        }
        fits
    };
    coming()
        .filter(|ours| ours.is_ours() && theirs.iter().any(|node| raced(ours, node)))
        .filter(is_duplicate)
        .collect()
}
