//! The exact solver for a handful of pods: a dynamic programme over every way to split them into nodes.
//!
//! It takes no account of caps and quotas running out, so its value is a bound, and an optimum whenever the
//! nodes that it picks can all be had.

use super::bin::{Bin, Size};
use super::problem::{Machine, Mix, Problem, Weights};
use super::reassign::reassign;
use super::residual::Residual;

/// Machines that each one is compared with for dominance. Those nearest in price are the likely ones.
const RIVALS: usize = 64;

/// Roughly the steps that [`solve`] takes on `residual`.
pub(super) fn steps(residual: &Residual) -> f64 {
    let counts = || residual.wanted().map(|(_, units)| f64::from(units));
    let subsets: f64 = counts().map(|units| units + 1.0).product();
    let splits: f64 = counts().map(|units| (units + 1.0) * (units + 2.0) / 2.0).product();
    500.0 * subsets + 2.0 * splits
}

/// The least charge of any mix for `residual`, given that none need exceed `ceiling`, and a mix if one can be had.
pub(super) fn solve(
    problem: &Problem,
    residual: &Residual,
    weights: Weights,
    ceiling: f64,
) -> (f64, Option<Mix>) {
    let lattice = Lattice::new(residual);
    let mut one_node = vec![f64::INFINITY; lattice.size];
    for (machine, price) in undominated(problem, residual, &lattice, weights, ceiling) {
        let mut node = Bin::new(problem, machine, residual);
        let loss = |axis: &Axis| Some(problem.loss(machine.fit(axis.shape)?, weights));
        let losses: Vec<_> = lattice.axes.iter().map(loss).collect();
        lattice.each_filling(&mut node, &losses, 0, 0, price, &mut one_node);
    }

    let mut least = vec![0.0; lattice.size];
    let mut first_node = vec![0; lattice.size];
    let (mut counts, mut part) = (vec![0; lattice.axes.len()], vec![0; lattice.axes.len()]);
    for subset in 1..lattice.size {
        lattice.axes.iter().zip(&mut counts).for_each(|(axis, count)| *count = axis.count(subset));
        // Some node holds a unit of the first shape, so only parts with one need trying.
        let first = counts.iter().position(|count| *count > 0).unwrap_or(0);
        part.fill(0);
        part[first] = 1;
        let (mut index, mut best) = (lattice.axes[first].stride, (f64::INFINITY, 0));
        'parts: loop {
            let charge = one_node[index] + least[subset - index];
            if charge < best.0 {
                best = (charge, index);
            }
            for at in first..counts.len() {
                if part[at] < counts[at] {
                    part[at] += 1;
                    index += lattice.axes[at].stride;
                    continue 'parts;
                }
                let floor = u32::from(at == first);
                index -= (part[at] - floor) as usize * lattice.axes[at].stride;
                part[at] = floor;
            }
            break;
        }
        (least[subset], first_node[subset]) = best;
    }

    let bound = least[lattice.size - 1];
    if !bound.is_finite() {
        return (ceiling, None);
    }
    let (mut left, mut mix, mut subset) = (residual.clone(), Mix::new(), lattice.size - 1);
    while subset > 0 {
        let units = lattice.axes.iter().map(|axis| (axis.shape, axis.count(first_node[subset])));
        let units: Vec<_> = units.filter(|(_, units)| *units > 0).collect();
        let Some(pattern) = reassign(problem, &left, &units, weights, f64::INFINITY) else {
            return (bound.min(ceiling), None);
        };
        left.take(problem, &pattern, 1);
        mix.push((pattern, 1));
        subset -= first_node[subset];
    }
    (bound.min(ceiling), Some(mix))
}

/// Subsets of the units, numbered in mixed radix.
struct Lattice {
    axes: Vec<Axis>,
    size: usize,
}

struct Axis {
    shape: u32,
    units: u32,
    stride: usize,
}

impl Axis {
    fn count(&self, subset: usize) -> u32 {
        (subset / self.stride % (self.units as usize + 1)) as u32
    }
}

impl Lattice {
    fn new(residual: &Residual) -> Self {
        let mut lattice = Self { axes: Vec::new(), size: 1 };
        for (shape, units) in residual.wanted() {
            lattice.axes.push(Axis { shape, units, stride: lattice.size });
            lattice.size *= units as usize + 1;
        }
        lattice
    }

    /// Lowers `least` for every subset that `node` can still grow into.
    fn each_filling(
        &self,
        node: &mut Bin,
        losses: &[Option<f64>],
        from: usize,
        subset: usize,
        charge: f64,
        least: &mut [f64],
    ) {
        least[subset] = least[subset].min(charge);
        for (at, axis) in self.axes.iter().enumerate().skip(from) {
            let Some(loss) = losses[at] else { continue };
            let most = node.most(axis.shape).min(axis.units);
            for units in 1..=most {
                node.add(axis.shape, 1);
                let grown = subset + units as usize * axis.stride;
                let charge = charge + loss * f64::from(units);
                self.each_filling(node, losses, at + 1, grown, charge, least);
            }
            if most > 0 {
                node.remove(axis.shape, most);
            }
        }
    }
}

/// Open machines with their charge, less those for which a cheaper one holds as much and is never charged more.
fn undominated<'a>(
    problem: &'a Problem,
    residual: &Residual,
    lattice: &Lattice,
    weights: Weights,
    ceiling: f64,
) -> Vec<(&'a Machine, f64)> {
    let mut demand = Size::default();
    lattice.axes.iter().for_each(|a| demand.join(&problem.shapes[a.shape as usize].size, a.units));
    let demand: Vec<u64> = (0..problem.resources).map(|resource| demand.need(resource)).collect();
    let cannot_bind = |(quota, draw): (usize, u32)| {
        residual.quotas[quota] >= f64::from(draw) * residual.total_units() as f64
    };
    let is_affordable =
        |machine: &&Machine| weights.price * problem.price(machine.offers.start) <= ceiling;
    let mut kept: Vec<(&Machine, f64)> = Vec::new();
    for machine in problem.machines.iter().take_while(is_affordable) {
        let Some(offer) = residual.open_offer(problem, machine) else { continue };
        let price = weights.price * problem.price(offer);
        let dominates = |&(other, other_price): &(&Machine, f64)| {
            let add_loss = |charge: f64, axis: &Axis| {
                let Some(fit) = machine.fit(axis.shape) else { return Some(charge) };
                problem.pod_draws(other, axis.shape).all(cannot_bind).then_some(())?;
                let extra =
                    problem.loss(other.fit(axis.shape)?, weights) - problem.loss(fit, weights);
                Some(charge + extra.max(0.0) * f64::from(fit.most.min(axis.units)))
            };
            let mut free = other.capacity.free.iter().zip(&machine.capacity.free).zip(&demand);
            free.all(|((theirs, ours), demand)| theirs >= ours.min(demand))
                && other.capacity.rules == machine.capacity.rules
                && (machine.capacity.is_interruptible || !other.capacity.is_interruptible)
                && lattice.axes.iter().try_fold(other_price, add_loss).is_some_and(|c| c <= price)
        };
        if !kept.iter().rev().take(RIVALS).any(dominates) {
            kept.push((machine, price));
        }
    }
    kept
}
