//! Merges units that the solver need not tell apart.

use std::collections::BTreeMap;

use spotwright_solver::{PodQuota, Size};

use super::candidates::{CandidateSet, Candidates};
use super::members::Member;
use super::scoring::Work;
use super::units::Unit;
use crate::{Pod, Policy};

/// Pods whose work or prices are so unlike that one ratio over both would reward overpaying.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Plain,
    /// Needs a device other than a GPU that few types have.
    Device,
    Gpu,
}

impl Part {
    pub fn of(pod: &Pod, candidates: &Candidates) -> Self {
        let is_rare = |name: &String| {
            4 * candidates
                .types
                .iter()
                .filter(|kind| kind.kubelet.capacity.extended(name) > 0)
                .count()
                < candidates.types.len()
        };
        match pod.requests.extended.iter().any(|(name, amount)| *amount > 0 && is_rare(name)) {
            _ if pod.requests.gpus() > 0 => Self::Gpu,
            true => Self::Device,
            false => Self::Plain,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Traits<'a> {
    pub part: Part,
    /// Set only where it has a budget.
    pub namespace: Option<&'a str>,
    pub size: Size,
    pub work: Vec<Work>,
    pub pods: u32,
    pub priority: i32,
    pub quotas: Vec<PodQuota>,
    pub anchor: bool,
    pub candidates: CandidateSet,
}

/// The pods of one unit as `(member, pods)`, and how many such units there are.
pub(crate) type Lot = (Vec<(usize, u32)>, u32);

#[derive(Debug, Clone)]
pub(crate) struct Class<'a> {
    pub traits: Traits<'a>,
    pub lots: Vec<Lot>,
}

/// `work` and `parts` are by member.
pub(crate) fn classes<'a>(
    units: Vec<Unit>,
    members: &[Member<'a>],
    work: &[Work],
    parts: &[Part],
    policy: &Policy,
) -> Vec<Class<'a>> {
    let mut classes: BTreeMap<Traits, Vec<Lot>> = BTreeMap::new();
    for unit in units {
        let own = || unit.parts.iter().map(|(member, _)| *member);
        let part = own().map(|member| parts[member]).max().unwrap_or(Part::Plain);
        let traits = Traits {
            part,
            namespace: own()
                .map(|member| members[member].pod.namespace.as_str())
                .find(|name| policy.namespace_budgets.contains_key(*name)),
            work: unit
                .parts
                .iter()
                .filter(|(member, _)| parts[*member] == part)
                .map(|&(member, pods)| work[member].times(pods))
                .collect(),
            pods: unit.pods(),
            priority: own().map(|member| members[member].pod.priority).max().unwrap_or(0),
            size: unit.size,
            quotas: unit.quotas,
            anchor: unit.anchor,
            candidates: unit.candidates,
        };
        classes.entry(traits).or_default().push((unit.parts, unit.count));
    }
    classes.into_iter().map(|(traits, lots)| Class { traits, lots }).collect()
}
