//! What fits on one node: resources, and the rules about which pods may share it.
//!
//! Host anti-affinity, host spread, host ports and keeping replicas apart all become a [`HostRule`]: while any
//! pod on the node owns the rule, at most `limit` pods there may be selected by it.

use super::problem::{Machine, Problem};
use super::residual::Residual;
use super::sparse::entry;

/// What a unit takes from a node.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    /// `(resource, amount)`, with no zero amounts.
    pub needs: Vec<(usize, u64)>,
    pub rules: Vec<HostRule>,
}

/// A unit's part in one rule over hosts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostRule {
    pub id: u32,
    pub limit: u32,
    /// Its pods that the rule counts.
    pub selected: u32,
    /// Its pods that state the rule.
    pub owners: u32,
    /// True when it binds only on a node that can be interrupted.
    pub if_interruptible: bool,
}

impl Size {
    pub fn need(&self, resource: usize) -> u64 {
        self.needs.iter().find(|(r, _)| *r == resource).map_or(0, |(_, amount)| *amount)
    }

    pub fn cpu_and_memory(&self) -> (u64, u64) {
        (self.need(super::CPU), self.need(super::MEMORY))
    }

    /// This unit with what `others` on its node take of its resources and rules. `None` if a rule keeps them apart.
    pub fn beside(&self, others: &Self) -> Option<Self> {
        let mut rules = self.rules.clone();
        let is_shared = |other: &&HostRule| self.rules.iter().any(|rule| rule.id == other.id);
        add_rules(&mut rules, others.rules.iter().filter(is_shared), 1);
        let needs =
            self.needs.iter().map(|&(of, amount)| (of, amount.saturating_add(others.need(of))));
        let mut certain = rules.iter().filter(|rule| !rule.if_interruptible);
        let is_allowed = certain.all(|rule| rule.owners == 0 || rule.selected <= rule.limit);
        is_allowed.then(|| Self { needs: needs.collect(), rules })
    }

    /// Adds `count` of `other` to this unit.
    pub fn join(&mut self, other: &Self, count: u32) {
        for &(resource, amount) in &other.needs {
            let sum = entry(&mut self.needs, resource);
            *sum = sum.saturating_add(amount.saturating_mul(count.into()));
        }
        add_rules(&mut self.rules, &other.rules, count);
    }
}

fn add_rules<'r>(
    held: &mut Vec<HostRule>,
    rules: impl IntoIterator<Item = &'r HostRule>,
    count: u32,
) {
    for rule in rules {
        let [selected, owners] = [rule.selected, rule.owners].map(|n| n.saturating_mul(count));
        match held.iter_mut().find(|held| held.id == rule.id) {
            Some(held) => {
                held.selected = held.selected.saturating_add(selected);
                held.owners = held.owners.saturating_add(owners);
            }
            None => held.push(HostRule { selected, owners, ..*rule }),
        }
    }
}

/// What is free on a node.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Capacity {
    /// By resource.
    pub free: Vec<u64>,
    /// Summed over the pods on it.
    pub rules: Vec<HostRule>,
    /// It needs setting only where some rule asks.
    pub is_interruptible: bool,
}

impl Capacity {
    /// How many more units of `size` fit.
    pub fn most(&self, size: &Size) -> u32 {
        let mut most = u64::from(u32::MAX);
        for &(resource, amount) in &size.needs {
            if self.free[resource] < amount {
                return 0;
            }
            most = most.min(self.free[resource] / amount);
        }
        self.most_by_rules(size, most as u32)
    }

    /// Whether one more fits. It is quicker than [`Self::most`], since it does not divide.
    pub fn holds(&self, size: &Size) -> bool {
        size.needs.iter().all(|&(resource, amount)| amount <= self.free[resource])
            && self.most_by_rules(size, 1) > 0
    }

    /// How many of `most` more units the rules allow.
    pub fn most_by_rules(&self, size: &Size, mut most: u32) -> u32 {
        for rule in size.rules.iter().filter(|rule| self.is_interruptible || !rule.if_interruptible)
        {
            let held = self.rules.iter().find(|held| held.id == rule.id);
            let (selected, owners) = held.map_or((0, 0), |held| (held.selected, held.owners));
            if rule.owners > 0 || owners > 0 {
                let Some(spare) = rule.limit.checked_sub(selected) else { return 0 };
                most = most.min(spare.checked_div(rule.selected).unwrap_or(most));
            }
        }
        most
    }

    /// Takes resources for `count` units. A node that is overcommitted is left with none.
    pub fn add(&mut self, size: &Size, count: u32) {
        for &(resource, amount) in &size.needs {
            self.free[resource] =
                self.free[resource].saturating_sub(amount.saturating_mul(count.into()));
        }
        add_rules(&mut self.rules, &size.rules, count);
    }

    /// Undoes a [`Capacity::add`] that [`Capacity::most`] allowed.
    pub fn remove(&mut self, size: &Size, count: u32) {
        for &(resource, amount) in &size.needs {
            self.free[resource] += amount * u64::from(count);
        }
        for rule in &size.rules {
            if let Some(at) = self.rules.iter().position(|held| held.id == rule.id) {
                let held = &mut self.rules[at];
                held.selected -= rule.selected * count;
                held.owners -= rule.owners * count;
                if (held.selected, held.owners) == (0, 0) {
                    self.rules.swap_remove(at);
                }
            }
        }
    }
}

/// A node of one machine that is being filled within the quotas of a residual problem.
pub struct Bin<'a> {
    problem: &'a Problem,
    machine: &'a Machine,
    residual: &'a Residual,
    capacity: Capacity,
    /// What its pods have drawn from quotas.
    drawn: Vec<(usize, u32)>,
}

impl<'a> Bin<'a> {
    pub fn new(problem: &'a Problem, machine: &'a Machine, residual: &'a Residual) -> Self {
        Self {
            problem,
            machine,
            residual,
            capacity: Capacity::clone(&machine.capacity),
            drawn: Vec::new(),
        }
    }

    pub fn free(&self, resource: usize) -> u64 {
        self.capacity.free[resource]
    }

    /// How many more units of `shape` capacity and quotas allow. The shape must be one of the machine's.
    pub fn most(&self, shape: u32) -> u32 {
        let by_size = self.capacity.most(&self.problem.shapes[shape as usize].size);
        if by_size == 0 {
            return 0;
        }
        self.problem.pod_draws(self.machine, shape).fold(by_size, |most, (quota, draw)| {
            let drawn = self.drawn.iter().find(|(q, _)| *q == quota).map_or(0, |(_, drawn)| *drawn);
            most.min(((self.residual.quotas[quota] - f64::from(drawn)) / f64::from(draw)) as u32)
        })
    }

    pub fn add(&mut self, shape: u32, units: u32) {
        self.capacity.add(&self.problem.shapes[shape as usize].size, units);
        for (quota, draw) in self.problem.pod_draws(self.machine, shape) {
            *entry(&mut self.drawn, quota) += draw * units;
        }
    }

    pub fn remove(&mut self, shape: u32, units: u32) {
        self.capacity.remove(&self.problem.shapes[shape as usize].size, units);
        for (quota, draw) in self.problem.pod_draws(self.machine, shape) {
            *entry(&mut self.drawn, quota) -= draw * units;
        }
    }
}
