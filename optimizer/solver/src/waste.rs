//! How much of a resource's price must go to waste, given that pods come in whole sizes.
//!
//! For each amount that is left, a one-resource knapsack gives the most of its price that pods could still
//! pay. Sizes are rounded down to a grid, which can only understate the waste.

/// Steps in a node's capacity: fine enough to lose under 0.05% of it a pod, and small enough to stay in cache.
const GRID: usize = 2048;

/// A pod of fewer steps than this leaves under 0.4% of a node unused, which is not worth a table.
const SMALL: usize = 8;

pub(super) struct Waste {
    pub resource: usize,
    /// Grid steps in, and the price of, one unit of the resource.
    steps_per_unit: f64,
    price_per_unit: f64,
    /// By grid step.
    paid: Vec<f64>,
}

impl Waste {
    /// Each shape takes one pass over the grid.
    pub const STEPS_PER_ITEM: usize = GRID;

    /// `items` are each shape's need, and how far its profit falls short of its weight.
    /// `None` when some shape is small enough to fill any gap.
    pub fn new(
        resource: usize,
        free: u64,
        price: f64,
        items: impl Iterator<Item = (f64, f64)> + Clone,
    ) -> Option<Self> {
        let (steps_per_unit, price_per_unit) =
            (GRID as f64 / free.max(1) as f64, price / free.max(1) as f64);
        let items = items.map(|(need, shortfall)| {
            ((need * steps_per_unit * (1.0 - 1e-12)) as usize, need * price_per_unit - shortfall)
        });
        let items = items.filter(|(_, pays)| *pays > 0.0);
        if price <= 0.0 || items.clone().any(|(size, _)| size < SMALL) {
            return None;
        }
        let mut paid = vec![0.0; GRID + 1];
        for (size, pays) in items {
            for start in (size..=GRID).step_by(size) {
                let (before, after) = paid.split_at_mut(start);
                for (with, without) in after.iter_mut().zip(&before[start - size..]) {
                    *with = if without + pays > *with { without + pays } else { *with };
                }
            }
        }
        Some(Self { resource, steps_per_unit, price_per_unit, paid })
    }

    pub fn at(&self, left: f64) -> f64 {
        left * self.price_per_unit - self.paid[((left * self.steps_per_unit) as usize).min(GRID)]
    }
}
