//! What stands in the way of a further saving, with its price.
//!
//! Each kind is lifted in one solve. What that saves is split among the things of the kind, so the parts add up to it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spotwright_core::cluster::Pin;
use spotwright_optimizer::{NodePool, Pod, Requirement};
use spotwright_proto::v1::Blocked;

use super::Audit;
use super::layout::{Layout, Node};
use super::options::name_of;
use super::variants::{Solved, Variant, forbids_spot, is_liftable, narrows_types};

/// `after` is the proposal's layout.
pub(super) fn list(audit: &Audit, solved: &Solved, after: &Layout) -> Vec<Blocked> {
    let spot_rules =
        |pod: &Pod| pod.required_on_node().filter(|rule| forbids_spot(rule)).join(", ");
    let has = |has: bool, rule: &str| if has { rule.to_owned() } else { String::new() };
    let off_spot = [of_pools(audit, after, forbids_spot), of_workloads(audit, after, spot_rules)];
    let kinds = [
        (Variant::Unblock, of_nodes(audit, solved, after, Variant::Unblock, is_liftable)),
        (
            Variant::NodeGroups,
            of_nodes(audit, solved, after, Variant::NodeGroups, |pin| *pin == Pin::NoNodePool),
        ),
        (
            Variant::Proposal,
            of_nodes(audit, solved, after, Variant::Proposal, |pin| {
                !is_liftable(pin) && *pin != Pin::NoNodePool
            }),
        ),
        (Variant::Spot, off_spot.concat()),
        (Variant::WiderNodePools, of_pools(audit, after, narrows_types)),
        (
            Variant::NoAntiAffinity,
            of_workloads(audit, after, |pod| {
                has(!pod.anti_affinity.is_empty(), "pod anti-affinity")
            }),
        ),
        (
            Variant::NoSpread,
            of_workloads(audit, after, |pod| has(!pod.spread.is_empty(), "topology spread")),
        ),
    ];
    let mut all = Vec::new();
    for (variant, mut rows) in kinds {
        // So far each row holds its weight.
        let (weights, saving) =
            (rows.iter().map(|row| row.hourly_saving_usd).sum::<f64>(), solved.saving(variant));
        for row in &mut rows {
            row.hourly_saving_usd *= if weights > 0.0 { saving / weights } else { 0.0 };
            row.option = name_of(variant).into();
        }
        // A node that must stay is always named. A rule is, only if it costs something.
        all.extend(
            rows.into_iter().filter(|row| !row.node.is_empty() || row.hourly_saving_usd > 0.0),
        );
    }
    all.sort_by(|a, b| b.hourly_saving_usd.total_cmp(&a.hourly_saving_usd));
    all
}

/// A row for each pin that `is_of_kind`. A node weighs what its pods would save under `variant`.
fn of_nodes(
    audit: &Audit,
    solved: &Solved,
    after: &Layout,
    variant: Variant,
    is_of_kind: fn(&Pin) -> bool,
) -> Vec<Blocked> {
    let plan = solved.plan(variant);
    let freed =
        plan.map(|plan| Layout::today(audit).after(audit, plan).0.pod_costs()).unwrap_or_default();
    let kept: BTreeMap<_, _> = after.nodes.iter().map(|node| (&node.name, node)).collect();
    let mut rows = Vec::new();
    for (state, pins) in audit.nodes() {
        let is_deleted = plan.is_some_and(|plan| plan.delete.binary_search(&state.name).is_ok());
        let afterwards: f64 = state.pods.iter().filter_map(|pod| freed.get(&pod.key())).sum();
        let cost = kept.get(&state.name).filter(|_| is_deleted).map_or(0.0, |node| node.cost());
        let own: Vec<_> = pins.iter().filter(|pin| is_of_kind(pin)).collect();
        rows.extend(own.iter().map(|pin| Blocked {
            node: state.name.clone(),
            pod: pin.pod().map(|pod| pod.key()).unwrap_or_default(),
            reason: match pin {
                Pin::Setting(setting) => {
                    format!("NodePool {} has {setting}", state.pool().unwrap_or_default())
                }
                _ => pin.to_string(),
            },
            hourly_saving_usd: (cost - afterwards).max(0.0) / own.len() as f64,
            ..Blocked::default()
        }));
    }
    rows
}

/// The proposal's nodes that nothing pins, which are all that a lifted rule could change.
fn free_nodes<'a>(audit: &Audit, after: &'a Layout) -> Vec<&'a Node> {
    let pinned = audit.nodes().filter(|(_, pins)| !pins.is_empty());
    let pinned: BTreeSet<_> = pinned.map(|(state, _)| &state.name).collect();
    after.nodes.iter().filter(|node| !pinned.contains(&node.name)).collect()
}

/// A row for each NodePool with such requirements, weighed by its cost.
fn of_pools(audit: &Audit, after: &Layout, is_in_way: fn(&Requirement) -> bool) -> Vec<Blocked> {
    let nodes = free_nodes(audit, after);
    let row = |pool: &NodePool| {
        let rules = pool.requirements.iter().filter(|rule| is_in_way(rule)).join(", ");
        let cost =
            nodes.iter().filter(|node| node.pool() == pool.name).map(|node| node.cost()).sum();
        let reason = format!("NodePool {} requires {rules}", pool.name);
        (!rules.is_empty()).then_some(Blocked {
            reason,
            hourly_saving_usd: cost,
            ..Blocked::default()
        })
    };
    audit.request.node_pools.iter().filter_map(row).collect()
}

/// A row for each workload for which `rule` has words, weighed by its cost.
fn of_workloads(audit: &Audit, after: &Layout, rule: impl Fn(&Pod) -> String) -> Vec<Blocked> {
    let mut costs = BTreeMap::<_, f64>::new();
    for node in free_nodes(audit, after) {
        for (pod, share) in node.shares() {
            *costs.entry((&pod.workload, rule(&pod.shape))).or_default() += share * node.cost();
        }
    }
    let row = |((workload, rule), cost)| Blocked {
        reason: format!("{workload} has {rule}"),
        hourly_saving_usd: cost,
        ..Blocked::default()
    };
    costs.into_iter().filter(|((_, rule), _)| !rule.is_empty()).map(row).collect()
}
