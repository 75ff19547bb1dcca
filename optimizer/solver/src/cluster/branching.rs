//! Branch and bound on the numbers of large nodes.
//!
//! The cheapest nodes are often the largest, and a cluster may need only ten of them. The relaxation then buys
//! fractions that are each worth several percent of the bill. Branching makes those numbers whole, which raises
//! the bound and shows which large nodes to build a layout around.

use super::duals::Duals;
use super::problem::{Cluster, Origin};
use super::relaxation::{ClassLimit, ColumnState, Range, Relaxation, Snapshot};
use crate::effort::Allowance;

/// A fraction of a node that is worth less than this share of the bill is left to rounding.
const NEGLIGIBLE: f64 = 0.0025;
/// The relaxation is smoothed, so a number this near to a whole one counts as whole.
const NEARLY: f64 = 0.08;
/// `(temperature, passes)` by which a branch is solved from its parent.
const SCHEDULE: [(f64, usize); 2] = [(0.01, 16), (0.002, 30)];
/// With the large nodes fixed, prices have further to go.
const LEAF_SCHEDULE: [(f64, usize); 2] = [(0.02, 40), (0.004, 60)];
/// A node that costs over this share of the bill is large.
const LARGE: f64 = 0.02;
/// Each holds a snapshot of the relaxation.
const MOST_OPEN: usize = 400;

/// The nodes that a branch limits.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// Limiting one column alone mostly shifts its fraction to a like one, so a class goes first.
    SizeClass(usize),
    Column(usize),
}

struct Branch {
    bound: f64,
    limits: Vec<(Subject, Range)>,
    snapshot: Snapshot,
    /// What to branch on next, with its nodes. `None` where all that matter are whole.
    fraction: Option<(Subject, f64)>,
    /// True once its duals have been handed out.
    is_tried: bool,
}

pub(super) struct Tree {
    relaxation: Relaxation,
    root: Vec<ColumnState>,
    /// Together they hold every layout.
    open: Vec<Branch>,
    /// About the bill.
    scale: f64,
}

impl Tree {
    /// `relaxation` must be solved, and `bound` follow from it.
    pub fn new(cluster: &Cluster, relaxation: Relaxation, bound: f64) -> Self {
        let bought = relaxation
            .columns
            .iter()
            .enumerate()
            .filter(|(at, _)| is_chosen(cluster, &relaxation, *at));
        let scale = bought.map(|(at, column)| column.nodes * relaxation.cost(at).max(0.0)).sum();
        let mut tree =
            Self { scale, root: relaxation.columns.clone(), relaxation, open: Vec::new() };
        let root = tree.branch_here(cluster, bound, Vec::new());
        tree.open.push(Branch { is_tried: root.fraction.is_none(), ..root });
        tree
    }

    pub fn bound(&self) -> f64 {
        self.open.iter().map(|branch| branch.bound).fold(f64::INFINITY, f64::min)
    }

    fn lowest(&self, is_wanted: impl Fn(&Branch) -> bool) -> Option<usize> {
        let wanted = (0..self.open.len()).filter(|at| is_wanted(&self.open[*at]));
        wanted.min_by(|a, b| self.open[*a].bound.total_cmp(&self.open[*b].bound))
    }

    /// Splits the branch with the lowest bound. False if that cannot be split.
    pub fn raise_bound(&mut self, cluster: &Cluster, allowance: Allowance) -> bool {
        self.lowest(|_| true).and_then(|at| self.split(cluster, at, allowance)).is_some()
    }

    /// Follows the lowest branch down to whole numbers, and gives the duals there. `None` if none is below `ceiling`.
    pub fn dive(&mut self, cluster: &Cluster, ceiling: f64, allowance: Allowance) -> Option<Duals> {
        let mut at = self.lowest(|branch| !branch.is_tried && branch.bound < ceiling)?;
        while let Some(better) = self.split(cluster, at, allowance) {
            at = better;
        }
        if allowance.is_spent() {
            return None;
        }
        self.open[at].is_tried = true;
        let snapshot = &self.open[at].snapshot;
        // The large nodes are fixed at their whole numbers, so that the small ones make up the rest.
        let mut nodes = vec![0.0; self.root.len()];
        snapshot.nodes().for_each(|(at, count)| nodes[at] = count.round());
        let is_large = |(_, column): &(usize, &ColumnState)| {
            f64::from(column.node.earnings) > LARGE * self.scale
        };
        let is_chosen = |at: &usize| is_chosen(cluster, &self.relaxation, *at);
        let large =
            self.root.iter().enumerate().filter(is_large).map(|(at, _)| at).filter(is_chosen);
        let fixed: Vec<_> = large
            .map(|at| (Subject::Column(at), Range { least: nodes[at], most: nodes[at] }))
            .collect();
        let d = solve(
            &mut self.relaxation,
            cluster,
            (snapshot, &self.root),
            &fixed,
            &LEAF_SCHEDULE,
            allowance,
        );
        Some(d)
    }

