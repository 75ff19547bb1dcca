//! The warnings of a plan: what it assumed, what it gave up, and what a reader should know before buying it.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Layout;
use crate::model::{Concessions, Facet, Model, is_spot, matches_any};
use crate::prose::{list, percent};
use crate::{Operator, Plan, Pod};

/// A premium over the cheapest plan beyond this points to `--max-premium`.
const NOTABLE_PREMIUM: f64 = 0.1;
/// With fewer instance types than this, one shortage can leave a workload without nodes.
const FEW_TYPES: usize = 5;

pub(crate) fn advise(
    model: &Model,
    concessions: &Concessions,
    layout: &Layout,
    plan: &Plan,
) -> Vec<String> {
    let mut warnings = model.candidates.market.notes.clone();
    if !model.members.is_empty() {
        warnings.extend(model.warnings.iter().cloned());
    }
    warnings.extend(unmatched_settings(model));
    warnings.extend(default_requests(model));
    warnings.extend(assumed_zone_names(model));
    warnings.extend(conceded(model, concessions, plan));
    warnings.extend(low_diversity(model));
    warnings.extend(crowded_pool(model, layout));
    warnings.extend(overlaid_prices(model, layout));
    warnings.extend(money(model, layout, plan));
    let inferred: BTreeSet<&str> = plan
        .nodes
        .iter()
        .filter(|group| group.assumed.score)
        .map(|group| &*group.instance_type)
        .collect();
    if !inferred.is_empty() {
        warnings.push(format!(
            "the score of {} is inferred, not measured",
            list(&Vec::from_iter(inferred))
        ));
    }
    if plan.search.stopped {
        warnings
            .push("the search was stopped early; a longer --timeout may find a better plan".into());
    }
    warnings
}

/// A mistyped pattern or name would otherwise just have no effect.
fn unmatched_settings(model: &Model) -> Vec<String> {
    let (policy, candidates) = (&model.request.policy, &model.candidates);
    let flags =
        [("--include".to_owned(), &policy.include), ("--exclude".to_owned(), &policy.exclude)];
    let discounts =
        policy.discounts.iter().map(|discount| ("a discount".to_owned(), &discount.instance_types));
    let commitments = policy
        .commitments
        .iter()
        .map(|own| (format!("commitment {}", own.name), &own.instance_types));
    let mut warnings = Vec::new();
    for (setting, patterns) in flags.into_iter().chain(discounts).chain(commitments) {
        for pattern in patterns
            .chunks(1)
            .filter(|pattern| !candidates.types.iter().any(|kind| matches_any(pattern, &kind.name)))
        {
            let family =
                candidates.types.iter().find(|kind| kind.family.eq_ignore_ascii_case(&pattern[0]));
            let hint = family.map_or(String::new(), |kind| {
                format!("; write \"{}.*\" for the family", kind.family)
            });
            warnings.push(format!(
                "{setting}: {:?} matches no instance type in this market{hint}",
                pattern[0]
            ));
        }
    }
    for (commitment, zone) in
        policy.commitments.iter().filter_map(|own| Some((own, own.zone.as_ref()?)))
    {
        if !candidates.zones.iter().any(|known| known.id.0 == *zone || known.name == *zone) {
            warnings
                .push(format!("commitment {}: the market has no zone {zone:?}", commitment.name));
        }
    }
    let in_use = |namespace: &&String| {
        model.request.workloads.iter().any(|workload| workload.pod.namespace == **namespace)
    };
    let idle = policy.namespace_budgets.keys().filter(|namespace| !in_use(namespace));
    warnings.extend(
        idle.map(|namespace| format!("namespace {namespace} has a budget but no pods to plan")),
    );
    warnings
}

fn default_requests(model: &Model) -> Option<String> {
    let ids: Vec<&str> = model
        .members
        .iter()
        .filter(|member| member.pod.has_no_requests())
        .map(|member| &*member.workload.id)
        .collect();
    let (cpu, mib) = (Pod::DEFAULT_CPU.0, Pod::DEFAULT_MEMORY.0 >> 20);
    (!ids.is_empty()).then(|| {
        format!(
            "pods with no requests are planned as {cpu}m of CPU and {mib}Mi of memory: {}",
            list(&ids)
        )
    })
}

fn assumed_zone_names(model: &Model) -> Option<String> {
    let pools = model.request.node_pools.iter().flat_map(|pool| &pool.requirements);
    let rules = model.members.iter().flat_map(|member| member.pod.required_on_node()).chain(pools);
    let by_name = rules.filter(|rule| {
        matches!(rule.operator, Operator::In | Operator::NotIn)
            && Facet::of(&rule.key, model.candidates.market) == Facet::Zone
    });
    let named: BTreeSet<&String> = by_name.flat_map(|rule| &rule.values).collect();
    let assumed = model
        .candidates
        .zones
        .iter()
        .filter(|zone| zone.name_assumed && named.contains(&zone.name));
    let pairs: Vec<String> = assumed.map(|zone| format!("{} is {}", zone.name, zone.id)).collect();
    (!pairs.is_empty()).then(|| {
        format!("zone names differ between accounts; this plan assumes that {}", pairs.join(", "))
    })
}

