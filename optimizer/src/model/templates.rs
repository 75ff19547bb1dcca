//! The kinds of node that can be launched, hardware aside: one per NodePool and choice of its custom labels.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spotwright_core::fit::{TopologyKind, TopologyRule};

use super::labels::is_custom;
use super::workloads::{PendingWorkload, new_pods};
use crate::{Labels, Market, NodePool, Operator, Pod, Request, Requirement, label};

/// Label choices per NodePool that are tried. Each multiplies the offerings.
const MAX_VARIANTS: usize = 32;
/// The value of a custom label that only has to exist.
const ANY_VALUE: &str = "true";

pub(crate) struct Template<'a> {
    pub pool: Option<&'a NodePool>,
    /// Custom labels only.
    pub labels: Labels,
    /// On well-known labels only.
    pub requirements: Vec<Requirement>,
}

/// The templates, heaviest first. With no NodePool, also the only template that each workload may use.
pub(super) fn all<'a>(
    market: &Market,
    request: &'a Request,
    workloads: &[PendingWorkload],
    warnings: &mut Vec<String>,
) -> (Vec<Template<'a>>, Option<Vec<usize>>) {
    let pods = new_pods(request, workloads);
    let read: BTreeSet<&str> = pods.clone().flat_map(Pod::node_label_keys).collect();
    let mut custom = read.clone();
    custom.extend(request.node_pools.iter().flat_map(NodePool::label_keys));
    custom.retain(|key| is_custom(key, market));
    if request.node_pools.is_empty() {
        return implied(workloads, &custom, warnings);
    }
    let asked =
        pods.flat_map(Pod::required_on_node).filter(|r| custom.contains(&*r.key)).collect_vec();
    let pools = request.node_pools.iter().sorted_by_key(|pool| (Reverse(pool.weight), &pool.name));
    (pools.flat_map(|pool| variants(pool, &custom, &read, &asked, warnings)).collect(), None)
}

/// A plain template, and one for each set of custom labels that pods select.
fn implied<'a>(
    workloads: &[PendingWorkload],
    custom: &BTreeSet<&str>,
    warnings: &mut Vec<String>,
) -> (Vec<Template<'a>>, Option<Vec<usize>>) {
    let wanted = workloads.iter().map(|workload| wanted_labels(workload.pod, custom)).collect_vec();
    let mut users: BTreeMap<&Labels, Vec<&str>> = BTreeMap::new();
    for (labels, workload) in wanted.iter().zip(workloads) {
        users.entry(labels).or_default().push(workload.id);
    }
    for (labels, ids) in users.iter().filter(|(labels, _)| !labels.is_empty()) {
        let labels = labels.iter().map(|(key, value)| format!("{key}={value}")).join(", ");
        warnings.extend(crate::prose::list(ids).map(|ids| {
            format!("no NodePool is given, so the label {labels} is taken to mean a pool of its own for {ids}")
        }));
    }

    let mut topology = Labels::new();
    for PendingWorkload { id, pod, .. } in workloads {
        for TopologyRule { kind, key, preferred, .. } in TopologyRule::all_of(pod) {
            if custom.contains(key) && (!preferred || kind == TopologyKind::AntiAffinity) {
                topology
                    .extend((!kind.admits_unlabelled()).then(|| (key.into(), ANY_VALUE.into())));
                warnings.push(format!("{id}: the rule over {key} cannot be honoured without a NodePool that gives that label its values"));
            }
        }
    }

    let template = |labels: &&Labels| Template {
        labels: topology.clone().into_iter().chain((*labels).clone()).collect(),
        requirements: labels.iter().filter_map(managed_capacity_type).collect(),
        pool: None,
    };
    let order = users.into_keys().collect_vec();
    let template_of =
        wanted.iter().map(|labels| order.binary_search(&labels).unwrap_or(0)).collect();
    (order.iter().map(template).collect(), Some(template_of))
}

