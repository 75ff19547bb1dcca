//! The linear relaxation of filling one node: a few resources, many bounded items.
//!
//! It is solved by the dual simplex method with bound flipping, which needs about one pivot per resource.

/// Well above the rounding error of a few pivots, and well below any real need or profit.
const TOLERANCE: f64 = 1e-9;

/// Buffers are kept between solves, since a plan needs tens of thousands.
#[derive(Default)]
pub(super) struct FractionalKnapsack {
    /// `resources` rows of items, then slacks.
    tableau: Vec<f64>,
    reduced: Vec<f64>,
    basis: Vec<usize>,
    breakpoints: Vec<(f64, usize)>,
    /// By item, then slack.
    pub amounts: Vec<f64>,
}

impl FractionalKnapsack {
    /// Maximises profit with each resource's shares summing to at most 1, and writes each resource's price.
    ///
    /// `shares` holds one row per resource; profits are positive.
    pub fn solve(&mut self, shares: &[f64], profits: &[f64], limits: &[f64], prices: &mut [f64]) {
        let (items, resources) = (profits.len(), prices.len());
        let width = items + resources;
        let limit = |column: usize| limits.get(column).copied().unwrap_or(f64::INFINITY);
        self.tableau.clear();
        self.amounts.clear();
        self.amounts.extend(limits);
        for (resource, row) in shares.chunks(items).enumerate() {
            let slacks = (0..resources).map(|slack| f64::from(slack == resource));
            self.tableau.extend(row.iter().copied().chain(slacks));
            let used: f64 = row.iter().zip(limits).map(|(share, limit)| share * limit).sum();
            self.amounts.push(1.0 - used);
        }
        self.reduced.clear();
        self.reduced.extend(profits.iter().copied().chain(std::iter::repeat_n(0.0, resources)));
        self.basis.clear();
        self.basis.extend(items..width);

        // The limit only guards against cycling: any prices give a valid bound.
        for _ in 0..8 * resources {
            let excess =
                |column: usize| (-self.amounts[column]).max(self.amounts[column] - limit(column));
            let worst = (0..resources)
                .max_by(|&a, &b| excess(self.basis[a]).total_cmp(&excess(self.basis[b])));
            let Some(row) = worst.filter(|&row| excess(self.basis[row]) > TOLERANCE) else { break };
            let leaving = self.basis[row];
            let mut to_go = excess(leaving);
            let sign = if self.amounts[leaving] < 0.0 { 1.0 } else { -1.0 };

            self.breakpoints.clear();
            for (column, &entry) in self.tableau[row * width..][..width].iter().enumerate() {
                let helps = if self.amounts[column] > 0.0 { sign * entry } else { -sign * entry };
                if helps > TOLERANCE && !self.basis.contains(&column) {
                    self.breakpoints.push(((self.reduced[column] / entry).abs(), column));
                }
            }
            self.breakpoints.sort_unstable_by_key(|(ratio, _)| ratio.to_bits());
            let mut entering = None;
            for &(_, column) in &self.breakpoints {
                let entry = self.tableau[row * width + column].abs();
                let flips = entry * limit(column) < to_go;
                let size = if flips { limit(column) } else { to_go / entry };
                let step = if self.amounts[column] > 0.0 { -size } else { size };
                self.amounts[column] += step;
                for (other, &basic) in self.basis.iter().enumerate() {
                    self.amounts[basic] -= step * self.tableau[other * width + column];
                }
                to_go -= entry * size;
                if !flips {
                    entering = Some(column);
                    break;
                }
            }
            let Some(entering) = entering else { break };
            self.amounts[leaving] = if sign > 0.0 { 0.0 } else { limit(leaving) };
            self.pivot(row, entering, width);
        }
        for (price, reduced) in prices.iter_mut().zip(&self.reduced[items..]) {
            *price = (-reduced).max(0.0);
        }
    }

    fn pivot(&mut self, row: usize, entering: usize, width: usize) {
        let (before, rest) = self.tableau.split_at_mut(row * width);
        let (line, after) = rest.split_at_mut(width);
        let pivot = line[entering];
        line.iter_mut().for_each(|entry| *entry /= pivot);
        for other in
            before.chunks_mut(width).chain(after.chunks_mut(width)).chain([&mut self.reduced[..]])
        {
            let factor = other[entering];
            other.iter_mut().zip(&*line).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        self.basis[row] = entering;
    }
}
