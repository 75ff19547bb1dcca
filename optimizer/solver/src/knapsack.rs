//! The most profitable way to fill one node, with a bound that holds for every way.
//!
//! This is the pricing problem, a bounded knapsack over several resources. At any resource prices, with
//! `weight` a unit's resources at those prices, no filling earns more than
//!
//! ```text
//! Σ price(r) + Σ most(s) × max(0, profit(s) − weight(s))
//! ```
//!
//! The prices of the linear relaxation make that bound tightest, and order a depth-first search. A machine's
//! last prices are kept, since they usually dismiss it again at once.

use super::bin::Bin;
use super::fractional_knapsack::FractionalKnapsack;
use super::problem::{Fit, Problem};
use super::residual::Residual;
use super::waste::Waste;
use super::{CPU, MEMORY};

/// Branches for filling the space that rounding the relaxation down leaves, which holds only a few units.
const ROUNDING_BRANCHES: usize = 40;

#[derive(Clone, Copy, Default)]
struct Item {
    shape: u32,
    most: u32,
    profit: f64,
    /// CPU and memory.
    needs: [f64; 2],
    /// Its resources at their prices.
    weight: f64,
    /// Units in the linear relaxation.
    amount: f64,
    /// Surplus of this item and all after it.
    surplus_ahead: f64,
}

impl Item {
    fn efficiency(&self) -> f64 {
        self.profit / self.weight.max(f64::MIN_POSITIVE)
    }
}

/// The best filling found, as `(shape, units)` in order of shape.
#[derive(Default)]
pub(super) struct Filling {
    pub units: Vec<(u32, u32)>,
    pub profit: f64,
    /// No filling earns more.
    pub bound: f64,
}

pub(super) struct Knapsack<'a> {
    pub problem: &'a Problem,
    /// By machine, then resource: the price of all that is free on it.
    prices: Vec<f64>,
    /// By shape, then resource.
    needs: Vec<f64>,
    relaxation: FractionalKnapsack,
    items: Vec<Item>,
    scratch: [Vec<f64>; 3],
    /// Steps since [`Knapsack::take_steps`].
    steps: usize,
}

