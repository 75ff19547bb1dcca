//! Pods, or groups of pods that must share a node, with the candidates that are open to them.

use spotwright_solver::{PodQuota, Size};

use super::candidates::CandidateSet;

#[derive(Debug, Clone)]
pub(crate) struct Unit {
    /// `(member, pods)` in one unit.
    pub parts: Vec<(usize, u32)>,
    pub count: u32,
    pub size: Size,
    pub candidates: CandidateSet,
    pub quotas: Vec<PodQuota>,
    /// True when other pods' rules hold only if this one is placed.
    pub anchor: bool,
}

impl Unit {
    pub fn pods(&self) -> u32 {
        self.parts.iter().map(|(_, pods)| pods).sum()
    }

    /// `count` of this unit, confined to `candidates`.
    pub fn confined(&self, count: u32, candidates: &CandidateSet) -> Self {
        Self { count, candidates: &self.candidates & candidates, ..self.clone() }
    }
}

/// Pods that no candidate can take.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    pub member: usize,
    pub pods: u32,
    pub reason: String,
}

#[derive(Default)]
pub(crate) struct Units {
    pub all: Vec<Unit>,
    pub refusals: Vec<Refusal>,
    /// True once a rule was met by a choice that may have excluded better plans.
    pub narrowed: bool,
}

impl Units {
    /// Keeps `unit`, or refuses its pods for `rule` if it has no candidate.
    pub fn keep(&mut self, unit: Unit, rule: impl FnOnce() -> String) {
        if unit.count > 0 && unit.candidates.is_clear() {
            self.refuse(&unit, unit.count, &rule());
        } else if unit.count > 0 {
            self.all.push(unit);
        }
    }

    pub fn refuse(&mut self, unit: &Unit, count: u32, rule: &str) {
        let refusal = |&(member, pods): &(usize, u32)| Refusal {
            member,
            pods: pods * count,
            reason: format!("no node is left after {rule}"),
        };
        self.refusals.extend(unit.parts.iter().filter(|_| count > 0).map(refusal));
    }
}