    /// Replaces a branch by its two halves, and gives the better one.
    fn split(&mut self, cluster: &Cluster, at: usize, allowance: Allowance) -> Option<usize> {
        let (subject, nodes) = self.open[at]
            .fraction
            .filter(|_| self.open.len() < MOST_OPEN && !allowance.is_spent())?;
        let parent = self.open.swap_remove(at);
        for range in [
            Range { least: 0.0, most: nodes.floor() },
            Range { least: nodes.ceil(), most: f64::INFINITY },
        ] {
            let limits = [&parent.limits[..], &[(subject, range)]].concat();
            let duals = solve(
                &mut self.relaxation,
                cluster,
                (&parent.snapshot, &self.root),
                &limits,
                &SCHEDULE,
                allowance,
            );
            let branch = self.branch_here(cluster, duals.bound.max(parent.bound), limits);
            self.open.push(branch);
        }
        // Of equals the one with more nodes, since that settles more.
        let (fewer, more) = (self.open.len() - 2, self.open.len() - 1);
        let bias = self.scale * 1e-3 * nodes.fract();
        Some(if self.open[fewer].bound < self.open[more].bound - bias { fewer } else { more })
    }

    fn branch_here(&self, cluster: &Cluster, bound: f64, limits: Vec<(Subject, Range)>) -> Branch {
        let Relaxation { aggregate, columns, .. } = &self.relaxation;
        let worth = |at: usize| {
            columns[at].nodes
                * f64::from(columns[at].node.earnings).max(aggregate.columns[at].price)
        };
        let classes = aggregate.size_classes.iter().enumerate().map(|(class, members)| {
            let nodes: f64 = members.iter().map(|at| columns[*at].nodes).sum();
            (
                Subject::SizeClass(class),
                nodes,
                3.0 * members.iter().map(|at| worth(*at)).sum::<f64>() / nodes,
            )
        });
        let is_chosen = |at: &usize| is_chosen(cluster, &self.relaxation, *at);
        let single = (0..columns.len())
            .filter(is_chosen)
            .map(|at| (Subject::Column(at), columns[at].nodes, worth(at) / columns[at].nodes));
        let stakes = classes.chain(single).filter_map(|(subject, nodes, each)| {
            let distance = (nodes - nodes.round()).abs();
            let least = NEGLIGIBLE
                * self.scale
                * if matches!(subject, Subject::Column(_)) { 1.0 } else { 3.0 };
            (distance > NEARLY && distance * each > least)
                .then_some((distance * each, (subject, nodes)))
        });
        let fraction = stakes.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, fraction)| fraction);
        let fraction = fraction.filter(|_| limits.len() < 40);
        Branch { bound, limits, snapshot: self.relaxation.snapshot(), fraction, is_tried: false }
    }
}

fn is_chosen(cluster: &Cluster, relaxation: &Relaxation, column: usize) -> bool {
    cluster.kinds[relaxation.aggregate.columns[column].kinds[0]].origin != Origin::Pinned
}

fn solve(
    relaxation: &mut Relaxation,
    cluster: &Cluster,
    (from, root): (&Snapshot, &[ColumnState]),
    limits: &[(Subject, Range)],
    schedule: &[(f64, usize)],
    allowance: Allowance,
) -> Duals {
    relaxation.restore(from, root);
    for &(subject, range) in limits {
        let known = match subject {
            Subject::Column(at) => &mut relaxation.columns[at].range,
            Subject::SizeClass(class) => {
                let all = &mut relaxation.class_limits;
                let at = all.iter().position(|limit| limit.class == class).unwrap_or(all.len());
                all.resize(all.len().max(at + 1), ClassLimit { class, range, price: 0.0 });
                &mut all[at].range
            }
        };
        *known = Range { least: known.least.max(range.least), most: known.most.min(range.most) };
    }
    for limit in relaxation.class_limits.iter().filter(|limit| limit.range.most == 0.0) {
        relaxation.aggregate.size_classes[limit.class]
            .iter()
            .for_each(|at| relaxation.columns[*at].range.most = 0.0);
    }
    schedule
        .iter()
        .for_each(|&(temperature, passes)| relaxation.settle(temperature, passes, allowance));
    allowance.spend(relaxation.aggregate.columns.iter().map(|column| 10 * column.fits.len()).sum());
    Duals::settled(relaxation, cluster, &cluster.residual.units, allowance)
}