impl<'a> Knapsack<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let needs = problem.shapes.iter().flat_map(|shape| {
            (0..problem.resources).map(|resource| shape.size.need(resource) as f64)
        });
        Self {
            problem,
            prices: vec![0.0; problem.machines.len() * problem.resources],
            needs: needs.collect(),
            relaxation: FractionalKnapsack::default(),
            items: Vec::new(),
            scratch: Default::default(),
            steps: 0,
        }
    }

    pub fn take_steps(&mut self) -> usize {
        std::mem::take(&mut self.steps)
    }

    /// Looks for a filling that earns more than `to_beat`. With `max_branches` of 0 it seeks no proof.
    pub fn fill(
        &mut self,
        machine: usize,
        residual: &Residual,
        profit: impl Fn(&Fit) -> f64,
        to_beat: f64,
        max_branches: usize,
    ) -> Filling {
        let mut bound = self.relax(machine, residual, profit, to_beat, false);
        if bound <= to_beat || self.items.is_empty() {
            return Filling { bound, ..Filling::default() };
        }
        let mut search = self.search(machine, residual, 0.0, ROUNDING_BRANCHES);
        search.start_from_relaxation();
        if max_branches > 0 && search.best.profit < bound * (1.0 - 1e-9) {
            search.floor = search.floor.max(to_beat);
            search.branches_left = max_branches;
            if max_branches > Waste::STEPS_PER_ITEM {
                search.learn_waste(bound);
            }
            search.descend(0, 0.0, search.free_value);
            bound = if search.branches_left > 0 { search.floor } else { bound };
        }
        let (steps, mut best) = (search.steps, search.best);
        self.steps += steps;
        best.units.sort_unstable();
        Filling { bound, ..best }
    }

    /// Only the bound, as tight as it needs to be to fall to `to_beat`.
    pub fn bound(
        &mut self,
        machine: usize,
        residual: &Residual,
        profit: impl Fn(&Fit) -> f64,
        to_beat: f64,
    ) -> f64 {
        self.relax(machine, residual, profit, to_beat, false)
    }

    /// Every filling that earns more than `floor`, or `None` past `max_branches`.
    pub fn all_above(
        &mut self,
        machine: usize,
        residual: &Residual,
        profit: impl Fn(&Fit) -> f64,
        floor: f64,
        max_branches: usize,
    ) -> Option<Vec<Filling>> {
        let bound = self.relax(machine, residual, profit, floor, true);
        if bound <= floor {
            return Some(Vec::new());
        }
        let mut search = self.search(machine, residual, floor, max_branches);
        search.collected = Some(Vec::new());
        search.learn_waste(bound);
        search.descend(0, 0.0, search.free_value);
        let (steps, collected) =
            (search.steps, search.collected.filter(|_| search.branches_left > 0));
        self.steps += steps;
        collected
    }

    /// Loads the machine's items and bounds their profit. Unless that falls to `to_beat`, they are left sorted.
    fn relax(
        &mut self,
        index: usize,
        residual: &Residual,
        profit: impl Fn(&Fit) -> f64,
        to_beat: f64,
        keep_losses: bool,
    ) -> f64 {
        let (machine, resources) = (&self.problem.machines[index], self.problem.resources);
        self.items.clear();
        let needs_of = |shape: u32| &self.needs[shape as usize * resources..][..resources];
        for (fit, most) in residual.wanted_on(machine) {
            let (shape, profit) = (fit.shape, profit(fit));
            if profit > 0.0 || keep_losses {
                let needs = [CPU, MEMORY].map(|resource| needs_of(shape)[resource]);
                self.items.push(Item { shape, most, profit, needs, ..Item::default() });
            }
        }
        self.steps += 20 + 3 * machine.fits.len() + 4 * self.items.len();
        let bound = self.reprice(index);
        if bound <= to_beat || self.items.is_empty() {
            return if self.items.is_empty() { 0.0 } else { bound };
        }

        let [shares, profits, limits] = &mut self.scratch;
        shares.clear();
        for resource in 0..resources {
            let per_unit = 1.0 / machine.capacity.free[resource].max(1) as f64;
            let need = |item: &Item| self.needs[item.shape as usize * resources + resource];
            shares.extend(self.items.iter().map(|item| need(item) * per_unit));
        }
        profits.clear();
        profits.extend(self.items.iter().map(|item| item.profit.max(0.0)));
        limits.clear();
        limits.extend(self.items.iter().map(|item| f64::from(item.most)));
        let prices = &mut self.prices[index * resources..][..resources];
        self.relaxation.solve(shares, profits, limits, prices);
        self.items.iter_mut().zip(&self.relaxation.amounts).for_each(|(item, n)| item.amount = *n);
        self.steps += 200 + 90 * self.items.len();
        let bound = self.reprice(index);

        if bound > to_beat {
            self.items.sort_by(|a, b| b.efficiency().total_cmp(&a.efficiency()));
            let mut ahead = 0.0;
            for item in self.items.iter_mut().rev() {
                ahead += (item.profit - item.weight).max(0.0) * f64::from(item.most);
                item.surplus_ahead = ahead;
            }
            self.steps += 40 * self.items.len();
        }
        bound
    }

    /// Weighs the items at the machine's prices, and gives the bound at those prices.
    fn reprice(&mut self, index: usize) -> f64 {
        let resources = self.problem.resources;
        let prices = &self.prices[index * resources..][..resources];
        let per_unit = &mut self.scratch[0];
        per_unit.clear();
        let free = &self.problem.machines[index].capacity.free;
        per_unit.extend(prices.iter().zip(free).map(|(price, free)| price / (*free).max(1) as f64));
        let mut bound: f64 = prices.iter().sum();
        for item in &mut self.items {
            let needs = &self.needs[item.shape as usize * resources..][..resources];
            item.weight = needs.iter().zip(&*per_unit).map(|(need, price)| need * price).sum();
            bound += (item.profit - item.weight).max(0.0) * f64::from(item.most);
        }
        bound
    }

    fn search<'s>(
        &'s self,
        machine: usize,
        residual: &'s Residual,
        floor: f64,
        branches: usize,
    ) -> Search<'s> {
        let prices = &self.prices[machine * self.problem.resources..][..self.problem.resources];
        Search {
            items: &self.items,
            prices,
            waste: Vec::new(),
            node: Bin::new(self.problem, &self.problem.machines[machine], residual),
            free_value: prices.iter().sum(),
            taken: vec![0; self.items.len()],
            floor,
            best: Filling::default(),
            collected: None,
            branches_left: branches,
            steps: 0,
        }
    }
}

