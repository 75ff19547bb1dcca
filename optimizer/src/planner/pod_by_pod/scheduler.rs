//! One run of Karpenter's scheduling loop, and the launches that follow it.
//!
//! Pods go by falling CPU and memory. Each takes the first running node with room, or else the
//! claim with the fewest pods that some instance type could still hold, or else a new claim. A
//! claim launches as its cheapest offering with capacity. The pods of one with none start over.
//!
//! Karpenter binds no pod. kube-scheduler does, in an order of its own, and Karpenter buys again
//! for any pod that this leaves with no room.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use spotwright_solver::{CPU, Effort, MEMORY, Residual, Size};

use super::topology::Topology;
use crate::model::{Model, Pods};
use crate::planner::packing::{Leftover, Packing};

/// How many times kube-scheduler may strand pods. After that they go where Karpenter meant them to.
const STRANDINGS: u32 = 2;

/// Who has the last word on a pod's node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    AsPlanned,
    KubeScheduler,
}

/// A running node, or a claim that may still become any of several offerings.
#[derive(Default)]
struct Bin {
    candidates: Vec<usize>,
    /// The sum of `pods`.
    taken: Size,
    /// Each pod's workload.
    pods: Vec<usize>,
    /// How many of `pods`, from the first, kube-scheduler has bound.
    bound: usize,
    /// The last workload for which it had no room.
    full_for: Option<usize>,
}

pub(super) struct Scheduler<'m, 'a> {
    model: &'m Model<'a>,
    topology: Topology<'a>,
    rng: fastrand::Rng,
    /// Running nodes, and then those that have launched.
    nodes: Vec<Bin>,
    /// In order of their number of pods.
    claims: Vec<Bin>,
    /// The true caps, and what is left of limits and commitments.
    left: Residual,
    /// Candidates that a launch has found to be full.
    avoided: HashSet<usize>,
}

impl Bin {
    fn new(candidates: &[usize]) -> Self {
        Self { candidates: candidates.to_vec(), ..Self::default() }
    }
}

impl<'m, 'a> Scheduler<'m, 'a> {
    pub fn new(model: &'m Model<'a>, seed: u64) -> Self {
        Self {
            model,
            topology: Topology::new(model),
            rng: fastrand::Rng::with_seed(seed),
            nodes: model.candidates.running_nodes().map(|(at, _)| Bin::new(&[at])).collect(),
            claims: Vec::new(),
            left: Residual { caps: model.supply.caps.clone(), ..model.residual.clone() },
            avoided: HashSet::new(),
        }
    }

    /// Pods arrive `batch` at a time, workload after workload. `None` if it was stopped.
    pub fn run(mut self, binding: Binding, batch: usize, effort: &Effort) -> Option<Packing> {
        let model = self.model;
        // A class of each workload, by which the plan explains pods that are left over.
        let (mut waiting, mut class_of) = (Vec::new(), BTreeMap::new());
        for (index, class) in model.classes.iter().enumerate() {
            for (unit, units) in &class.units {
                for &(workload, pods) in unit {
                    waiting.extend(std::iter::repeat_n(workload, (pods * units) as usize));
                    class_of.insert(workload, index);
                }
            }
        }
        // Among pods of one size the older go first, and one workload's are made together.
        let ages: Vec<u32> = model.workloads.iter().map(|_| self.rng.u32(..)).collect();
        waiting.sort_by_key(|workload| ages[*workload]);
        let mut left = Vec::new();
        for arrived in waiting.chunks(batch) {
            left.extend(self.provision(arrived.to_vec(), &ages, binding, effort)?);
        }
        let leftover = |(workload, pods)| Leftover { class: class_of[&workload], workload, pods };
        let mut counts = BTreeMap::new();
        for node in self.nodes.iter().filter(|node| !node.pods.is_empty()) {
            *counts.entry((node.candidates[0], tally(&node.pods))).or_insert(0) += 1;
        }
        Some(Packing::new(model, counts, tally(&left).into_iter().map(leftover).collect()))
    }

