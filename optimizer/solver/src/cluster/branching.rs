//! Branch and bound on the numbers of large nodes.
//!
//! The cheapest nodes are often the largest, and a cluster may need only ten of them. The relaxation then buys
//! fractions that are each worth several percent of the bill. Branching makes those numbers whole, which raises
//! the bound and shows which large nodes to build a layout around.

use fastrand::Rng;

use super::aggregate::Aggregate;
use super::duals::Duals;
use super::problem::{Cluster, Origin};
use super::relaxation::{ClassLimit, ColumnState, Range, Relaxation, Snapshot};
use crate::effort::Allowance;

/// A fraction of a node that is worth less than this share of the bill is left to rounding.
const NEGLIGIBLE: f64 = 0.002;
/// The relaxation is smoothed, so a number this near to a whole one counts as whole.
const NEARLY: f64 = 0.06;
/// Limiting one column alone mostly shifts its fraction to a like one, so a size class's fraction counts for more.
const CLASS_PRIORITY: f64 = 3.0;
/// `(temperature, passes)` by which a branch is solved from its parent.
const SCHEDULE: [(f64, usize); 2] = [(0.02, 16), (0.003, 30)];
/// The same within a dive, which needs an estimate and no bound.
const DIVE_SCHEDULE: [(f64, usize); 2] = [(0.015, 9), (0.005, 15)];
/// The same at the end of a dive, where a node that costs over `LARGE` of the bill is fixed.
const LEAF_SCHEDULE: [(f64, usize); 2] = [(0.02, 30), (0.004, 50)];
const LARGE: f64 = 0.02;
/// A dive rounds without trying the other way if that loses less than this share of the bill.
const HARMLESS: f64 = 0.005;
/// The same for the share `CAREFUL_DIVES` of the dives, which are slower and end nearer the bound.
const HARMLESS_WITH_CARE: f64 = 0.001;
const CAREFUL_DIVES: f64 = 0.3;
/// A dive drops a column that has less than this much of a node, without trying one node of it.
const SLIVER: f64 = 0.3;
/// A backstop against a number that the relaxation cannot make whole.
const DEEPEST: usize = 30;
/// Each holds a snapshot of the relaxation.
const MOST_OPEN: usize = 400;

/// The nodes that a branch limits.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    SizeClass(usize),
    Column(usize),
}

type Limits = Vec<(Subject, Range)>;

/// A solved relaxation under some limits.
#[derive(Clone)]
struct Branch {
    /// Proven in the tree, and only an estimate in a dive.
    bound: f64,
    limits: Limits,
    depth: usize,
    snapshot: Snapshot,
    /// What could be branched on: what its fraction is worth, and its nodes.
    fractions: Vec<(f64, Subject, f64)>,
}

pub(super) struct Tree {
    relaxation: Relaxation,
    /// Every column as the first solve left it.
    root: Vec<ColumnState>,
    /// Together they hold every layout.
    open: Vec<Branch>,
    /// About the bill.
    pub scale: f64,
}

