//! Prices, commitments, totals and budgets.

use spotwright_core::pricing::selects;

use super::cluster::{Bought, Node};
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{CapacityType, Commitment, Coverage, Policy, Zone};

/// Relative slack for the order in which floating-point sums are taken.
const TOLERANCE: f64 = 1e-7;

fn at_most(amount: f64, limit: f64) -> bool {
    amount <= limit + TOLERANCE * limit.abs()
}

fn equal(a: f64, b: f64) -> bool {
    at_most(a, b) && at_most(b, a)
}

/// What one node costs under `policy`, node charge included.
fn node_price(policy: &Policy, node: &Node, Bought { group, offering, .. }: Bought) -> f64 {
    let commitment = policy.commitments.iter().find(|c| Some(&c.name) == group.commitment.as_ref());
    let mut overlays =
        policy.overlays.iter().filter(|overlay| overlay.selects(|key| node.label(key)));
    let discount = policy.discounts.iter().find(|d| {
        d.capacity_type.is_none_or(|c| c == offering.capacity_type)
            && selects(&d.instance_types, &group.instance_type)
    });
    let plain = match overlays.find_map(|overlay| overlay.price) {
        Some(change) => change.applied_to(offering.price).0,
        None => discount.map(|d| d.rate).unwrap_or_default().applied_to(offering.price).0,
    };
    let covered = commitment.map_or(plain, |c| c.rate.applied_to(offering.price).0);
    covered * (1.0 - group.uncovered_share) + plain * group.uncovered_share + policy.node_cost.0
}

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let policy = &cluster.request.policy;
    for (node, bought) in cluster.bought() {
        let (price, stated) = (node_price(policy, node, bought), bought.group.price.0);
        if !equal(price, stated) {
            found.add(Kind::Price, node, format!("costs ${price}, not ${stated}"));
        }
        if let Some(name) = &bought.group.commitment
            && !policy
                .commitments
                .iter()
                .any(|c| c.name == *name && applies(cluster.zones, c, node))
        {
            found.add(Kind::Commitment, node, format!("is not covered by {name}"));
        }
    }
    for commitment in &policy.commitments {
        check_size(cluster, commitment, found);
    }
    check_totals(cluster, found);
    check_budgets(cluster, found);
}

fn applies(zones: &[Zone], commitment: &Commitment, node: &Node) -> bool {
    node.offering.is_some_and(|key| {
        let is_here = |zone: &String| {
            zone == key.zone || zones.iter().any(|z| z.name == *zone && z.id.0 == key.zone)
        };
        key.capacity_type == CapacityType::OnDemand
            && selects(&commitment.instance_types, key.instance_type)
            && commitment.zone.as_ref().is_none_or(is_here)
    })
}

fn check_size(cluster: &Cluster, commitment: &Commitment, found: &mut Findings) {
    // The size, and what one node of a node takes of it.
    let (size, draw): (f64, &dyn Fn(&Node) -> f64) = match commitment.covers {
        Coverage::Nodes(nodes) => (nodes.into(), &|_| 1.0),
        Coverage::Cpu(cpu) => {
            (cpu.vcpus(), &|node| node.instance_type.map_or(0.0, |t| t.cpu.vcpus()))
        }
        Coverage::Spend(spend) => (spend.0, &|node| {
            node.sold_as().map_or(0.0, |offering| commitment.rate.applied_to(offering.price).0)
        }),
        _ => (0.0, &|_| 1.0),
    };
    let covered =
        cluster.bought().filter(|(_, b)| b.group.commitment.as_ref() == Some(&commitment.name));
    let mut added = 0.0;
    for (node, Bought { group, .. }) in covered {
        let is_divisible = !matches!(commitment.covers, Coverage::Nodes(_));
        if group.uncovered_share != 0.0
            && !(is_divisible && (0.0..1.0).contains(&group.uncovered_share))
        {
            found.add(
                Kind::Commitment,
                &commitment.name,
                format!("cannot cover that part of {node}"),
            );
        }
        added += draw(node) * node.count as f64 * (1.0 - group.uncovered_share);
    }
    if added == 0.0 {
        return;
    }
    // The cloud may bill a node that several commitments match to any of them.
    let has_no_other = |node: &Node| {
        let mut others =
            cluster.request.policy.commitments.iter().filter(|c| c.name != commitment.name);
        !others.any(|other| applies(cluster.zones, other, node))
    };
    let running =
        cluster.running().map(|(node, _)| node).filter(|node| node.instance_type.is_some());
    let held =
        running.filter(|node| applies(cluster.zones, commitment, node) && has_no_other(node));
    let used = added + held.map(draw).sum::<f64>();
    if !at_most(used, size) {
        found.add(Kind::Commitment, &commitment.name, format!("covers {size}, but {used} is used"));
    }
}

fn check_totals(cluster: &Cluster, found: &mut Findings) {
    let plan = cluster.plan;
    let mut compare = |name: &str, stated: f64, sum: f64| {
        if !equal(stated, sum) {
            found.add(Kind::Totals, name, format!("is stated as {stated}, but adds up to {sum}"));
        }
    };
    let cost = plan.nodes.iter().map(|g| g.price.0 * f64::from(g.count)).sum();
    compare("cost", plan.totals.cost.0, cost);
    compare("the workloads' cost", cost, plan.workload_costs.iter().map(|w| w.cost.0).sum());
    let unused = plan.commitments.iter().map(|c| c.unused.0).sum();
    compare("the unused commitment", plan.totals.unused_commitment.0, unused);
    for (commitment, used) in cluster.request.policy.commitments.iter().zip(&plan.commitments) {
        if let Coverage::Spend(spend) = commitment.covers {
            compare(&commitment.name, spend.0, used.running.0 + used.new.0 + used.unused.0);
        }
    }
    compare("nodes", plan.totals.nodes as f64, plan.nodes.iter().map(|g| f64::from(g.count)).sum());
    let pods = cluster.request.workloads.iter().map(|w| f64::from(w.count)).sum();
    compare("pods", plan.demand.pods as f64, pods);
}

fn check_budgets(cluster: &Cluster, found: &mut Findings) {
    let (plan, policy) = (cluster.plan, &cluster.request.policy);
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
            let problem = format!("may spend ${}, but spends ${spent}", budget.0);
            found.add(Kind::Budget, namespace, problem);
        }
    }
}