    /// Launches nodes until no more of one batch can be placed, and returns the pods that are left.
    fn provision(
        &mut self,
        mut waiting: Vec<usize>,
        ages: &[u32],
        binding: Binding,
        effort: &Effort,
    ) -> Option<Vec<usize>> {
        let model = self.model;
        let mut strandings = if binding == Binding::KubeScheduler { STRANDINGS } else { 0 };
        loop {
            waiting.sort_by_key(|at| (Reverse(model.sizes[*at].cpu_and_memory()), ages[*at]));
            let (before, avoided) = (waiting.len(), self.avoided.len());
            let mut left = Vec::new();
            for (turn, workload) in waiting.into_iter().enumerate() {
                // The first few pods are always placed, so that a small request is followed even when time is up.
                if turn % 64 == 9 && effort.must_stop() {
                    return None;
                }
                // What failed for the last pod fails for its like.
                let placed = left.last() != Some(&workload)
                    && (self.place(workload, false)
                        || (self.topology.has_preferences(workload) && self.place(workload, true)));
                left.extend((!placed).then_some(workload));
            }
            let ready = self.nodes.len();
            left.extend(self.launch());
            waiting = left;
            let is_stuck = (waiting.len(), self.avoided.len()) == (before, avoided);
            if strandings > 0 && self.nodes.len() > ready {
                strandings -= 1;
                waiting.extend(self.rebind());
            }
            if waiting.is_empty() || is_stuck {
                return Some(waiting);
            }
        }
    }

    fn place(&mut self, workload: usize, relaxed: bool) -> bool {
        let mut nodes = std::mem::take(&mut self.nodes);
        let on_node = nodes.iter_mut().any(|node| self.add(node, workload, relaxed));
        self.nodes = nodes;
        if on_node {
            return true;
        }
        let mut claims = std::mem::take(&mut self.claims);
        let at = claims.iter_mut().position(|claim| self.add(claim, workload, relaxed));
        let claim = at.map(|at| claims.remove(at)).or_else(|| self.new_claim(workload, relaxed));
        let placed = claim.is_some();
        if let Some(claim) = claim {
            let at = claims.partition_point(|other| other.pods.len() < claim.pods.len());
            claims.insert(at, claim);
        }
        self.claims = claims;
        placed
    }

    /// From the heaviest NodePool that can take the pod.
    fn new_claim(&mut self, workload: usize, relaxed: bool) -> Option<Bin> {
        let new = &self.model.candidates.new;
        let open = self.model.open_to[workload].ones().take_while(|at| *at < new.len());
        let open = open
            .filter(|at| new[*at].commitment.is_none() && !self.avoided.contains(at))
            .collect_vec();
        let mut claims = open.chunk_by(|a, b| new[*a].template == new[*b].template).map(Bin::new);
        claims.find_map(|mut claim| self.add(&mut claim, workload, relaxed).then_some(claim))
    }

    /// Adds a pod if some candidate of the bin can take it, and keeps only those candidates.
    fn add(&mut self, bin: &mut Bin, workload: usize, relaxed: bool) -> bool {
        let (model, size) = (self.model, &self.model.sizes[workload]);
        if bin.full_for == Some(workload) {
            return false;
        }
        let (open, mut candidates) = (&model.open_to[workload], Vec::new());
        if let Some(total) = size.beside(&bin.taken) {
            let holds = |at: &&usize| open[**at] && model.capacities.at(**at).holds(&total);
            candidates.extend(bin.candidates.iter().filter(holds));
        }
        if candidates.is_empty() {
            bin.full_for = Some(workload);
        }
        self.topology.narrow(workload, relaxed, &mut candidates, &mut self.rng);
        let Some(candidate) = candidates.first() else { return false };
        self.topology.record(workload, *candidate, 1);
        bin.taken.join(size, 1);
        bin.pods.push(workload);
        bin.candidates = candidates;
        true
    }

