//! What each commitment costs, and what running nodes leave of it.

use itertools::Itertools;

use super::candidates::{Candidates, Running};
use crate::{CapacityType, Commitment, Coverage, InstanceType, Offering, Policy};

/// A commitment's size is in its own unit: nodes, millicores or dollars an hour.
pub(crate) struct Committed {
    /// What pinned nodes leave of its size.
    pub left: f64,
    /// What a unit costs that covers nothing. Where that depends on the type, it is the cheapest type's.
    pub unit_price: f64,
    /// Whether it can cover part of a node, as a Savings Plan or a size-flexible reservation does.
    pub is_divisible: bool,
    /// What it pays for pinned nodes.
    pub running: f64,
}

/// The commitments, and what the `pinned` nodes cost. Each of those uses up the narrowest commitment that covers it.
pub(super) fn after_running(
    policy: &Policy,
    candidates: &Candidates,
    pinned: &[&Running],
) -> (Vec<Committed>, f64) {
    let new = |(at, commitment): (usize, &Commitment)| Committed {
        left: match commitment.covers {
            Coverage::Nodes(nodes) => f64::from(nodes),
            Coverage::Cpu(cpu) => cpu.0 as f64,
            Coverage::Spend(spend) => spend.0,
            _ => 0.0,
        },
        unit_price: unit_price(at, policy, candidates),
        is_divisible: !matches!(commitment.covers, Coverage::Nodes(_)),
        running: 0.0,
    };
    let (mut all, mut cost) = (Vec::from_iter(policy.commitments.iter().enumerate().map(new)), 0.0);
    for running in pinned {
        let mut uncovered = 1.0;
        for (at, draw, price) in covering(policy, candidates, running) {
            let share = (all[at].left / draw).min(uncovered);
            all[at].left = (all[at].left - share * draw).max(0.0);
            all[at].running += share * price;
            (cost, uncovered) = (cost + share * (price + policy.node_cost.0), uncovered - share);
        }
        cost += uncovered * running.price.unwrap_or(0.0);
    }
    (all, cost)
}

/// `(commitment, draw, price under it)` for each commitment that could cover a running node.
///
/// The narrowest come first, as on the bill: reservations, then vCPUs, then spend.
pub(super) fn covering(
    policy: &Policy,
    candidates: &Candidates,
    running: &Running,
) -> Vec<(usize, f64, f64)> {
    let sold = candidates.running_type(running).filter(|_| !running.is_spot);
    let listed =
        sold.and_then(|sold| running.offering.or(sold.offerings_of(CapacityType::OnDemand).next()));
    let covers = policy.commitments.iter().enumerate().filter_map(|(at, commitment)| {
        let (sold, listed) = (sold?, listed?);
        let price = commitment.rate.applied_to(listed.price).0;
        candidates
            .covers(commitment, &sold.name, running.zone)
            .then(|| (at, draw(commitment, sold, listed), price))
    });
    let breadth = |(at, ..): &(usize, f64, f64)| match policy.commitments[*at].covers {
        Coverage::Nodes(_) => 0,
        Coverage::Cpu(_) => 1,
        _ => 2,
    };
    covers.sorted_by_key(breadth).collect()
}

/// How much of a commitment one node uses, given its on-demand offering.
pub(super) fn draw(
    commitment: &Commitment,
    instance_type: &InstanceType,
    listed: &Offering,
) -> f64 {
    match commitment.covers {
        Coverage::Cpu(_) => (instance_type.cpu.0 as f64).max(1.0),
        Coverage::Spend(_) => commitment.rate.applied_to(listed.price).0,
        _ => 1.0,
    }
}

/// Among the types that a plan would buy, or else among all that it covers.
fn unit_price(at: usize, policy: &Policy, candidates: &Candidates) -> f64 {
    let commitment = &policy.commitments[at];
    let each = |sold: &InstanceType, listed: &Offering| {
        commitment.rate.applied_to(listed.price).0 / draw(commitment, sold, listed)
    };
    let new = candidates.new.iter().filter(|new| new.commitment == Some(at));
    let usual = new.filter(|new| policy.allow_burstable || !new.instance_type.burstable);
    let any = candidates.types.iter().flat_map(|sold| {
        let zone =
            |listed: &Offering| candidates.zones.iter().position(|zone| zone.id == listed.zone);
        let listed = sold.offerings_of(CapacityType::OnDemand);
        listed
            .filter(move |listed| candidates.covers(commitment, &sold.name, zone(listed)))
            .map(|listed| each(sold, listed))
    });
    match commitment.covers {
        Coverage::Spend(_) => 1.0,
        _ => (usual.map(|new| each(new.instance_type, new.offering)).reduce(f64::min))
            .or_else(|| any.reduce(f64::min))
            .unwrap_or(0.0),
    }
}
