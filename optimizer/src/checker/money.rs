//! Prices, commitments, totals and budgets.

use super::scene::Candidate;
use super::{Findings, Scene, ViolationKind as Kind, pattern};
use crate::{CapacityType, Commitment, Coverage, Offering, Policy, UsdPerHour, Zone};

/// Relative room for the order in which floating-point sums are taken.
const TOLERANCE: f64 = 1e-7;

fn at_most(amount: f64, limit: f64) -> bool {
    amount <= limit + TOLERANCE * limit.abs()
}

fn equal(a: f64, b: f64) -> bool {
    at_most(a, b) && at_most(b, a)
}

/// What one node costs under `policy`, node charge included.
pub(crate) fn node_price<'a>(
    policy: &Policy,
    instance_type: &str,
    offering: &Offering,
    commitment: Option<&str>,
    label: impl Fn(&str) -> Option<&'a str>,
) -> UsdPerHour {
    let commitment = policy.commitments.iter().find(|c| Some(c.name.as_str()) == commitment);
    let mut overlays = policy.overlays.iter().filter(|overlay| overlay.selects(&label));
    if let (None, Some(change)) = (commitment, overlays.find_map(|overlay| overlay.price)) {
        return UsdPerHour(change.applied_to(offering.price).0 + policy.node_cost.0);
    }
    let discount = policy.discounts.iter().find(|d| {
        d.capacity_type.is_none_or(|c| c == offering.capacity_type)
            && pattern::covers(&d.instance_types, instance_type)
    });
    let rate = commitment.map(|c| c.rate).or(discount.map(|d| d.rate)).unwrap_or_default();
    UsdPerHour(rate.applied_to(offering.price).0 + policy.node_cost.0)
}

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let policy = &scene.request.policy;
    for (candidate, bought) in scene.bought() {
        let (group, commitment) = (bought.group, bought.group.commitment.as_deref());
        let (offering, label) = (bought.machine.offering, |key: &str| candidate.label(key));
        let price = node_price(policy, &group.instance_type, offering, commitment, label);
        if !equal(price.0, group.price.0) {
            found.add(
                Kind::Price,
                candidate,
                format!("costs ${}, not ${}", price.0, group.price.0),
            );
        }
        if let Some(name) = commitment
            && !policy
                .commitments
                .iter()
                .any(|c| c.name == name && applies(scene.zones, c, candidate))
        {
            found.add(Kind::Commitment, candidate, format!("is not covered by {name}"));
        }
    }
    for commitment in &policy.commitments {
        check_size(scene, commitment, found);
    }
    check_totals(scene, found);
    check_budgets(scene, found);
}

fn applies(zones: &[Zone], commitment: &Commitment, candidate: &Candidate) -> bool {
    candidate.offering.is_some_and(|key| {
        let is_here = |zone: &String| {
            zone == key.zone || zones.iter().any(|z| z.name == *zone && z.id.0 == key.zone)
        };
        key.capacity_type == CapacityType::OnDemand
            && pattern::covers(&commitment.instance_types, key.instance_type)
            && commitment.zone.as_ref().is_none_or(is_here)
    })
}

fn check_size(scene: &Scene, commitment: &Commitment, found: &mut Findings) {
    // The size, and what one node of a candidate takes of it.
    let (size, draw): (f64, &dyn Fn(&Candidate) -> f64) = match commitment.covers {
        Coverage::Nodes(nodes) => (nodes.into(), &|_| 1.0),
        Coverage::Cpu(cpu) => {
            (cpu.vcpus(), &|candidate| candidate.instance_type.map_or(0.0, |t| t.cpu.vcpus()))
        }
        Coverage::Spend(spend) => (spend.0, &|candidate| {
            let offering =
                candidate.offering.zip(candidate.instance_type).and_then(|(key, t)| key.find(t));
            offering.map_or(0.0, |offering| commitment.rate.applied_to(offering.price).0)
        }),
        _ => (0.0, &|_| 1.0),
    };
    let covered =
        scene.bought().filter(|(_, b)| b.group.commitment.as_ref() == Some(&commitment.name));
    let added: f64 = covered.map(|(candidate, _)| draw(candidate) * candidate.nodes as f64).sum();
    if added == 0.0 {
        return;
    }
    // The cloud may bill a node that several commitments match to any of them.
    let has_no_other = |candidate: &Candidate| {
        let mut others =
            scene.request.policy.commitments.iter().filter(|c| c.name != commitment.name);
        !others.any(|other| applies(scene.zones, other, candidate))
    };
    let running = scene
        .running()
        .map(|(candidate, _)| candidate)
        .filter(|candidate| candidate.instance_type.is_some());
    let held = running
        .filter(|candidate| applies(scene.zones, commitment, candidate) && has_no_other(candidate));
    let used = added + held.map(draw).sum::<f64>();
    if !at_most(used, size) {
        found.add(Kind::Commitment, &commitment.name, format!("covers {size}, but {used} is used"));
    }
}

fn check_totals(scene: &Scene, found: &mut Findings) {
    let plan = scene.plan;
    let mut compare = |name: &str, stated: f64, sum: f64| {
        if !equal(stated, sum) {
            found.add(Kind::Totals, name, format!("is stated as {stated}, but adds up to {sum}"));
        }
    };
    let cost = plan.nodes.iter().map(|g| g.price.0 * f64::from(g.count)).sum();
    compare("cost", plan.totals.cost.0, cost);
    compare("the workloads' cost", cost, plan.workload_costs.iter().map(|w| w.cost.0).sum());
    compare("nodes", plan.totals.nodes as f64, plan.nodes.iter().map(|g| f64::from(g.count)).sum());
    let pods = scene.request.workloads.iter().map(|w| f64::from(w.count)).sum();
    compare("pods", plan.demand.pods as f64, pods);
}

fn check_budgets(scene: &Scene, found: &mut Findings) {
    let (plan, policy) = (scene.plan, &scene.request.policy);
    let cost = plan.totals.cost.0;
    if let Some((premium, cheapest)) = policy.max_premium.zip(plan.cheapest.as_ref())
        && !at_most(cost, cheapest.cost.0 * (1.0 + premium))
    {
        let problem = format!("${cost} is too far over the cheapest plan's ${}", cheapest.cost.0);
        found.add(Kind::Budget, "max premium", problem);
    }
    if plan.over_budget {
        return;
    }
    if let Some(budget) = policy.budget.filter(|budget| !at_most(cost, budget.0)) {
        found.add(Kind::Budget, "budget", format!("is ${}, but the plan costs ${cost}", budget.0));
    }
    for (namespace, budget) in &policy.namespace_budgets {
        let shares = plan.workload_costs.iter().filter(|w| w.namespace == *namespace);
        let spent: f64 = shares.map(|w| w.cost.0).sum();
        if !at_most(spent, budget.0) {
            found.add(
                Kind::Budget,
                namespace,
                format!("may spend ${}, but spends ${spent}", budget.0),
            );
        }
    }
}
