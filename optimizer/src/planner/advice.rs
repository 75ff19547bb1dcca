//! The warnings of a plan: what it assumed, what it gave up, and what a reader should know before buying it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spotwright_core::pricing::matches_any;

use super::budgets::exceeds_budget;
use super::packing::Packing;
use crate::model::{LabelKind, Model, Relaxations};
use crate::prose::{list, percent};
use crate::{Commitment, Objective, Operator, Plan, Pod, Unplaced, UsdPerHour, Workload};

/// A premium over the cheapest plan beyond this points to `--max-premium`.
const NOTABLE_PREMIUM: f64 = 0.1;
/// With fewer instance types than this, one shortage can leave a workload without nodes.
const FEW_TYPES: usize = 5;

pub(super) fn advise(model: &Model, packing: &Packing, plan: &Plan) -> Vec<String> {
    let mut warnings = model.candidates.market.notes.clone();
    if !model.workloads.is_empty() {
        warnings.extend(model.warnings.iter().cloned());
    }
    warnings.extend(unmatched_settings(model));
    warnings.extend(default_requests(model));
    warnings.extend(assumed_zone_names(model));
    warnings.extend(relaxed(model, plan));
    warnings.extend(eased_safety_rules(model));
    warnings.extend(low_diversity(model));
    warnings.extend(crowded_pool(model, packing));
    warnings.extend(overlaid_prices(model, packing));
    warnings.extend(money(model, packing, plan));
    let inferred =
        plan.nodes.iter().filter(|group| group.assumed.score).map(|group| &group.instance_type);
    if let Some(types) = list(inferred.sorted().dedup()) {
        warnings.push(format!("the score of {types} is inferred, not measured"));
    }
    if plan.search.stopped {
        warnings
            .push("the search was stopped early; a longer --timeout may find a better plan".into());
    }
    warnings
}

/// A mistyped pattern or name would otherwise just have no effect.
fn unmatched_settings(Model { request, candidates, .. }: &Model) -> Vec<String> {
    let (policy, types, mut warnings) = (&request.policy, &candidates.types, Vec::new());
    let mut check = |setting: &str, patterns: &[String]| {
        for pattern in patterns {
            if !types.iter().any(|sold| matches_any(std::slice::from_ref(pattern), &sold.name)) {
                let hint = match types.iter().find(|sold| sold.family.eq_ignore_ascii_case(pattern))
                {
                    Some(sold) => format!("; write \"{}.*\" for the family", sold.family),
                    None => String::new(),
                };
                let problem = "matches no instance type in this market";
                warnings.push(format!("{setting}: {pattern:?} {problem}{hint}"));
            }
        }
    };
    check("--include", &policy.include);
    check("--exclude", &policy.exclude);
    policy.discounts.iter().for_each(|discount| check("a discount", &discount.instance_types));
    for Commitment { name, instance_types, .. } in &policy.commitments {
        check(&format!("commitment {name}"), instance_types);
    }
    for Commitment { name, zone, .. } in &policy.commitments {
        let is_known = |name: &str| candidates.zones.iter().any(|zone| zone.is_called(name));
        if let Some(zone) = zone.as_ref().filter(|zone| !is_known(zone)) {
            warnings.push(format!("commitment {name}: the market has no zone {zone:?}"));
        }
    }
    for workload in &request.workloads {
        let families = workload.pod.hardware.speed.iter().flat_map(|speeds| speeds.families());
        let is_sold = |name: &&str| types.iter().any(|sold| sold.family.eq_ignore_ascii_case(name));
        if let Some(unsold) = list(families.filter(|name| !is_sold(name))) {
            let problem = "which this market does not sell";
            warnings
                .push(format!("{}: spotwright.io/speed names {unsold}, {problem}", workload.id));
        }
    }
    for namespace in policy.namespace_budgets.keys() {
        if !request.workloads.iter().any(|workload| workload.pod.namespace == *namespace) {
            warnings.push(format!("namespace {namespace} has a budget but no pods to plan"));
        }
    }
    warnings
}

fn default_requests(model: &Model) -> Option<String> {
    let empty = model.workloads.iter().filter(|workload| workload.pod.has_no_requests());
    let ids = list(empty.map(|workload| workload.id))?;
    let (cpu, mib) = (Pod::DEFAULT_CPU.0, Pod::DEFAULT_MEMORY.0 >> 20);
    Some(format!("pods with no requests are planned as {cpu}m of CPU and {mib}Mi of memory: {ids}"))
}

fn assumed_zone_names(Model { request, workloads, candidates, .. }: &Model) -> Option<String> {
    let pools = request.node_pools.iter().flat_map(|pool| &pool.requirements);
    let rules = workloads.iter().flat_map(|workload| workload.pod.required_on_node()).chain(pools);
    let by_name = rules.filter(|rule| {
        matches!(rule.operator, Operator::In | Operator::NotIn)
            && LabelKind::Zone.is_read_by(rule, candidates.market)
    });
    let named: BTreeSet<&String> = by_name.flat_map(|rule| &rule.values).collect();
    let assumed =
        candidates.zones.iter().filter(|zone| zone.name_assumed && named.contains(&zone.name));
    let pairs = assumed.map(|zone| format!("{} is {}", zone.name, zone.id)).join(", ");
    (!pairs.is_empty())
        .then(|| format!("zone names differ between accounts; this plan assumes that {pairs}"))
}