impl Branch {
    /// The fraction that is worth the most, times its `luck`, and its nodes.
    fn fraction(&self, mut luck: impl FnMut() -> f64) -> Option<(Subject, f64)> {
        let stakes = self
            .fractions
            .iter()
            .map(|&(stake, subject, nodes)| (stake * luck(), (subject, nodes)));
        Some(stakes.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| self.depth < DEEPEST)?.1)
    }

    /// The limits with more nodes, and those with fewer.
    fn halves(&self, subject: Subject, nodes: f64) -> [Limits; 2] {
        let ranges = [
            Range { least: nodes.ceil(), most: f64::INFINITY },
            Range { least: 0.0, most: nodes.floor() },
        ];
        ranges.map(|range| [&self.limits[..], &[(subject, range)]].concat())
    }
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
        tree.open.push(tree.branch_here(cluster, bound, Vec::new()));
        tree
    }

    pub fn bound(&self) -> f64 {
        self.open.iter().map(|branch| branch.bound).fold(f64::INFINITY, f64::min)
    }

    /// Replaces the branch with the lowest bound by its two halves. False if it cannot be split.
    pub fn raise_bound(&mut self, cluster: &Cluster, allowance: Allowance) -> bool {
        self.open.sort_by(|a, b| b.bound.total_cmp(&a.bound));
        let halves = self
            .open
            .last()
            .and_then(|lowest| lowest.fraction(|| 1.0).map(|(of, nodes)| lowest.halves(of, nodes)));
        let Some(halves) = halves.filter(|_| self.open.len() < MOST_OPEN) else { return false };
        let Some(parent) = self.open.pop() else { return false };
        for limits in halves {
            self.solve(&parent.snapshot, &limits, &SCHEDULE, allowance);
            let duals =
                Duals::settled(&mut self.relaxation, cluster, &cluster.residual.units, allowance);
            let branch = self.branch_here(cluster, duals.bound.max(parent.bound), limits);
            self.open.push(Branch { depth: parent.depth + 1, ..branch });
        }
        true
    }

    /// Goes down from a good branch until the large nodes are whole, and gives the duals there.
    ///
    /// `None` if they were whole from the start, it cannot stay under `ceiling`, or time is up.
    pub fn dive(
        &mut self,
        cluster: &Cluster,
        ceiling: f64,
        rng: &mut Rng,
        allowance: Allowance,
    ) -> Option<Duals> {
        let few = [(); 2].map(|_| &self.open[rng.usize(..self.open.len())]);
        let mut branch = few[usize::from(few[1].bound < few[0].bound)].clone();
        let harmless = if rng.f64() < CAREFUL_DIVES { HARMLESS_WITH_CARE } else { HARMLESS };
        while let Some((subject, nodes)) = branch.fraction(|| 0.3 + rng.f64()) {
            let [more, fewer] = branch.halves(subject, nodes);
            let best = if matches!(subject, Subject::Column(_)) && nodes < SLIVER {
                self.estimate(cluster, &branch, self.without_slivers(&branch, subject), allowance)
            } else {
                let is_up = nodes.fract() > 0.15 + 0.6 * rng.f64();
                let [first, second] = if is_up { [more, fewer] } else { [fewer, more] };
                let first = self.estimate(cluster, &branch, first, allowance);
                let second = (first.bound > branch.bound + harmless * self.scale)
                    .then(|| self.estimate(cluster, &branch, second, allowance));
                second.filter(|second| second.bound < first.bound).unwrap_or(first)
            };
            if best.bound > ceiling || allowance.is_spent() {
                return None;
            }
            branch = best;
        }
        if branch.limits.is_empty() {
            return None;
        }
        // The large nodes are fixed at their whole numbers, so that the small ones make up the rest.
        let mut nodes = vec![0.0; self.root.len()];
        branch.snapshot.nodes().for_each(|(at, count)| nodes[at] = count.round());
        let is_large = |at: &usize| {
            f64::from(self.root[*at].node.earnings) > LARGE * self.scale
                && is_chosen(cluster, &self.relaxation, *at)
        };
        let fixed = |at: usize| (Subject::Column(at), Range { least: nodes[at], most: nodes[at] });
        let limits: Limits = (0..nodes.len()).filter(is_large).map(fixed).collect();
        self.solve(&branch.snapshot, &limits, &LEAF_SCHEDULE, allowance);
        Some(Duals::settled(&mut self.relaxation, cluster, &cluster.residual.units, allowance))
    }

    /// The branch's limits, with none of `sliver` or of any other column nearly as large that has as little.
    /// Without one such column alone, a like one would take its place.
    fn without_slivers(&self, branch: &Branch, sliver: Subject) -> Limits {
        let mut nodes = vec![0.0; self.root.len()];
        branch.snapshot.nodes().for_each(|(at, count)| nodes[at] = count);
        let cost = |at: usize| self.relaxation.cost(at);
        let least = if let Subject::Column(at) = sliver { 0.6 * cost(at) } else { 0.0 };
        let Aggregate { columns, size_classes, .. } = &self.relaxation.aggregate;
        let in_class = |at: usize| {
            columns[at]
                .size_class
                .map_or(0.0, |class| size_classes[class].iter().map(|at| nodes[*at]).sum())
        };
        let is_wanted = |at: usize| nodes[at] >= SLIVER || (nodes[at] > 0.03 && in_class(at) > 0.9);
        let closed = (0..nodes.len()).filter(|at| {
            Subject::Column(*at) == sliver
                || (columns[*at].size_class.is_some() && cost(*at) >= least && !is_wanted(*at))
        });
        branch
            .limits
            .iter()
            .copied()
            .chain(closed.map(|at| (Subject::Column(at), Range::default())))
            .collect()
    }

    fn estimate(
        &mut self,
        cluster: &Cluster,
        parent: &Branch,
        limits: Limits,
        allowance: Allowance,
    ) -> Branch {
        self.solve(&parent.snapshot, &limits, &DIVE_SCHEDULE, allowance);
        Branch {
            depth: parent.depth + 1,
            ..self.branch_here(cluster, self.relaxation.estimate(), limits)
        }
    }

    fn solve(
        &mut self,
        from: &Snapshot,
        limits: &Limits,
        schedule: &[(f64, usize)],
        allowance: Allowance,
    ) {
        let relaxation = &mut self.relaxation;
        relaxation.restore(from, &self.root);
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
            *known =
                Range { least: known.least.max(range.least), most: known.most.min(range.most) };
        }
        for limit in relaxation.class_limits.iter().filter(|limit| limit.range.most == 0.0) {
            relaxation.aggregate.size_classes[limit.class]
                .iter()
                .for_each(|at| relaxation.columns[*at].range.most = 0.0);
        }
        schedule
            .iter()
            .for_each(|&(temperature, passes)| relaxation.settle(temperature, passes, allowance));
    }

    fn branch_here(&self, cluster: &Cluster, bound: f64, limits: Limits) -> Branch {
        let Relaxation { aggregate, columns, .. } = &self.relaxation;
        let worth = |at: usize| columns[at].nodes * self.relaxation.cost(at);
        let classes = aggregate.size_classes.iter().enumerate().map(|(class, members)| {
            let nodes = members.iter().map(|at| columns[*at].nodes).sum();
            (
                Subject::SizeClass(class),
                nodes,
                members.iter().map(|at| worth(*at)).sum(),
                CLASS_PRIORITY,
            )
        });
        let single = (0..columns.len()).filter(|at| is_chosen(cluster, &self.relaxation, *at));
        let single = single.map(|at| (Subject::Column(at), columns[at].nodes, worth(at), 1.0));
        let fractions = classes.chain(single).filter_map(
            |(subject, nodes, worth, priority): (_, f64, f64, _)| {
                let distance = (nodes - nodes.round()).abs();
                let stake = distance * worth / nodes;
                (distance > NEARLY && stake > NEGLIGIBLE * self.scale).then_some((
                    stake * priority,
                    subject,
                    nodes,
                ))
            },
        );
        Branch {
            bound,
            limits,
            depth: 0,
            snapshot: self.relaxation.snapshot(),
            fractions: fractions.collect(),
        }
    }
}

fn is_chosen(cluster: &Cluster, relaxation: &Relaxation, column: usize) -> bool {
    cluster.kinds[relaxation.aggregate.columns[column].kinds[0]].origin != Origin::Pinned
}