    /// Launches every claim, and returns the pods of those that found no capacity.
    fn launch(&mut self) -> Vec<usize> {
        let (candidates, mut stranded) = (&self.model.candidates.new, Vec::new());
        let mut claims = std::mem::take(&mut self.claims);
        self.rng.shuffle(&mut claims);
        for mut claim in claims {
            let any = claim.candidates[0];
            claim.candidates.sort_by_key(|at| candidates[*at].price.to_bits());
            match claim.candidates.iter().find_map(|candidate| self.buy(*candidate)) {
                Some(candidate) => {
                    self.nodes.push(Bin { candidates: vec![candidate], full_for: None, ..claim })
                }
                None => {
                    claim.pods.iter().for_each(|workload| self.topology.record(*workload, any, -1));
                    stranded.extend(claim.pods);
                }
            }
        }
        stranded
    }

    /// Binds the unbound pods as kube-scheduler would, and returns those that it leaves with no room.
    ///
    /// Pods go in random order, each to the emptiest node that takes it.
    fn rebind(&mut self) -> Vec<usize> {
        let (model, mut queue) = (self.model, Vec::new());
        let mut nodes = std::mem::take(&mut self.nodes);
        for node in nodes.iter_mut().filter(|node| node.pods.len() > node.bound) {
            for workload in node.pods.drain(node.bound..) {
                self.topology.record(workload, node.candidates[0], -1);
                queue.push(workload);
            }
            (node.taken, node.full_for) = (Size::default(), None);
            node.pods.iter().for_each(|workload| node.taken.join(&model.sizes[*workload], 1));
        }
        self.rng.shuffle(&mut queue);
        // By index, from the emptiest.
        let mut open: Vec<usize> = (0..nodes.len()).collect();
        open.sort_by(|a, b| self.load(&nodes[*a]).total_cmp(&self.load(&nodes[*b])));
        let mut refused = HashSet::new();
        queue.retain(|&workload| {
            let takes = |node: &usize| self.add(&mut nodes[*node], workload, false);
            let at = (!refused.contains(&workload)).then(|| open.iter().position(takes));
            let Some(node) = at.flatten().map(|at| open.remove(at)) else {
                refused.insert(workload);
                return true;
            };
            let load = self.load(&nodes[node]);
            open.insert(open.partition_point(|other| self.load(&nodes[*other]) < load), node);
            false
        });
        nodes.iter_mut().for_each(|node| node.bound = node.pods.len());
        self.nodes = nodes;
        queue
    }

    /// The shares of a node's free CPU and memory that this run has taken, summed.
    fn load(&self, node: &Bin) -> f64 {
        let free = &self.model.capacities.at(node.candidates[0]).free;
        let share = |of: usize| node.taken.need(of) as f64 / free[of].max(1) as f64;
        share(CPU) + share(MEMORY)
    }

    /// Takes one node of `candidate` from the supply, and returns the candidate that it is billed as.
    fn buy(&mut self, candidate: usize) -> Option<usize> {
        let (Model { candidates, supply, .. }, left) = (self.model, &mut self.left);
        let (new, offering) = (&candidates.new, supply.offering(&candidates.new[candidate]));
        // The candidates of an offering under a commitment follow its plain one.
        let committed =
            (candidate + 1..new.len()).take_while(|next| new[*next].commitment.is_some());
        let billed = committed.chain([candidate]).find(|at| left.allows(&supply.draws(&new[*at])));
        let Some(billed) = billed.filter(|_| left.caps[offering] > 0) else {
            self.avoided.insert(candidate);
            return None;
        };
        left.caps[offering] -= 1;
        supply.draws(&new[billed]).into_iter().for_each(|(quota, draw)| left.quotas[quota] -= draw);
        Some(billed)
    }
}

/// The number of pods of each workload, in order.
fn tally(pods: &[usize]) -> Pods {
    pods.iter()
        .sorted()
        .dedup_with_count()
        .map(|(count, workload)| (*workload, count as u32))
        .collect()
}
