//! Why a plan does without an instance type.

use std::collections::HashSet;

use super::Variant;
use crate::{
    Error, InstanceType, Market, NodeSelector, Operator, Plan, Request, Requirement, label,
};

/// Why a plan has no nodes of a type, or no more of them.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct WhyNot {
    /// The type, as the market spells it.
    pub instance_type: String,
    /// Nodes of the type that the plan buys.
    pub nodes_in_plan: u64,
    /// Whether each workload may run on it.
    pub workloads: Vec<Eligibility>,
    /// The best plan in which every workload that may run on the type buys no other.
    /// `None` when no workload may.
    pub forced: Option<Variant>,
}

/// Whether one workload may run on a type.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Eligibility {
    /// The workload's id.
    pub workload: String,
    /// The rule that keeps it off the type, if any does.
    pub excluded_by: Option<String>,
}

/// Names the rule that keeps each workload off `instance_type`, and prices forcing the others onto it.
///
/// `plan` is the answer to `request` on `market`. A name that the market lacks is an
/// [`Error::Invalid`] that suggests the nearest.
pub fn why_not(
    market: &Market,
    request: &Request,
    plan: &Plan,
    instance_type: &str,
    stop: &dyn Fn() -> bool,
) -> Result<WhyNot, Error> {
    let instance_type @ InstanceType { name, .. } = find_type(market, instance_type)?;
    let workloads = crate::model::exclusions(market, request, instance_type)?;
    let eligible: HashSet<_> =
        workloads.iter().filter(|w| w.excluded_by.is_none()).map(|w| &w.workload).collect();

    let mut forced = None;
    if !eligible.is_empty() {
        let selector = only(name, request);
        let mut request = request.clone();
        for workload in request.workloads.iter_mut().filter(|w| eligible.contains(&w.id)) {
            workload.pod.node_selectors.push(selector.clone());
        }
        forced = Some(Variant::new(plan, &crate::plan_variant(market, &request, plan, stop)?));
    }
    let bought = plan.nodes.iter().filter(|group| group.instance_type == *name);
    Ok(WhyNot {
        instance_type: name.to_owned(),
        nodes_in_plan: bought.map(|group| u64::from(group.count)).sum(),
        workloads,
        forced,
    })
}

/// Selects new nodes of the type, and running nodes of any: they are paid for.
fn only(instance_type: &str, request: &Request) -> NodeSelector {
    let mut terms =
        vec![vec![Requirement::new(label::INSTANCE_TYPE, Operator::In, [instance_type])]];
    if !request.running_nodes.is_empty() {
        let hosts =
            request.running_nodes.iter().map(|n| n.labels.get(label::HOSTNAME).unwrap_or(&n.name));
        terms.push(vec![Requirement::new(label::HOSTNAME, Operator::In, hosts)]);
    }
    // The real pods have no such rule, so like a volume it must not narrow their spread's domains.
    let mut selector = NodeSelector::new(format!("forcing {instance_type}"), terms);
    selector.from_volume = true;
    selector
}

fn find_type<'a>(market: &'a Market, asked: &str) -> Result<&'a InstanceType, Error> {
    /// Longer than any real name; bounds the time that a suggestion takes.
    const LONGEST: usize = 64;
    let types = market.instance_types.iter();
    if let Some(found) = types.clone().find(|sold| sold.name.eq_ignore_ascii_case(asked.trim())) {
        return Ok(found);
    }
    let asked: String = asked.chars().take(LONGEST).collect();
    let lower = asked.to_lowercase();
    let nearest = types.map(|sold| sold.name.as_str()).min_by_key(|name| {
        let is_its_family = name.split_once('.').is_some_and(|(family, _)| family == lower);
        (!is_its_family, strsim::osa_distance(name, &lower), *name)
    });
    let advice = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
    let problem = format!("{asked:?} is not an instance type of this market{advice}");
    Err(Error::invalid("why-not", problem))
}