/// A managed node group's `capacityType: ON_DEMAND` says how its nodes are paid for.
fn managed_capacity_type((key, value): (&String, &String)) -> Option<Requirement> {
    let value = value.to_ascii_lowercase().replace('_', "-");
    let known = key.ends_with("/capacityType") && ["spot", "on-demand"].contains(&value.as_str());
    known.then(|| Requirement::new(label::CAPACITY_TYPE, Operator::In, [value]))
}

/// The custom labels without which no node would match the pod.
fn wanted_labels(pod: &Pod, custom: &BTreeSet<&str>) -> Labels {
    let is_custom = |rule: &&Requirement| custom.contains(rule.key.as_str());
    let is_unmet =
        |term: &Vec<Requirement>| term.iter().filter(is_custom).any(|rule| !rule.allows(None));
    let unmet = pod.node_selectors.iter().filter(|selector| selector.terms.iter().all(is_unmet));
    let rules = unmet
        .filter_map(|selector| selector.terms.first())
        .flatten()
        .filter(is_custom)
        .collect_vec();
    let needed = rules.iter().filter(|rule| !rule.allows(None)).map(|rule| &rule.key);
    needed
        .filter_map(|key| Some((key.clone(), values(key, &rules, &[]).into_iter().next()?)))
        .collect()
}

/// Values of `key` that meet all of `rules`, drawn from those that they and `hints` name.
fn values(key: &str, rules: &[&Requirement], hints: &[&Requirement]) -> Vec<String> {
    let mut named = BTreeSet::new();
    for rule in rules.iter().chain(hints).filter(|rule| rule.key == key) {
        let next = |by: i64| {
            Some(rule.values.first()?.parse::<i64>().ok()?.saturating_add(by).to_string())
        };
        match rule.operator {
            Operator::In | Operator::Gte | Operator::Lte => named.extend(rule.values.clone()),
            Operator::Gt => named.extend(next(1)),
            Operator::Lt => named.extend(next(-1)),
            _ => {}
        }
    }
    let any = (!named.contains(ANY_VALUE)).then(|| ANY_VALUE.into());
    let is_allowed =
        |value: &String| rules.iter().all(|rule| rule.key != key || rule.allows(Some(value)));
    named.into_iter().chain(any).filter(is_allowed).collect()
}

fn variants<'a>(
    pool: &'a NodePool,
    custom: &BTreeSet<&str>,
    read: &BTreeSet<&str>,
    asked: &[&Requirement],
    warnings: &mut Vec<String>,
) -> Vec<Template<'a>> {
    let labels =
        pool.labels.iter().map(|(key, value)| Requirement::new(key, Operator::In, [value]));
    let (open, requirements): (Vec<_>, Vec<_>) =
        labels.chain(pool.requirements.clone()).partition(|rule| custom.contains(&*rule.key));
    let present = open.iter().filter(|rule| rule.operator != Operator::DoesNotExist);
    let keys =
        present.map(|rule| &*rule.key).filter(|key| *key != label::NODE_POOL).sorted().dedup();

    let mut choices = vec![Labels::from([(label::NODE_POOL.into(), pool.name.clone())])];
    for key in keys {
        let mut values = values(key, &open.iter().collect_vec(), asked);
        if !read.contains(key) {
            values.truncate(1);
        }
        if choices.len() * values.len() > MAX_VARIANTS {
            warnings.push(format!("NodePool {}: only {MAX_VARIANTS} combinations of {key} and its other custom labels are planned for", pool.name));
        }
        let with = |(labels, value): (Labels, _)| {
            labels.into_iter().chain([(key.into(), value)]).collect()
        };
        choices =
            choices.into_iter().cartesian_product(values).take(MAX_VARIANTS).map(with).collect();
    }
    let template =
        |labels| Template { pool: Some(pool), labels, requirements: requirements.clone() };
    choices.into_iter().map(template).collect()
}
