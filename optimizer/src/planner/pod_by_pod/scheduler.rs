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

use spotwright_solver::{CPU, Effort, MEMORY, Room, Size};

use super::topology::Topology;
use crate::model::{Model, is_spot};
use crate::planner::{Group, Layout};

/// How many times kube-scheduler may strand pods. After that they go where Karpenter meant them to.
const STRANDINGS: u32 = 2;

/// Who has the last word on a pod's node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Binding {
    AsPlanned,
    KubeScheduler,
}

/// A running node, or a claim that may still become any of several offerings.
struct Bin {
    candidates: Vec<u32>,
    /// Starts with no limit, so that what is gone from it is the pods' sum.
    taken: Room,
    /// By member.
    pods: Vec<usize>,
    /// How many of `pods`, from the first, kube-scheduler has bound.
    bound: usize,
    /// The last member for which it had no room.
    full_for: Option<usize>,
}

pub(super) struct Scheduler<'m, 'a> {
    model: &'m Model<'a>,
    topology: Topology,
    rng: fastrand::Rng,
    /// Running nodes, and then those that have launched.
    nodes: Vec<Bin>,
    /// In order of their number of pods.
    claims: Vec<Bin>,
    /// Nodes left, by offering, and what is left of limits and commitments.
    caps: BTreeMap<usize, u32>,
    quotas: Vec<f64>,
    unknown_cap: u32,
    /// Candidates that a launch has found to be full.
    avoided: HashSet<u32>,
}

impl<'m, 'a> Scheduler<'m, 'a> {
    pub fn new(model: &'m Model<'a>, unknown_cap: u32, seed: u64) -> Self {
        let mut scheduler = Self {
            model,
            topology: Topology::new(model),
            rng: fastrand::Rng::with_seed(seed),
            nodes: Vec::new(),
            claims: Vec::new(),
            caps: BTreeMap::new(),
            quotas: model.ledger.quotas.clone(),
            unknown_cap,
            avoided: HashSet::new(),
        };
        scheduler.nodes = model
            .candidates
            .running_nodes()
            .map(|(candidate, _)| scheduler.bin(vec![candidate as u32]))
            .collect();
        scheduler
    }

    fn bin(&self, candidates: Vec<u32>) -> Bin {
        let taken =
            Room { free: vec![u64::MAX; self.model.rooms.resources.len()], tags: Vec::new() };
        Bin { candidates, taken, pods: Vec::new(), bound: 0, full_for: None }
    }

