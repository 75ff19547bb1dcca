//! A *unit* is a pod, or a group of pods that must share a node. A *class* is units that the solver need not tell apart.

use std::collections::BTreeMap;

use spotwright_solver::{PodQuota, Shape, Size};

use super::Model;
use super::candidates::{CandidateSet, Candidates};
use super::scoring::Work;
use crate::{Objective, Pod};

/// `(workload, pods)`.
pub(crate) type Pods = Vec<(usize, u32)>;

/// A number of equal units, with the candidates that are open to them.
#[derive(Debug, Clone, Default)]
pub(super) struct Unit {
    /// In one unit, in the order in which they can be scheduled.
    pub pods: Pods,
    pub count: u32,
    pub size: Size,
    pub candidates: CandidateSet,
    pub quotas: Vec<PodQuota>,
    /// True when other pods' rules hold only if this one is placed.
    pub is_anchor: bool,
}

impl Unit {
    pub fn pod_count(&self) -> u32 {
        self.pods.iter().map(|(_, pods)| pods).sum()
    }

    /// `count` of this unit, confined to `candidates`.
    pub fn confined(&self, count: u32, candidates: &CandidateSet) -> Self {
        Self { count, candidates: &self.candidates & candidates, ..self.clone() }
    }
}

/// Pods that no candidate can take.
pub(crate) struct Refusal {
    pub workload: usize,
    pub pods: u32,
    pub reason: String,
}

/// Pods that differ in this have work and prices so unlike that one plain ratio over both would reward overpaying.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Accelerator {
    None,
    /// A device other than a GPU that under a quarter of the types have.
    Device,
    Gpu,
}

impl Accelerator {
    pub fn of(pod: &Pod, Candidates { types, .. }: &Candidates) -> Self {
        let having =
            |name| types.iter().filter(|sold| sold.kubelet.capacity.extended(name) > 0).count();
        let mut wanted = pod.requests.extended.iter().filter(|(_, amount)| **amount > 0);
        match pod.requests.gpus() {
            0 if wanted.any(|(name, _)| 4 * having(name) < types.len()) => Self::Device,
            0 => Self::None,
            _ => Self::Gpu,
        }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class<'a> {
    pub accelerator: Accelerator,
    /// Set only where it has a budget.
    pub namespace: Option<&'a str>,
    pub size: Size,
    pub work: Vec<Work>,
    pub pods: u32,
    pub priority: i32,
    pub quotas: Vec<PodQuota>,
    pub is_anchor: bool,
    pub candidates: CandidateSet,
    /// The pods of each kind of unit in it, and how many such units there are.
    pub units: Vec<(Pods, u32)>,
}

impl Class<'_> {
    pub fn shape(&self) -> Shape {
        let Self { size, pods, priority, quotas, .. } = self;
        Shape {
            size: size.clone(),
            pods: *pods,
            priority: *priority,
            quotas: quotas.clone(),
            best_work: 0.0,
        }
    }

    pub fn workloads(&self) -> impl Iterator<Item = usize> {
        self.units.iter().flat_map(|(pods, _)| pods).map(|(workload, _)| *workload)
    }
}

impl Model<'_> {
    /// Keeps `unit`, or refuses its pods for `rule` if it has no candidate.
    pub(super) fn keep(&mut self, unit: Unit, rule: impl FnOnce(&Self) -> String) {
        if unit.count > 0 && unit.candidates.is_clear() {
            self.refuse(&unit, unit.count, &rule(self));
        } else if unit.count > 0 {
            self.units.push(unit);
        }
    }

    pub(super) fn refuse(&mut self, unit: &Unit, count: u32, rule: &str) {
        for &(workload, pods) in unit.pods.iter().filter(|_| count > 0) {
            let reason = format!("no node is left after {rule}");
            self.refusals.push(Refusal { workload, pods: pods * count, reason });
        }
    }

    pub(super) fn merge_units(&mut self) {
        let (budgets, mut classes) = (&self.request.policy.namespace_budgets, BTreeMap::new());
        for unit in std::mem::take(&mut self.units) {
            let pods = || unit.pods.iter().map(|(workload, _)| self.workloads[*workload].pod);
            let accelerators = unit.pods.iter().map(|(workload, _)| self.accelerators[*workload]);
            let accelerator = accelerators.max().unwrap_or(Accelerator::None);
            let is_auto = self.request.policy.objective == Objective::Auto;
            let working =
                unit.pods.iter().filter(|(at, _)| is_auto || self.accelerators[*at] == accelerator);
            let class = Class {
                accelerator,
                namespace: pods()
                    .map(|pod| &*pod.namespace)
                    .find(|name| budgets.contains_key(*name)),
                work: working.map(|&(workload, pods)| self.work[workload].times(pods)).collect(),
                pods: unit.pod_count(),
                priority: pods().map(|pod| pod.priority).max().unwrap_or(0),
                size: unit.size,
                quotas: unit.quotas,
                is_anchor: unit.is_anchor,
                candidates: unit.candidates,
                units: Vec::new(),
            };
            classes.entry(class).or_insert_with(Vec::new).push((unit.pods, unit.count));
        }
        for (class, units) in classes {
            self.residual.units.push(units.iter().map(|(_, count)| count).sum());
            self.classes.push(Class { units, ..class });
        }
    }
}
