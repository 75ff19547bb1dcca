//! Karpenter's topology groups: for each rule between pods, how many of them each domain holds.
//!
//! Spread and anti-affinity over hosts need no group, since a node's capacity keeps those.

use std::rc::Rc;

use itertools::Itertools;
use spotwright_core::fit::{Filter, TopologyRule};

use crate::model::{Model, Partition};

/// One rule of one workload, or another pod's anti-affinity against it.
struct Group<'a> {
    rule: TopologyRule<'a>,
    partition: Rc<Partition>,
    /// By domain. `None` for one that the rule leaves out.
    counts: Vec<Option<u32>>,
}

pub(super) struct Topology<'a> {
    groups: Vec<Group<'a>>,
    /// By workload, the groups that bind its pods, and those that count them, in order.
    binding: Vec<Vec<usize>>,
    counting: Vec<Vec<usize>>,
}

impl<'a> Topology<'a> {
    pub fn new(model: &Model<'a>) -> Self {
        let pods = || model.workloads.iter().map(|workload| workload.pod);
        let lists = vec![Vec::new(); model.workloads.len()];
        let mut topology = Self { groups: Vec::new(), binding: lists.clone(), counting: lists };
        let mut add = |rule: TopologyRule<'a>, bound: Vec<usize>| {
            if !rule.is_over_hosts() && !bound.is_empty() {
                let index = topology.groups.len();
                bound.into_iter().for_each(|at| topology.binding[at].push(index));
                let counted = pods().positions(|pod| rule.counts(pod));
                counted.for_each(|at| topology.counting[at].push(index));
                topology.groups.push(Group::new(model, rule));
            }
        };
        for (index, workload) in model.workloads.iter().enumerate() {
            workload.rules().for_each(|rule| add(rule, vec![index]));
        }
        let running = model.candidates.running_nodes().flat_map(|(_, node)| &node.pods);
        let all = pods().chain(running.map(|pods| &pods.pod)).flat_map(TopologyRule::of_running);
        for rule in TopologyRule::inverses(all.filter(|rule| !rule.is_over_hosts())) {
            add(rule, pods().positions(|pod| pod.is_selected_by(rule.selector)).collect());
        }
        topology
    }

    /// Keeps those of `candidates` that lie in the one domain, for each rule, that the workload's next pod would get.
    ///
    /// With `relaxed`, preferred rules are passed over.
    pub fn narrow(
        &self,
        workload: usize,
        relaxed: bool,
        candidates: &mut Vec<usize>,
        rng: &mut fastrand::Rng,
    ) {
        let binding =
            self.binding[workload].iter().filter(|at| !relaxed || !self.is_preferred(**at));
        let counting = &self.counting[workload];
        for (at, binds) in binding.map(|at| (at, true)).chain(counting.iter().map(|at| (at, false)))
        {
            let (group, mut domains) = (&self.groups[*at], Vec::new());
            let domain_of = |candidate: &usize| group.partition.domain(*candidate);
            for domain in candidates.iter().filter_map(domain_of) {
                domains.extend((!domains.contains(&domain)).then_some(domain));
            }
            rng.shuffle(&mut domains);
            let best = match binds {
                true => group.best(domains, counting.binary_search(at).is_ok()),
                false => domains.first().copied(),
            };
            let has_place = best.is_some() || !binds || group.rule.kind.admits_unlabelled();
            candidates.retain(|candidate| has_place && domain_of(candidate) == best);
        }
    }

    /// Counts one more pod of `workload` at `candidate`, or one fewer.
    pub fn record(&mut self, workload: usize, candidate: usize, change: i32) {
        for group in &self.counting[workload] {
            if let Some(count) = self.groups[*group].count_at(candidate) {
                *count = count.saturating_add_signed(change);
            }
        }
    }

    pub fn has_preferences(&self, workload: usize) -> bool {
        self.binding[workload].iter().any(|group| self.is_preferred(*group))
    }

    fn is_preferred(&self, group: usize) -> bool {
        self.groups[group].rule.preferred
    }
}

impl<'a> Group<'a> {
    /// With the pods that run already counted.
    fn new(Model { candidates, .. }: &Model<'a>, rule: TopologyRule<'a>) -> Self {
        // The model narrows a spread's domains by the pod's node affinity alone.
        let mut filters = rule.node_filters();
        filters.retain(|filter| matches!(filter, Filter::Requirement(_) | Filter::AnyTerm(_)));
        let nodes = candidates.passing_all(filters);
        let partition = candidates.partition(rule.key, candidates.all());
        let counts = partition.domains.iter().map(|set| (!set.is_disjoint(&nodes)).then_some(0));
        let mut group = Self { rule, counts: counts.collect(), partition };
        for (at, node) in candidates.running_nodes().filter(|(at, _)| nodes[*at]) {
            if let Some(count) = group.count_at(at) {
                let pods = node.pods.iter().filter(|pods| rule.counts(&pods.pod));
                *count = pods.fold(*count, |sum, pods| sum.saturating_add(pods.count));
            }
        }
        group
    }

    fn count_at(&mut self, candidate: usize) -> Option<&mut u32> {
        self.counts[self.partition.domain(candidate)?].as_mut()
    }

    /// The first of `domains` that admits one more pod, or under a spread the emptiest.
    fn best(&self, mut domains: Vec<usize>, is_counted: bool) -> Option<usize> {
        let Self { rule: TopologyRule { kind, .. }, counts, .. } = self;
        let admitted = kind.admitted(counts.iter().flatten().copied(), is_counted.into());
        domains.retain(|at| counts[*at].is_some_and(|count| admitted.contains(&count.into())));
        domains.into_iter().min_by_key(|at| counts[*at].filter(|_| kind.is_spread()))
    }
}