    /// Pods arrive `batch` at a time, workload after workload. `None` if it was stopped.
    pub fn run(mut self, binding: Binding, batch: usize, effort: &Effort) -> Option<Layout> {
        let model = self.model;
        // A class of each member, by which the plan explains pods that are left over.
        let (mut waiting, mut class_of) = (Vec::new(), BTreeMap::new());
        for (index, class) in model.classes.iter().enumerate() {
            for (parts, units) in &class.lots {
                for &(member, pods) in parts {
                    waiting.extend(std::iter::repeat_n(member, (pods * units) as usize));
                    class_of.insert(member, index);
                }
            }
        }
        // Among pods of one size the older go first, and one workload's are made together.
        let ages: Vec<u32> = model.members.iter().map(|_| self.rng.u32(..)).collect();
        waiting.sort_by_key(|member| ages[*member]);
        let mut left = Vec::new();
        for arrived in waiting.chunks(batch) {
            left.extend(self.provision(arrived.to_vec(), &ages, binding, effort)?);
        }
        let leftover =
            tally(&left).into_iter().map(|(member, pods)| (class_of[&member], member, pods));
        let mut groups = BTreeMap::new();
        for node in self.nodes.iter().filter(|node| !node.pods.is_empty()) {
            *groups.entry((node.candidates[0] as usize, tally(&node.pods))).or_insert(0) += 1;
        }
        let groups =
            groups.into_iter().map(|((candidate, pods), nodes)| Group { candidate, nodes, pods });
        let (new, running) = groups.partition(|group| group.candidate < model.candidates.new.len());
        Some(Layout { new, running, leftover: leftover.collect() })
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
            waiting.sort_by_key(|member| {
                let size = &model.sizes[*member];
                (Reverse((size.need(CPU), size.need(MEMORY))), ages[*member])
            });
            let (before, avoided) = (waiting.len(), self.avoided.len());
            let mut left = Vec::new();
            for (turn, member) in waiting.into_iter().enumerate() {
                if turn % 64 == 9 && effort.must_stop() {
                    return None;
                }
                // What failed for the last pod fails for its like.
                let placed = left.last() != Some(&member)
                    && (self.place(member, false)
                        || (self.topology.has_preferences(member) && self.place(member, true)));
                left.extend((!placed).then_some(member));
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

    fn place(&mut self, member: usize, relaxed: bool) -> bool {
        let mut nodes = std::mem::take(&mut self.nodes);
        let on_node = nodes.iter_mut().any(|node| self.add(node, member, relaxed));
        self.nodes = nodes;
        if on_node {
            return true;
        }
        let mut claims = std::mem::take(&mut self.claims);
        let at = claims.iter_mut().position(|claim| self.add(claim, member, relaxed));
        let claim = at.map(|at| claims.remove(at)).or_else(|| self.new_claim(member, relaxed));
        let placed = claim.is_some();
        if let Some(claim) = claim {
            claims
                .insert(claims.partition_point(|other| other.pods.len() < claim.pods.len()), claim);
        }
        self.claims = claims;
        placed
    }

    /// From the heaviest NodePool that can take the pod.
    fn new_claim(&mut self, member: usize, relaxed: bool) -> Option<Bin> {
        let candidates = &self.model.candidates.new;
        let open =
            self.model.open_to(member).ones().take_while(|candidate| *candidate < candidates.len());
        let open = open
            .filter(|candidate| candidates[*candidate].commitment.is_none())
            .map(|candidate| candidate as u32);
        let open: Vec<u32> = open.filter(|candidate| !self.avoided.contains(candidate)).collect();
        let template = |candidate: &u32| candidates[*candidate as usize].template;
        open.chunk_by(|a, b| template(a) == template(b)).find_map(|own| {
            let mut claim = self.bin(own.to_vec());
            self.add(&mut claim, member, relaxed).then_some(claim)
        })
    }

    /// Adds a pod if some candidate of the bin can take it, and keeps only those candidates.
    fn add(&mut self, bin: &mut Bin, member: usize, relaxed: bool) -> bool {
        let (model, size) = (self.model, &self.model.sizes[member]);
        if bin.full_for == Some(member) || bin.taken.most(size) == 0 {
            return false;
        }
        let open = model.open_to(member);
        let holds = |candidate: &u32| {
            let free = &model.rooms.at(*candidate as usize).free;
            let fits = |&(resource, amount): &(usize, u64)| {
                (u64::MAX - bin.taken.free[resource]).saturating_add(amount) <= free[resource]
            };
            open[*candidate as usize] && size.needs.iter().all(fits)
        };
        let mut candidates: Vec<u32> = bin.candidates.iter().copied().filter(holds).collect();
        if !size.tags.is_empty() {
            // A node's own pods and its DaemonSets count against rules over hosts too.
            candidates.retain(|candidate| {
                let own = &model.rooms.at(*candidate as usize).tags;
                own.is_empty() || {
                    let mut room = Room { free: bin.taken.free.clone(), tags: own.clone() };
                    room.add(&Size { needs: Vec::new(), tags: bin.taken.tags.clone() }, 1);
                    room.most(size) > 0
                }
            });
        }
        if candidates.is_empty() {
            bin.full_for = Some(member);
        }
        self.topology.narrow(member, relaxed, &mut candidates, &mut self.rng);
        let Some(candidate) = candidates.first() else { return false };
        self.topology.record(member, *candidate, 1);
        bin.taken.add(size, 1);
        bin.pods.push(member);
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
            claim.candidates.sort_by(|a, b| {
                candidates[*a as usize].price.total_cmp(&candidates[*b as usize].price)
            });
            match claim.candidates.iter().find_map(|candidate| self.buy(*candidate)) {
                Some(candidate) => {
                    self.nodes.push(Bin { candidates: vec![candidate], full_for: None, ..claim })
                }
                None => {
                    claim.pods.iter().for_each(|member| self.topology.record(*member, any, -1));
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
            for member in node.pods.drain(node.bound..) {
                self.topology.record(member, node.candidates[0], -1);
                queue.push(member);
            }
            (node.taken, node.full_for) = (self.bin(Vec::new()).taken, None);
            node.pods.iter().for_each(|member| node.taken.add(&model.sizes[*member], 1));
        }
        self.rng.shuffle(&mut queue);
        // By index, from the emptiest.
        let mut open: Vec<usize> = (0..nodes.len()).collect();
        open.sort_by(|a, b| self.load(&nodes[*a]).total_cmp(&self.load(&nodes[*b])));
        let mut refused = HashSet::new();
        queue.retain(|&member| {
            let takes = |node: &usize| self.add(&mut nodes[*node], member, false);
            let at = (!refused.contains(&member)).then(|| open.iter().position(takes));
            let Some(node) = at.flatten().map(|at| open.remove(at)) else {
                refused.insert(member);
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
        let free = &self.model.rooms.at(node.candidates[0] as usize).free;
        let share = |of: usize| (u64::MAX - node.taken.free[of]) as f64 / free[of].max(1) as f64;
        share(CPU) + share(MEMORY)
    }

    /// Takes one node of `candidate` from the supply, and returns the candidate that it is billed as.
    fn buy(&mut self, candidate: u32) -> Option<u32> {
        let Model { candidates, supply, .. } = self.model;
        let own = &candidates.new[candidate as usize];
        let offering = supply.offering(own);
        let left = self.caps.entry(offering).or_insert_with(|| {
            let running = candidates.running.iter().filter(|node| {
                let pool = (candidates.kind_of(node), candidates.zone_of(node), is_spot(node));
                pool == (Some(own.kind as usize), Some(own.zone as usize), own.is_spot())
            });
            let assumed = if own.is_spot() { self.unknown_cap } else { u32::MAX };
            own.offering.cap.map_or(assumed, |cap| cap.saturating_sub(running.count() as u32))
        });
        // The candidates of an offering under a commitment follow its plain one.
        let committed = (candidate + 1..).zip(&candidates.new[candidate as usize + 1..]);
        let committed = committed.take_while(|(_, next)| next.commitment.is_some());
        let affordable = committed.chain([(candidate, own)]).find_map(|(candidate, billed)| {
            let draws = supply.draws(candidates, billed);
            let is_covered = draws.iter().all(|&(quota, draw)| self.quotas[quota] + 1e-9 >= draw);
            is_covered.then_some((candidate, draws))
        });
        let Some((billed, draws)) = affordable.filter(|_| *left > 0) else {
            self.avoided.insert(candidate);
            return None;
        };
        *left -= 1;
        draws.into_iter().for_each(|(quota, draw)| self.quotas[quota] -= draw);
        Some(billed)
    }
}

/// `(member, pods)` in order of member.
fn tally(pods: &[usize]) -> Vec<(usize, u32)> {
    let mut counts = BTreeMap::new();
    pods.iter().for_each(|member| *counts.entry(*member).or_insert(0) += 1);
    counts.into_iter().collect()
}
