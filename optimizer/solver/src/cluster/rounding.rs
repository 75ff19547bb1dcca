//! Rounds the relaxation to a layout: whole nodes, and each unit on a node where the relaxation has its row.
//!
//! Units go largest first, each to the node whose load lags most behind what the relaxation would have put
//! there by then. So every node ends within about one small unit of its planned load, in every resource.

use super::construction::MANY_UNITS;
use super::duals::Assignment;
use super::packer::Packer;
use super::problem::Origin;
use super::vector::{self, Vector, ZERO};

/// A column with at least this fraction of a node gets the whole of it.
const NEARLY_WHOLE: f64 = 0.85;
/// The nodes of a column that one unit chooses from.
const CHOICE: usize = 12;
/// How much a column's lag in units of the row counts, beside its nodes' lag in load.
const FIDELITY: f32 = 0.3;

/// The whole nodes of a column.
#[derive(Default)]
struct Target {
    /// Each with the load that it has got.
    nodes: Vec<(usize, Vector)>,
    /// The share of the column's units that they take.
    share: f64,
    /// The load that each should have by now.
    planned: Vector,
    next: usize,
}

impl Packer<'_> {
    /// Units that the relaxation has on fractions of nodes are left waiting.
    pub fn round_relaxation(&mut self) {
        if self.cluster.residual.total_units() > MANY_UNITS {
            return self.fill_open_nodes();
        }
        let mut targets = self.open_whole_nodes();
        let (guide, duals) = (self.guide, &self.guide.duals);
        let mut rows = Vec::from_iter(&duals.rows);
        rows.sort_by(|a, b| duals.scales[b.items[0]].total_cmp(&duals.scales[a.items[0]]));
        // What waits is one more target, with a load of its own.
        let (mut waiting_lag, mut lags) = (ZERO, Vec::new());
        for row in rows {
            let total: f64 = row.flows.iter().map(|(_, units)| units).sum();
            let share = |&(column, units): &(usize, f64)| {
                (column, (units * targets[column].share / total) as f32)
            };
            let shares: Vec<_> =
                row.flows.iter().map(share).filter(|(_, share)| *share > 1e-3).collect();
            let to_wait = 1.0 - shares.iter().map(|(_, share)| share).sum::<f32>();
            lags.clear();
            lags.resize(shares.len() + 1, 0.0);
            for &item in &row.items {
                let size = &guide.sizes[item];
                for _ in 0..self.layout.left.units[item] {
                    // Lags are in units like this one, along its own resources.
                    let along = |lag: &Vector, weights: &Vector| {
                        vector::dot(lag, weights) / vector::dot(size, weights)
                    };
                    vector::add_scaled(&mut waiting_lag, size, to_wait);
                    lags[shares.len()] += to_wait;
                    let mut best = (f32::MIN, None);
                    if to_wait > 0.02 {
                        best.0 = along(&waiting_lag, &guide.market_prices)
                            + FIDELITY * lags[shares.len()];
                    }
                    for (at, &(column, share)) in shares.iter().enumerate() {
                        let target = &mut targets[column];
                        let kind = self.layout.nodes[target.nodes[0].0].kind;
                        let weights = vector::over(
                            &vector::over(size, &guide.rooms[kind]),
                            &guide.rooms[kind],
                        );
                        vector::add_scaled(
                            &mut target.planned,
                            size,
                            share / target.nodes.len() as f32,
                        );
                        lags[at] += share;
                        for index in (target.next..)
                            .take(CHOICE.min(target.nodes.len()))
                            .map(|at| at % target.nodes.len())
                        {
                            let (node, load) = &target.nodes[index];
                            let lag =
                                vector::zip(&target.planned, load, |planned, load| planned - load);
                            let score = along(&lag, &weights) + FIDELITY * lags[at] + share;
                            if score > best.0 && self.layout.most(self.cluster, *node, item) > 0 {
                                best = (score, Some((at, index)));
                            }
                        }
                    }
                    let Some((at, index)) = best.1 else {
                        vector::add_scaled(&mut waiting_lag, size, -1.0);
                        lags[shares.len()] -= 1.0;
                        continue;
                    };
                    let target = &mut targets[shares[at].0];
                    self.layout.add(self.cluster, target.nodes[index].0, item, 1);
                    vector::add_scaled(&mut target.nodes[index].1, size, 1.0);
                    (lags[at], target.next) = (lags[at] - 1.0, target.next + CHOICE / 2);
                }
            }
        }
        self.fill_open_nodes();
        for (node, _) in targets.into_iter().flat_map(|target| target.nodes) {
            if self.layout.nodes[node].units.is_empty()
                && self.cluster.kinds[self.layout.nodes[node].kind].origin == Origin::New
            {
                self.layout.close(self.cluster, node);
            }
        }
    }

    /// By column. Pinned nodes are open already, and a movable one stays if it earns its price with the pods that it has.
    fn open_whole_nodes(&mut self) -> Vec<Target> {
        let (cluster, duals) = (self.cluster, &self.guide.duals);
        let mut running = vec![None; cluster.kinds.len()];
        self.layout
            .open
            .members
            .iter()
            .for_each(|at| running[self.layout.nodes[*at].kind] = Some(*at));
        for (at, kind) in cluster.kinds.iter().enumerate() {
            let Origin::Movable(residents) = &kind.origin else { continue };
            let (outlook, mark) = (&duals.kinds[at], self.layout.mark());
            let node = self.layout.open(cluster, at);
            let free = vector::over(
                &vector::of_capacity(&self.layout.nodes[node].free),
                &self.guide.rooms[at],
            );
            let own: f64 = residents
                .iter()
                .map(|&(item, n)| self.value(item as usize, at) * f64::from(n))
                .sum();
            if own + f64::from(vector::dot(&free, &outlook.prices))
                >= kind.price + outlook.quota_cost
                || outlook.nodes > NEARLY_WHOLE
            {
                running[at] = Some(node);
            } else {
                self.layout.undo(cluster, mark);
            }
        }
        let target = |((kinds, planned), units): (&(Vec<usize>, f64), f64)| {
            let mut nodes: Vec<usize> = kinds.iter().filter_map(|kind| running[*kind]).collect();
            let is_new = cluster.kinds[kinds[0]].origin == Origin::New;
            // A relaxation that was stopped early can have a thousand nodes in each of thousands of columns.
            let planned = if is_new { planned.min(units.max(f64::MIN_POSITIVE)) } else { *planned };
            while is_new
                && nodes.len() as f64 + NEARLY_WHOLE <= planned
                && self.layout.can_buy(cluster, kinds[0])
            {
                nodes.push(self.layout.open(cluster, kinds[0]));
            }
            // A running node's own pods count as load that it has got.
            let load = |node: usize| {
                let node = &self.layout.nodes[node];
                vector::zip(
                    &self.guide.rooms[node.kind],
                    &vector::of_capacity(&node.free),
                    |room, free| room - free,
                )
            };
            let share = (nodes.len() as f64 / planned).min(1.0);
            Target {
                nodes: nodes.into_iter().map(|node| (node, load(node))).collect(),
                share,
                ..Target::default()
            }
        };
        let units = units_by_column(&duals.rows, duals.columns.len(), &cluster.residual.units);
        duals.columns.iter().zip(units).map(target).collect()
    }
}

/// The `units` of the items, shared out as their rows flow. The flows themselves may come to far more.
fn units_by_column(rows: &[Assignment], columns: usize, units: &[u32]) -> Vec<f64> {
    let mut shared = vec![0.0; columns];
    for Assignment { items, flows } in rows {
        let wanted: f64 = items.iter().map(|item| f64::from(units[*item])).sum();
        let total: f64 = flows.iter().map(|(_, flow)| flow).sum();
        flows.iter().for_each(|(column, flow)| shared[*column] += wanted * flow / total);
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_get_only_the_units_that_exist_however_much_flows_to_them() {
        let rows = [
            Assignment { items: vec![0, 2], flows: vec![(0, 3000.0), (1, 1000.0)] },
            Assignment { items: vec![1], flows: vec![(1, 0.5)] },
        ];
        assert_eq!(units_by_column(&rows, 3, &[5, 1, 3]), [6.0, 3.0, 0.0]);
    }
}
