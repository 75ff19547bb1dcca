//! The residual problem: the demand and the supply that remain as nodes are bought.

use super::problem::{Fit, Machine, Mix, Pattern, Problem};

/// Slack for the rounding error in quotas and budgets that are sums of prices: far below any real price.
pub const QUOTA_SLACK: f64 = 1e-9;

/// What is left to place, and what is left to place it on.
#[derive(Debug, Clone, Default)]
pub struct Residual {
    /// Units, by shape.
    pub units: Vec<u32>,
    /// Nodes, by offer. [`Residual::UNCAPPED`] is never used up.
    pub caps: Vec<u32>,
    pub quotas: Vec<f64>,
}

impl Residual {
    pub const UNCAPPED: u32 = u32::MAX;

    pub fn is_done(&self) -> bool {
        self.units.iter().all(|units| *units == 0)
    }

    /// Adds quotas, and gives the index of the first.
    pub fn add_quotas(&mut self, amounts: impl IntoIterator<Item = f64>) -> usize {
        let first = self.quotas.len();
        self.quotas.extend(amounts);
        first
    }

    /// Whether enough is left of each quota for `(quota, draw)`.
    pub fn allows(&self, draws: &[(usize, f64)]) -> bool {
        draws.iter().all(|&(quota, draw)| self.quotas[quota] + QUOTA_SLACK >= draw)
    }

    /// `(shape, units)` of the shapes that have units left.
    pub(super) fn wanted(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip(self.units.iter().copied()).filter(|(_, units)| *units > 0)
    }

    /// Those of them that `machine` can hold, each with the most units that one node could take.
    pub(super) fn wanted_on<'m>(
        &self,
        machine: &'m Machine,
    ) -> impl Iterator<Item = (&'m Fit, u32)> {
        let fits = machine.fits.iter().map(|fit| (fit, self.units[fit.shape as usize]));
        fits.filter(|(_, units)| *units > 0).map(|(fit, units)| (fit, fit.most.min(units)))
    }

    /// The same supply, with only the demand that `mix` meets.
    pub(super) fn wanting_only(&self, mix: &Mix) -> Self {
        let mut units = vec![0; self.units.len()];
        for (pattern, nodes) in mix {
            pattern.units.iter().for_each(|&(shape, count)| units[shape as usize] += count * nodes);
        }
        Self { units, ..self.clone() }
    }

    /// The value of all units, given that of one unit of each shape.
    pub(super) fn valued_at(&self, each: &[f64]) -> f64 {
        each.iter().zip(&self.units).map(|(each, units)| each * f64::from(*units)).sum()
    }

    pub fn total_units(&self) -> u64 {
        self.units.iter().map(|units| u64::from(*units)).sum()
    }

    /// Nodes of `offer` that can still be bought.
    pub fn supply(&self, problem: &Problem, offer: usize) -> u32 {
        self.limit(self.caps[offer], &problem.offers[offer].draws)
    }

    /// The cheapest offer of `machine` that is not sold out.
    pub fn open_offer(&self, problem: &Problem, machine: &Machine) -> Option<usize> {
        machine.offers.clone().find(|offer| self.supply(problem, *offer) > 0)
    }

    /// Nodes of `pattern` that pods and supply allow.
    pub fn repeats(&self, problem: &Problem, pattern: &Pattern) -> u32 {
        let by_units = pattern.units.iter().map(|&(shape, n)| self.units[shape as usize] / n).min();
        self.limit(self.caps[pattern.offer].min(by_units.unwrap_or(0)), &problem.draws(pattern))
    }

    fn limit(&self, most: u32, draws: &[(usize, f64)]) -> u32 {
        draws.iter().fold(most, |most, &(quota, draw)| {
            most.min(((self.quotas[quota] + QUOTA_SLACK) / draw) as u32)
        })
    }

    /// Buys `nodes` of `pattern`, which [`Residual::repeats`] must allow.
    pub fn take(&mut self, problem: &Problem, pattern: &Pattern, nodes: u32) {
        self.adjust(problem, pattern, -i64::from(nodes));
    }

    /// Adds to `mix` as many nodes of `pattern` as pods and supply allow, up to `most`, and says how many.
    pub fn buy(&mut self, problem: &Problem, pattern: Pattern, most: u32, mix: &mut Mix) -> u32 {
        let nodes = most.min(self.repeats(problem, &pattern));
        if nodes > 0 {
            self.take(problem, &pattern, nodes);
            mix.push((pattern, nodes));
        }
        nodes
    }

    pub fn put_back(&mut self, problem: &Problem, pattern: &Pattern, nodes: u32) {
        self.adjust(problem, pattern, i64::from(nodes));
    }

    fn adjust(&mut self, problem: &Problem, pattern: &Pattern, nodes: i64) {
        let moved = |value: u32, by: i64| u32::try_from(i64::from(value) + by).unwrap_or(0);
        for &(shape, units) in &pattern.units {
            self.units[shape as usize] =
                moved(self.units[shape as usize], nodes * i64::from(units));
        }
        if self.caps[pattern.offer] != Self::UNCAPPED {
            self.caps[pattern.offer] = moved(self.caps[pattern.offer], nodes);
        }
        for (quota, draw) in problem.draws(pattern) {
            self.quotas[quota] += draw * nodes as f64;
        }
    }

    /// What is left after `mix`, or `None` if it takes more than there is.
    pub fn after(&self, problem: &Problem, mix: &[(Pattern, u32)]) -> Option<Self> {
        let mut left = self.clone();
        for (pattern, nodes) in mix {
            if left.repeats(problem, pattern) < *nodes {
                return None;
            }
            left.take(problem, pattern, *nodes);
        }
        Some(left)
    }

    /// `pattern` without the units that are no longer wanted.
    pub fn trim(&self, pattern: &Pattern) -> Pattern {
        let units = pattern.units.iter().map(|&(at, n)| (at, n.min(self.units[at as usize])));
        Pattern { offer: pattern.offer, units: units.filter(|(_, units)| *units > 0).collect() }
    }
}
