//! What fits on one node: resources, and the rules about which pods may share it.
//!
//! Host anti-affinity, host spread and host ports are all one kind of rule, a *tag*: while any pod on the
//! node carries the tag, at most `limit` pods there may bear it.

use super::problem::{Machine, Problem};
use super::stock::Stock;

/// What a unit takes from a node.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    /// `(resource, amount)`, with no zero amounts.
    pub needs: Vec<(usize, u64)>,
    pub tags: Vec<TagUse>,
}

/// A unit's part in one tag.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagUse {
    pub tag: u32,
    pub limit: u32,
    /// Its pods that the rule counts.
    pub bearers: u32,
    /// Its pods that state the rule.
    pub carriers: u32,
}

impl Size {
    pub fn need(&self, resource: usize) -> u64 {
        self.needs.iter().find(|(r, _)| *r == resource).map_or(0, |(_, amount)| *amount)
    }

    /// Adds `count` of `other` to this unit.
    pub fn join(&mut self, other: &Self, count: u32) {
        for &(resource, amount) in &other.needs {
            let amount = amount.saturating_mul(count.into());
            match self.needs.iter_mut().find(|(r, _)| *r == resource) {
                Some((_, sum)) => *sum = sum.saturating_add(amount),
                None => self.needs.push((resource, amount)),
            }
        }
        add_tags(&mut self.tags, &other.tags, count);
    }
}

fn add_tags(held: &mut Vec<TagUse>, tags: &[TagUse], count: u32) {
    for tag in tags {
        let (bearers, carriers) =
            (tag.bearers.saturating_mul(count), tag.carriers.saturating_mul(count));
        match held.iter_mut().find(|held| held.tag == tag.tag) {
            Some(held) => {
                held.bearers = held.bearers.saturating_add(bearers);
                held.carriers = held.carriers.saturating_add(carriers);
            }
            None => held.push(TagUse { bearers, carriers, ..*tag }),
        }
    }
}

/// What is free on a node.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Room {
    /// By resource.
    pub free: Vec<u64>,
    /// Summed over the pods on it.
    pub tags: Vec<TagUse>,
}

impl Room {
    /// How many more units of `size` fit.
    pub fn most(&self, size: &Size) -> u32 {
        let mut most = u64::from(u32::MAX);
        for &(resource, amount) in &size.needs {
            if self.free[resource] < amount {
                return 0;
            }
            most = most.min(self.free[resource] / amount);
        }
        let mut most = most as u32;
        for tag in &size.tags {
            let held = self.tags.iter().find(|held| held.tag == tag.tag);
            let (bearers, carriers) = held.map_or((0, 0), |held| (held.bearers, held.carriers));
            if tag.carriers > 0 || carriers > 0 {
                let Some(spare) = tag.limit.checked_sub(bearers) else { return 0 };
                most = most.min(spare.checked_div(tag.bearers).unwrap_or(most));
            }
        }
        most
    }

    /// Takes room for `count` units. A node that is overcommitted is left with none.
    pub fn add(&mut self, size: &Size, count: u32) {
        for &(resource, amount) in &size.needs {
            self.free[resource] =
                self.free[resource].saturating_sub(amount.saturating_mul(count.into()));
        }
        add_tags(&mut self.tags, &size.tags, count);
    }

    /// Undoes an [`Room::add`] that [`Room::most`] allowed.
    pub fn remove(&mut self, size: &Size, count: u32) {
        for &(resource, amount) in &size.needs {
            self.free[resource] += amount * u64::from(count);
        }
        for tag in &size.tags {
            if let Some(held) = self.tags.iter_mut().find(|held| held.tag == tag.tag) {
                held.bearers -= tag.bearers * count;
                held.carriers -= tag.carriers * count;
            }
        }
    }
}

/// A node of one machine that is being filled from a stock.
pub struct Node<'a> {
    problem: &'a Problem,
    machine: &'a Machine,
    stock: &'a Stock,
    room: Room,
    /// What its pods have drawn from quotas.
    drawn: Vec<(usize, u32)>,
}

impl<'a> Node<'a> {
    pub fn new(problem: &'a Problem, machine: &'a Machine, stock: &'a Stock) -> Self {
        Self { problem, machine, stock, room: Room::clone(&machine.room), drawn: Vec::new() }
    }

    pub fn free(&self, resource: usize) -> u64 {
        self.room.free[resource]
    }

    /// How many more units of `shape` room and quotas allow. The shape must be one of the machine's.
    pub fn most(&self, shape: u32) -> u32 {
        let by_room = self.room.most(&self.problem.shapes[shape as usize].size);
        if by_room == 0 {
            return 0;
        }
        self.problem.pod_draws(self.machine, shape).fold(by_room, |most, (quota, draw)| {
            let drawn = self.drawn.iter().find(|(q, _)| *q == quota).map_or(0, |(_, drawn)| *drawn);
            most.min(((self.stock.quotas[quota] - f64::from(drawn)) / f64::from(draw)) as u32)
        })
    }

    pub fn add(&mut self, shape: u32, units: u32) {
        self.room.add(&self.problem.shapes[shape as usize].size, units);
        for (quota, draw) in self.problem.pod_draws(self.machine, shape) {
            match self.drawn.iter_mut().find(|(q, _)| *q == quota) {
                Some((_, drawn)) => *drawn += draw * units,
                None => self.drawn.push((quota, draw * units)),
            }
        }
    }

    pub fn remove(&mut self, shape: u32, units: u32) {
        self.room.remove(&self.problem.shapes[shape as usize].size, units);
        for (quota, draw) in self.problem.pod_draws(self.machine, shape) {
            if let Some((_, drawn)) = self.drawn.iter_mut().find(|(q, _)| *q == quota) {
                *drawn -= draw * units;
            }
        }
    }
}
