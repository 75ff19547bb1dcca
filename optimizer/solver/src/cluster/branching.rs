//! Branch and bound on the numbers of large nodes.
//!
//! The cheapest nodes are often the largest, and a cluster may need only ten of them. The relaxation then buys
//! fractions that are each worth several percent of the bill. Branching makes those numbers whole, which raises
//! the bound and shows which large nodes to build a layout around.

use fastrand::Rng;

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
/// The same at the end of a dive, where a node that costs over `LARGE` of the bill is fixed.
const LEAF_SCHEDULE: [(f64, usize); 2] = [(0.02, 30), (0.004, 50)];
const LARGE: f64 = 0.02;
/// A dive rounds up without trying the other way if that loses less than this share of the bill.
const HARMLESS: f64 = 0.001;
const SLIVER: f64 = 0.3;
/// A backstop against a number that the relaxation cannot make whole.
const MOST_LIMITS: usize = 150;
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
    /// The limits of its two halves, the one with more nodes first. `luck` scales what each fraction is worth.
    fn halves(&self, mut luck: impl FnMut() -> f64) -> Option<[Limits; 2]> {
        let stakes =
            self.fractions.iter().map(|&(stake, subject, nodes)| (stake * luck(), subject, nodes));
        let (_, subject, nodes) = stakes
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|_| self.limits.len() < MOST_LIMITS)?;
        let ranges = [
            Range { least: nodes.ceil(), most: f64::INFINITY },
            Range { least: 0.0, most: nodes.floor() },
        ];
        Some(ranges.map(|range| [&self.limits[..], &[(subject, range)]].concat()))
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
        let halves = self.open.last().and_then(|lowest| lowest.halves(|| 1.0));
        let Some(halves) = halves.filter(|_| self.open.len() < MOST_OPEN) else { return false };
        let Some(parent) = self.open.pop() else { return false };
        for limits in halves {
            self.solve(&parent.snapshot, &limits, &SCHEDULE, allowance);
            let duals =
                Duals::settled(&mut self.relaxation, cluster, &cluster.residual.units, allowance);
            self.open.push(self.branch_here(cluster, duals.bound.max(parent.bound), limits));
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
        while let Some([mut more, mut fewer]) = branch.halves(|| 0.3 + rng.f64()) {
            // Uncapped nodes come in many sizes at one rate, and share the demand in slivers. Those all go at once.
            let sliver = |&(_, subject, nodes): &(f64, Subject, f64)| {
                let is_uncapped = matches!(subject, Subject::Column(at) if !self.relaxation.aggregate.columns[at].is_capped);
                (is_uncapped && nodes < SLIVER).then_some((subject, Range::default()))
            };
            let slivers: Limits = branch.fractions.iter().filter_map(sliver).collect();
            if !slivers.is_empty() {
                more.pop();
                more.extend(slivers);
                fewer.clear();
            }
            let mut best = self.estimate(cluster, &branch, more, allowance);
            if best.bound > branch.bound + HARMLESS * self.scale && !fewer.is_empty() {
                let other = self.estimate(cluster, &branch, fewer, allowance);
                best = if other.bound < best.bound { other } else { best };
            }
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

    fn estimate(
        &mut self,
        cluster: &Cluster,
        parent: &Branch,
        limits: Limits,
        allowance: Allowance,
    ) -> Branch {
        self.solve(&parent.snapshot, &limits, &SCHEDULE, allowance);
        self.branch_here(cluster, self.relaxation.estimate(), limits)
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
        schedule.iter().for_each(|&(temperature, passes)| {
            relaxation.settle(
                temperature * if temperature > 0.01 { 1.0 } else { 1.0 },
                passes,
                allowance,
            )
        });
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
            snapshot: self.relaxation.snapshot(),
            fractions: fractions.collect(),
        }
    }
}

fn is_chosen(cluster: &Cluster, relaxation: &Relaxation, column: usize) -> bool {
    cluster.kinds[relaxation.aggregate.columns[column].kinds[0]].origin != Origin::Pinned
}