fn conceded(model: &Model, concessions: &Concessions, plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    let asked = model.request.policy.unknown_cap;
    if concessions.unknown_cap > asked {
        warnings.push(format!(
            "the assumed cap of pools with no placement score was relaxed from {asked} to {} nodes, to keep pods off on-demand; \
             the market may not supply that many",
            concessions.unknown_cap
        ));
    }
    let nowhere = |id: &str, count: u32| {
        plan.unplaced.iter().any(|unplaced| unplaced.workload == id && unplaced.count == count)
    };
    for member in model.members.iter().filter(|member| {
        member.given_up != Default::default()
            && !nowhere(&member.workload.id, member.workload.count)
    }) {
        warnings.push(format!(
            "{}: to place pods, its preferences are given up as far as {}",
            member.workload.id,
            member.given_up.describe()
        ));
    }
    warnings
}

fn low_diversity(model: &Model) -> Vec<String> {
    let mut kinds: Vec<BTreeSet<u32>> = vec![BTreeSet::new(); model.members.len()];
    for class in &model.classes {
        let mut own: Vec<u32> = Vec::new();
        for candidate in class
            .traits
            .candidates
            .ones()
            .filter_map(|candidate| model.candidates.new.get(candidate))
        {
            own.extend((!own.contains(&candidate.kind)).then_some(candidate.kind));
            if own.len() >= FEW_TYPES {
                break;
            }
        }
        class
            .lots
            .iter()
            .flat_map(|(parts, _)| parts)
            .for_each(|(member, _)| kinds[*member].extend(&own));
    }
    let mut scarce: BTreeMap<&BTreeSet<u32>, Vec<&str>> = BTreeMap::new();
    for (kinds, member) in
        kinds.iter().zip(&model.members).filter(|(kinds, _)| (1..FEW_TYPES).contains(&kinds.len()))
    {
        scarce.entry(kinds).or_default().push(&member.workload.id);
    }
    let warning = |(kinds, ids): (&BTreeSet<u32>, Vec<&str>)| {
        let names: Vec<&str> =
            kinds.iter().map(|kind| &*model.candidates.types[*kind as usize].name).collect();
        format!(
            "low diversity: only {} can run {}, so one shortage could leave it without nodes",
            list(&names),
            list(&ids)
        )
    };
    scarce.into_iter().map(warning).collect()
}

/// Counts the pods that run already too, since an interruption would take those as well.
fn crowded_pool(model: &Model, layout: &Layout) -> Option<String> {
    let candidates = &model.candidates;
    let pool_of = |candidate: usize| match candidates.new.get(candidate) {
        Some(candidate) => {
            candidate.is_spot().then_some((candidate.kind as usize, candidate.zone as usize))
        }
        None => {
            let node = candidates.running[candidate - candidates.new.len()];
            candidates.kind_of(node).zip(candidates.zone_of(node)).filter(|_| is_spot(node))
        }
    };
    let planned = layout.new.iter().chain(&layout.running).map(|group| {
        let each: u64 = group.pods.iter().map(|(_, count)| u64::from(*count)).sum();
        (group.candidate, each * u64::from(group.nodes))
    });
    let running = (candidates.running_nodes()).map(|(candidate, node)| {
        (candidate, node.pods.iter().map(|pods| u64::from(pods.count)).sum())
    });
    let (mut pools, mut all) = (BTreeMap::new(), 0);
    for (candidate, pods) in planned.chain(running) {
        all += pods;
        *pools.entry(pool_of(candidate)).or_insert(0) += pods;
    }
    let ((kind, zone), pods) = (pools.into_iter())
        .find_map(|(pool, pods)| pool.zip((pods > 1 && 2 * pods > all).then_some(pods)))?;
    let (instance_type, zone) = (&candidates.types[kind].name, &candidates.zones[zone].id);
    let share = percent(pods as f64 / all as f64);
    Some(format!(
        "one spot pool, {instance_type} in {zone}, holds {share} of the pods; --max-pool-share spreads them"
    ))
}

/// An overlay may only be there to steer Karpenter, and then its price is not the one on the bill.
fn overlaid_prices(model: &Model, layout: &Layout) -> Option<String> {
    let (candidates, policy) = (&model.candidates, &model.request.policy);
    let bought = layout.new.iter().map(|group| &candidates.new[group.candidate]);
    let names: BTreeSet<&str> = (bought.filter(|candidate| candidate.commitment.is_none()))
        .filter_map(|candidate| {
            Some(&*policy.pricing_overlay(|key| candidates.label(candidate, key))?.name)
        })
        .collect();
    (!names.is_empty()).then(|| {
        let names = list(&Vec::from_iter(names));
        format!("costs are at the prices of NodeOverlay {names}, which may not be what AWS bills")
    })
}

fn money(model: &Model, layout: &Layout, plan: &Plan) -> Vec<String> {
    let (policy, cost) = (&model.request.policy, plan.totals.cost.0);
    let mut warnings = Vec::new();
    if let Some(budget) = policy.budget.filter(|budget| cost > budget.0 + 1e-9) {
        warnings.push(format!(
            "the cheapest plan costs ${cost:.4} an hour, over the budget of ${}",
            budget.0
        ));
    }
    for (namespace, share) in layout.overdrawn(model) {
        let budget = policy.namespace_budgets[namespace].0;
        warnings.push(format!("namespace {namespace} costs ${share:.4} an hour in the cheapest plan, over its budget of ${budget}"));
    }
    let premium = plan.cheapest.as_ref().map_or(0.0, |cheapest| cost / cheapest.cost.0 - 1.0);
    if premium > NOTABLE_PREMIUM && policy.max_premium.is_none() {
        warnings.push(format!("this plan costs {} more than the cheapest, which pays only if the pods use the speed; --max-premium limits that", percent(premium)));
    }
    warnings
}
