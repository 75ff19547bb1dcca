//! The packing problem, with every name and Kubernetes rule reduced to indices and numbers.

use std::ops::Range;
use std::rc::Rc;

use super::bin::{Capacity, Size};
use super::sparse::entry;

/// Pods that are interchangeable for packing.
#[derive(Debug, Clone)]
pub struct Shape {
    pub size: Size,
    /// Pods in one unit: more than one where pods must share a node.
    pub pods: u32,
    pub priority: i32,
    pub quotas: Vec<PodQuota>,
    /// The most work that one unit does on any machine.
    pub best_work: f64,
}

/// A limit on a shape's pods in each domain, such as a zone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodQuota {
    /// The quota of domain 0; the other domains' follow it.
    pub first: usize,
    /// Index into [`Problem::partitions`].
    pub partition: usize,
    /// Pods that one unit draws.
    pub draw: u32,
}

impl PodQuota {
    /// `(quota, draw)` at `candidate`, unless that lies in no domain.
    pub fn at(&self, partitions: &[Rc<[Option<u32>]>], candidate: usize) -> Option<(usize, u32)> {
        Some((self.first + partitions[self.partition][candidate]? as usize, self.draw))
    }
}

/// Offerings that hold the same pods and do the same work, and so differ only in price and supply.
#[derive(Debug, Clone)]
pub struct Machine {
    pub capacity: Rc<Capacity>,
    /// One of its candidates, to look up domains by.
    pub candidate: usize,
    /// The quota on pods in its pool.
    pub share: Option<usize>,
    /// The shapes that it can hold, in order.
    pub fits: Vec<Fit>,
    /// Its offers, cheapest first.
    pub offers: Range<usize>,
}

/// A shape on a machine.
#[derive(Debug, Clone, Copy)]
pub struct Fit {
    pub shape: u32,
    /// Units on an otherwise empty node.
    pub most: u32,
    /// Risk-discounted work of one unit.
    pub work: f64,
}

impl Machine {
    pub fn fit(&self, shape: u32) -> Option<&Fit> {
        self.fits.binary_search_by_key(&shape, |fit| fit.shape).ok().map(|at| &self.fits[at])
    }
}

/// One price for a machine. Zones that nothing tells apart are merged into one offer.
#[derive(Debug, Clone)]
pub struct Offer {
    pub machine: usize,
    pub price: f64,
    /// What one node draws from shared quotas: limits, commitments, a cap shared by NodePools.
    pub draws: Vec<(usize, f64)>,
}

#[derive(Debug, Clone, Default)]
pub struct Problem {
    pub shapes: Vec<Shape>,
    pub machines: Vec<Machine>,
    pub offers: Vec<Offer>,
    /// For each way of dividing candidates into domains, each candidate's domain.
    pub partitions: Vec<Rc<[Option<u32>]>>,
    /// Number of resources in a [`Capacity`].
    pub resources: usize,
}

/// One node and the units on it, as `(shape, units)` in order of shape.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern {
    pub offer: usize,
    pub units: Vec<(u32, u32)>,
}

/// Patterns, each with its number of nodes.
pub type Mix = Vec<(Pattern, u32)>;

impl Problem {
    pub fn price(&self, offer: usize) -> f64 {
        self.offers[offer].price
    }

    pub fn machine_of(&self, offer: usize) -> &Machine {
        &self.machines[self.offers[offer].machine]
    }

    /// The quotas that one unit of `shape` draws from on `machine`.
    pub fn pod_draws<'a>(
        &'a self,
        machine: &'a Machine,
        shape: u32,
    ) -> impl Iterator<Item = (usize, u32)> + 'a {
        let shape = &self.shapes[shape as usize];
        let by_domain =
            shape.quotas.iter().filter_map(|quota| quota.at(&self.partitions, machine.candidate));
        machine.share.map(|quota| (quota, shape.pods)).into_iter().chain(by_domain)
    }

    /// Everything that one node of `pattern` draws, each quota once.
    pub fn draws(&self, pattern: &Pattern) -> Vec<(usize, f64)> {
        let mut draws = self.offers[pattern.offer].draws.clone();
        let machine = self.machine_of(pattern.offer);
        for &(shape, units) in &pattern.units {
            for (quota, draw) in self.pod_draws(machine, shape) {
                *entry(&mut draws, quota) += f64::from(draw) * f64::from(units);
            }
        }
        draws
    }

    fn work(&self, pattern: &Pattern) -> f64 {
        let (machine, units) = (self.machine_of(pattern.offer), pattern.units.iter());
        units.filter_map(|&(shape, n)| Some(machine.fit(shape)?.work * f64::from(n))).sum()
    }

    pub fn sums_of(&self, mix: &[(Pattern, u32)]) -> Sums {
        mix.iter().fold(Sums::default(), |sum, (pattern, nodes)| Sums {
            cost: sum.cost + self.price(pattern.offer) * f64::from(*nodes),
            work: sum.work + self.work(pattern) * f64::from(*nodes),
        })
    }

    /// The work of `units` if each ran on its best machine.
    pub fn best_work(&self, units: &[u32]) -> f64 {
        self.shapes.iter().zip(units).map(|(shape, n)| shape.best_work * f64::from(*n)).sum()
    }

    /// The objective's charge for one unit on a machine: the work that it loses against its best one.
    pub fn loss(&self, fit: &Fit, weights: Weights) -> f64 {
        weights.work * (self.shapes[fit.shape as usize].best_work - fit.work)
    }

    /// The objective's charge for one node. It is never negative, and taking pods off never raises it.
    pub fn charge(&self, pattern: &Pattern, weights: Weights) -> f64 {
        let best =
            pattern.units.iter().map(|&(at, n)| self.shapes[at as usize].best_work * f64::from(n));
        let lost = (best.sum::<f64>() - self.work(pattern)).max(0.0);
        weights.price * self.price(pattern.offer) + weights.work * lost
    }

    pub fn mix_charge(&self, mix: &[(Pattern, u32)], weights: Weights) -> f64 {
        mix.iter().map(|(pattern, nodes)| self.charge(pattern, weights) * f64::from(*nodes)).sum()
    }
}

/// Cost and risk-discounted work.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sums {
    pub cost: f64,
    pub work: f64,
}

impl Sums {
    pub fn ratio(self) -> f64 {
        if self.cost > 0.0 { self.work / self.cost } else { 0.0 }
    }
}

/// The linear objective: minimise `price` × cost − `work` × work.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Weights {
    pub price: f64,
    pub work: f64,
}

impl Weights {
    pub const COST: Self = Self { price: 1.0, work: 0.0 };

    /// The weights at which `ratio` units of work are worth a dollar.
    pub fn at_ratio(ratio: f64) -> Self {
        Self { price: 1.0, work: 1.0 / ratio }
    }
}