/// Depth-first branch and bound.
struct Search<'a> {
    items: &'a [Item],
    node: Bin<'a>,
    prices: &'a [f64],
    /// The empty node at those prices.
    free_value: f64,
    waste: Vec<Waste>,
    /// Units, by item.
    taken: Vec<u32>,
    /// Only fillings that earn more are of interest.
    floor: f64,
    best: Filling,
    /// When present, every filling above the floor is kept and the floor stays.
    collected: Option<Vec<Filling>>,
    branches_left: usize,
    steps: usize,
}

impl Search<'_> {
    /// Takes the relaxation's whole units, and searches only for what to put in the space that they leave.
    fn start_from_relaxation(&mut self) {
        let (mut profit, mut free_value) = (0.0, self.free_value);
        let whole = |item: &Item| ((item.amount + 1e-9) as u32).min(item.most);
        for (at, item) in self.items.iter().enumerate().filter(|(_, item)| whole(item) > 0) {
            let units = whole(item).min(self.node.most(item.shape));
            self.node.add(item.shape, units);
            self.taken[at] = units;
            profit += item.profit * f64::from(units);
            free_value -= item.weight * f64::from(units);
        }
        self.descend(0, profit, free_value);
        for (item, units) in self.items.iter().zip(&mut self.taken).filter(|(_, units)| **units > 0)
        {
            self.node.remove(item.shape, std::mem::take(units));
        }
    }

    /// Only items that fall short by less than the distance from `bound` to the floor can be in a better filling.
    fn learn_waste(&mut self, bound: f64) {
        let (items, floor) = (self.items, self.floor);
        let usable = || items.iter().filter(move |item| item.weight - item.profit < bound - floor);
        for resource in [CPU, MEMORY] {
            let items = usable()
                .map(move |item| (item.needs[resource], (item.weight - item.profit).max(0.0)));
            if let Some(waste) =
                Waste::new(resource, self.node.free(resource), self.prices[resource], items)
            {
                self.waste.push(waste);
                self.steps += Waste::STEPS_PER_ITEM / 2 * usable().count();
            }
        }
    }

    fn descend(&mut self, from: usize, profit: f64, free_value: f64) {
        if profit > self.floor {
            self.record(profit);
        }
        let free = [CPU, MEMORY].map(|resource| self.node.free(resource) as f64);
        for (at, item) in self.items.iter().enumerate().skip(from) {
            self.steps += 2;
            if item.needs[CPU] > free[CPU] || item.needs[MEMORY] > free[MEMORY] {
                continue;
            }
            // Items are in falling order of profit for their weight, so past break-even what is free earns less.
            let rate = if item.profit < item.weight { item.efficiency().max(0.0) } else { 1.0 };
            if self.branches_left == 0
                || profit + free_value.max(0.0) * rate + item.surplus_ahead <= self.floor
            {
                return;
            }
            self.steps += 15;
            let surplus_after = self.items.get(at + 1).map_or(0.0, |next| next.surplus_ahead);
            for units in (1..=self.node.most(item.shape).min(item.most - self.taken[at])).rev() {
                let count = f64::from(units);
                let (profit, free_value) =
                    (profit + item.profit * count, free_value - item.weight * count);
                if self.branches_left == 0 {
                    return;
                }
                self.branches_left -= 1;
                self.steps += 15;
                let margin = profit + free_value.max(0.0) + surplus_after - self.floor;
                if margin <= 0.0 && item.profit >= item.weight {
                    break;
                }
                let left = |resource: usize| free[resource] - item.needs[resource] * count;
                if margin <= 0.0
                    || self.waste.iter().any(|waste| waste.at(left(waste.resource)) >= margin)
                {
                    continue;
                }
                self.node.add(item.shape, units);
                self.taken[at] += units;
                self.descend(at + 1, profit, free_value);
                self.taken[at] -= units;
                self.node.remove(item.shape, units);
            }
        }
    }

    fn record(&mut self, profit: f64) {
        let taken = self.items.iter().zip(&self.taken).filter(|(_, units)| **units > 0);
        let units = taken.map(|(item, units)| (item.shape, *units)).collect();
        let mut filling = Filling { units, profit, bound: profit };
        self.steps += 40 + self.items.len();
        match &mut self.collected {
            Some(_) if filling.units.is_empty() => {}
            Some(collected) => {
                filling.units.sort_unstable();
                collected.push(filling);
            }
            None => (self.floor, self.best) = (profit, filling),
        }
    }
}
