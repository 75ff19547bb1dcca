//! What a saved plan leaves unused of its commitments, at today's prices.

use spotwright_core::Catalog;
use spotwright_optimizer::{Commitment, Coverage, Market, NodeGroup, Policy};
use spotwright_proto::v1;

use super::Baseline;

/// In dollars an hour. A commitment that was made since is no part of the saved bill, and one that has ended is not paid.
pub fn unused(
    market: &Market,
    policy: &Policy,
    baseline: &Baseline,
    now: &v1::PlanResponse,
) -> f64 {
    let catalog = Catalog::new(market);
    let unused = |commitment: &Commitment| {
        let covered = |group: &NodeGroup| {
            let sold = catalog.instance_type(&group.instance_type);
            let offering = sold.and_then(|sold| sold.offering(&group.zone.0, group.capacity_type));
            let price = offering.map_or(group.price, |own| commitment.rate.applied_to(own.price));
            price.0 * f64::from(group.count) * (1.0 - group.uncovered_share)
        };
        let nodes = baseline.plan.nodes.iter();
        let nodes = nodes.filter(|group| group.commitment.as_ref() == Some(&commitment.name));
        let used: f64 = nodes.map(covered).sum();

        let [saved, now] = [&baseline.saved, now]
            .map(|plan| plan.commitments.iter().find(|own| own.name == commitment.name));
        let rest_of = |size: &v1::CommitmentUse| (size.new_usd + size.unused_usd - used).max(0.0);
        match (saved, commitment.covers) {
            // A spend costs the same whatever prices do.
            (Some(saved), Coverage::Spend(_)) => rest_of(saved),
            // Nodes and vCPUs follow the list price.
            (Some(saved), _) if saved.new_usd > 0.0 => saved.unused_usd * used / saved.new_usd,
            (Some(saved), _) => saved.unused_usd,
            // Its nodes show that it was in force, though the plan does not give its size.
            (None, _) if used > 0.0 => now.map_or(0.0, rest_of),
            (None, _) => 0.0,
        }
    };
    policy.commitments.iter().map(unused).sum()
}
