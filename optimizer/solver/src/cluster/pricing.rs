//! What one node can earn at given prices for units: a smoothed fractional knapsack.
//!
//! Each resource has a price on the node. A row's units on it grow exponentially with their margin, which is
//! their value less the price of their resources, up to the most that the node may hold. Newton's method finds
//! the resource prices at which the node is just full.

use super::vector::{self, DIMENSIONS, Vector, ZERO};

/// A row with a margin below this many temperatures has too few units on the node to count.
const NEGLIGIBLE: f32 = -14.0;
/// How far from full a priced resource may be left. It errs the prices by that share of one temperature.
const TOLERANCE: f32 = 0.02;
const MOST_STEPS: usize = 16;

/// One row on the node.
pub(super) struct Entry {
    /// What a unit brings the node.
    pub value: f32,
    /// Its value over its temperature, with its bias.
    pub margin: f32,
    /// The share of each resource that a unit takes.
    pub size: Vector,
    pub temperature: f32,
    pub coldness: f32,
    pub most: f32,
}

impl Entry {
    /// In temperatures. Above 0, the node holds the most that it may.
    #[inline]
    pub fn margin_at(&self, prices: &Vector) -> f32 {
        self.margin - vector::dot(prices, &self.size) * self.coldness
    }

    #[inline]
    pub fn units(&self, margin: f32) -> f32 {
        if margin < NEGLIGIBLE { 0.0 } else { self.most * rough_exp(margin.min(0.0)) }
    }
}

/// (1 + x/n)ⁿ for n = 256. Its error of about x²/512 only changes how the solution is smoothed, and it is much quicker.
#[inline]
fn rough_exp(x: f32) -> f32 {
    (0..8).fold(1.0 + x / 256.0, |power, _| power * power)
}

/// Resource prices for a node, each for the whole of the resource.
#[derive(Clone, Copy, Default)]
pub(super) struct NodePrices {
    pub prices: Vector,
    /// Its earnings at those prices, which no prices can undercut by much.
    pub earnings: f32,
}

struct Trial {
    at: NodePrices,
    /// The free share of each resource, which is the gradient of the earnings.
    free: Vector,
    curvature: [Vector; DIMENSIONS],
}

impl NodePrices {
    /// Moves to the best prices, by steps of `reach` dollars at first. Returns the number of passes over `entries`.
    pub fn settle(&mut self, entries: &[Entry], resources: usize, mut reach: f32) -> usize {
        let (mut best, mut passes) = (Trial::at(self.prices, entries, resources), 1);
        while passes < MOST_STEPS {
            let is_free = |at: &usize| best.at.prices[*at] > 0.0 || best.free[*at] < 0.0;
            let excess = (0..resources).filter(is_free).map(|at| best.free[at].abs());
            let excess = excess.fold(0.0, f32::max);
            if excess <= TOLERANCE {
                break;
            }
            let step = best.newton_step(resources, is_free, excess.min(1.0) / reach);
            // Far from full, the load falls exponentially, so a longer step than Newton's is safe.
            let stretch = 1.0 + excess.max(1.0).ln();
            let prices =
                vector::zip(&best.at.prices, &step, |price, by| (price - stretch * by).max(0.0));
            let trial = Trial::at(prices, entries, resources);
            passes += 1;
            if trial.at.earnings < best.at.earnings {
                (best, reach) = (trial, reach * 2.5);
            } else {
                let taken = vector::largest(&step.map(f32::abs));
                reach = reach.min(taken) / 4.0;
            }
        }
        *self = best.at;
        passes
    }
}

impl Trial {
    fn at(prices: Vector, entries: &[Entry], resources: usize) -> Self {
        let (mut load, mut curvature, mut surplus) = (ZERO, [ZERO; DIMENSIONS], 0.0);
        for entry in entries {
            let margin = entry.margin_at(&prices);
            if margin < NEGLIGIBLE {
                continue;
            }
            let units = entry.units(margin);
            surplus += entry.temperature * units * (1.0 + margin.max(0.0));
            vector::add_scaled(&mut load, &entry.size, units);
            if margin < 0.0 {
                for (line, share) in curvature.iter_mut().zip(&entry.size).take(resources) {
                    vector::add_scaled(line, &entry.size, units * entry.coldness * share);
                }
            }
        }
        let at = NodePrices { prices, earnings: vector::sum(&prices) + surplus };
        Self { at, free: load.map(|load| 1.0 - load), curvature }
    }

    /// Solves (curvature + damping) × step = gradient by Gauss–Jordan elimination, for the prices that can move.
    fn newton_step(
        &self,
        resources: usize,
        is_free: impl Fn(&usize) -> bool,
        damping: f32,
    ) -> Vector {
        let (mut matrix, mut step) = (self.curvature, ZERO);
        let free = || (0..resources).filter(&is_free);
        let load = free().map(|at| 1.0 - self.free[at]).fold(1.0, f32::max);
        for at in free() {
            matrix[at][at] += damping * load;
            step[at] = self.free[at];
        }
        for pivot in free() {
            let line = matrix[pivot];
            for at in free().filter(|at| *at != pivot) {
                let factor = matrix[at][pivot] / line[pivot];
                vector::add_scaled(&mut matrix[at], &line, -factor);
                step[at] -= factor * step[pivot];
            }
        }
        free().for_each(|at| step[at] /= matrix[at][at]);
        step.map(|by| if by.is_finite() { by } else { 0.0 })
    }
}