fn relaxed(model: &Model, plan: &Plan) -> impl Iterator<Item = String> {
    let (asked, raised) = (model.request.policy.unknown_cap, model.relaxations.unknown_cap);
    let cap = (raised > asked).then(|| format!(
        "the assumed cap of pools with no placement score was relaxed from {asked} to {raised} nodes, to keep pods off on-demand; \
         the market may not supply that many"
    ));
    cap.into_iter().chain(model.workloads.iter().filter_map(|workload| {
        let (id, step) = (workload.id, workload.given_up.describe()?);
        let is_all = |left: &Unplaced| left.workload == id && left.count == workload.requested;
        (!plan.unplaced.iter().any(is_all))
            .then(|| format!("{id}: to place pods, its preferences are given up as far as {step}"))
    }))
}

fn eased_safety_rules(Model { request, relaxations, .. }: &Model) -> impl Iterator<Item = String> {
    const REASON: &str = "so that pods are neither left out nor sent to on-demand nodes";
    let (default, now) = (Relaxations::none(request).pool_share, relaxations.pool_share);
    let share = (default != now).then(|| {
        let now = percent(now.unwrap_or(1.0));
        format!("the default pool share of a third gave way to {now}, {REASON}; --max-pool-share makes it a hard limit")
    });
    let together = list(&relaxations.together).map(|ids| {
        format!("one spot node may hold every replica of {ids}, {REASON}; --spread-replicas makes that rule hard")
    });
    share.into_iter().chain(together)
}

fn low_diversity(model: &Model) -> Vec<String> {
    let mut usable = vec![BTreeSet::new(); model.workloads.len()];
    for class in &model.classes {
        let mut seen = BTreeSet::new();
        let types = model.candidates.new_in(&class.candidates).map(|c| &*c.instance_type.name);
        let first_few = types.filter(|name| seen.insert(*name)).take(FEW_TYPES).collect_vec();
        class.workloads().for_each(|workload| usable[workload].extend(&first_few));
    }
    let mut scarce: BTreeMap<BTreeSet<&str>, Vec<&str>> = BTreeMap::new();
    for (types, workload) in
        usable.into_iter().zip(&model.workloads).filter(|(types, _)| types.len() < FEW_TYPES)
    {
        scarce.entry(types).or_default().push(workload.id);
    }
    let lists = scarce.into_iter().filter_map(|(types, ids)| list(types).zip(list(ids)));
    lists.map(|(types, ids)| {
        format!("low diversity: only {types} can run {ids}, so one shortage could leave it without nodes")
    }).collect()
}

/// Counts the pods that run already too, since an interruption would take those as well.
fn crowded_pool(Model { candidates, .. }: &Model, packing: &Packing) -> Option<String> {
    let running =
        candidates.running.iter().map(|on| on.type_index.zip(on.zone).filter(|_| on.is_spot));
    let running = running.collect_vec();
    let pool_of = |candidate: usize| match candidates.new.get(candidate) {
        Some(new) => new.is_spot().then_some((new.type_index, new.zone)),
        None => running[candidate - candidates.new.len()],
    };
    let mut pools = BTreeMap::<_, u64>::new();
    for set in packing.new.iter().chain(&packing.running) {
        let each: u64 = set.pods.iter().map(|(_, pods)| u64::from(*pods)).sum();
        *pools.entry(pool_of(set.candidate)).or_default() += each * u64::from(set.nodes);
    }
    for (candidate, node) in candidates.running_nodes() {
        *pools.entry(pool_of(candidate)).or_default() += Workload::total(&node.pods);
    }
    let all: u64 = pools.values().sum();
    let (pool, pods) = pools.into_iter().find(|(_, pods)| *pods > 1 && 2 * pods > all)?;
    let (name, zone) =
        pool.map(|(at, zone)| (&candidates.types[at].name, &candidates.zones[zone].id))?;
    let share = percent(pods as f64 / all as f64);
    Some(format!(
        "one spot pool, {name} in {zone}, holds {share} of the pods; --max-pool-share spreads them"
    ))
}

/// An overlay may only be there to steer Karpenter, and then its price is not the one on the bill.
fn overlaid_prices(model: &Model, packing: &Packing) -> Option<String> {
    let (candidates, policy) = (&model.candidates, &model.request.policy);
    let bought = packing.bought(model).filter(|(_, new)| new.commitment.is_none());
    let overlays =
        bought.filter_map(|(_, new)| policy.pricing_overlay(|key| candidates.label(new, key)));
    let names = list(overlays.map(|overlay| &overlay.name).sorted().dedup())?;
    Some(format!("costs are at the prices of NodeOverlay {names}, which may not be what AWS bills"))
}

fn money(model: &Model, packing: &Packing, plan: &Plan) -> Vec<String> {
    let (policy, cost, mut warnings) = (&model.request.policy, plan.totals.cost.0, Vec::new());
    if let Some(UsdPerHour(budget)) = policy.budget.filter(|_| exceeds_budget(policy, cost)) {
        warnings.push(format!(
            "the cheapest plan costs ${cost:.4} an hour, over the budget of ${budget}"
        ));
    }
    for (namespace, share) in packing.overdrawn(model) {
        let budget = policy.namespace_budgets[namespace].0;
        warnings.push(format!("namespace {namespace} costs ${share:.4} an hour in the cheapest plan, over its budget of ${budget}"));
    }
    let premium = plan
        .cheapest
        .as_ref()
        .map_or(0.0, |cheapest| plan.totals.bill().0 / cheapest.bill().0 - 1.0);
    if premium > NOTABLE_PREMIUM && policy.max_premium.is_none() {
        let is_for_speed = policy.objective != Objective::Auto
            || model.workloads.iter().any(|workload| workload.elastic.is_some());
        let reason = if is_for_speed {
            "which pays only if the pods use the speed"
        } else {
            "for fewer interruptions"
        };
        warnings.push(format!(
            "this plan costs {} more than the cheapest, {reason}; --max-premium limits that",
            percent(premium)
        ));
    }
    warnings
}
