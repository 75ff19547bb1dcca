//! Karpenter's topology groups: for each rule between pods, how many of them each domain holds.
//!
//! Spread and anti-affinity over hosts need no group, since a node's capacity keeps those.

use std::rc::Rc;

use itertools::Itertools;
use spotwright_core::fit::{Filter, TopologyKind, TopologyRule};

use crate::model::{Model, Partition};

/// One rule of one workload, or another pod's anti-affinity against it.
struct Group {
    kind: TopologyKind,
    preferred: bool,
    partition: Rc<Partition>,
    /// By workload, whether its pods count.
    counted: Vec<bool>,
    /// By domain. `None` for one that the rule leaves out.
    counts: Vec<Option<u32>>,
}

pub(super) struct Topology {
    groups: Vec<Group>,
    /// By workload, the groups that bind its pods, and those that count them.
    binding: Vec<Vec<usize>>,
    counting: Vec<Vec<usize>>,
}

impl Topology {
    pub fn new(model @ Model { workloads, candidates, .. }: &Model) -> Self {
        let lists = vec![Vec::new(); workloads.len()];
        let mut topology = Self { groups: Vec::new(), binding: lists.clone(), counting: lists };
        for (index, workload) in workloads.iter().enumerate() {
            workload
                .rules()
                .filter(|rule| !rule.is_over_hosts())
                .for_each(|rule| topology.add(model, rule, &[index]));
        }
        let running =
            candidates.running_nodes().flat_map(|(_, node)| &node.pods).map(|own| &own.pod);
        let repelling =
            workloads.iter().map(|own| own.pod).chain(running).flat_map(TopologyRule::of_running);
        for rule in TopologyRule::inverses(repelling.filter(|rule| !rule.is_over_hosts())) {
            let bound = workloads
                .iter()
                .positions(|own| own.pod.is_selected_by(rule.selector))
                .collect_vec();
            if !bound.is_empty() {
                topology.add(model, rule, &bound);
            }
        }
        topology
    }

    /// Adds a group that binds the workloads `bound`.
    fn add<'a>(
        &mut self,
        Model { workloads, candidates, .. }: &Model<'a>,
        rule: TopologyRule<'a>,
        bound: &[usize],
    ) {
        let partition = candidates.partition(rule.key, candidates.all());
        // The model narrows a spread's domains by the pod's node affinity alone.
        let is_affinity = |own: &Filter| matches!(own, Filter::Requirement(_) | Filter::AnyTerm(_));
        let nodes = candidates.passing_all(rule.node_filters().into_iter().filter(is_affinity));
        let mut counts = partition
            .domains
            .iter()
            .map(|own| (!own.is_disjoint(&nodes)).then_some(0u32))
            .collect_vec();
        for (candidate, node) in
            candidates.running_nodes().filter(|(candidate, _)| nodes[*candidate])
        {
            if let Some(Some(count)) = partition.domain(candidate).map(|domain| &mut counts[domain])
            {
                let pods = node.pods.iter().filter(|own| rule.counts(&own.pod));
                *count = pods.fold(*count, |sum, own| sum.saturating_add(own.count));
            }
        }
        let (index, counted) =
            (self.groups.len(), workloads.iter().map(|own| rule.counts(own.pod)).collect_vec());
        bound.iter().for_each(|workload| self.binding[*workload].push(index));
        counted.iter().positions(|counted| *counted).for_each(|at| self.counting[at].push(index));
        self.groups.push(Group {
            kind: rule.kind,
            preferred: rule.preferred,
            partition,
            counted,
            counts,
        });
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
        let binding = self.binding[workload].iter().map(|at| (&self.groups[*at], true));
        let counting = self.counting[workload].iter().map(|at| (&self.groups[*at], false));
        for (group, binds) in binding.filter(|(own, _)| !(relaxed && own.preferred)).chain(counting)
        {
            let mut domains = Vec::new();
            for domain in
                candidates.iter().filter_map(|candidate| group.partition.domain(*candidate))
            {
                domains.extend((!domains.contains(&domain)).then_some(domain));
            }
            rng.shuffle(&mut domains);
            let best =
                if binds { group.best(workload, &domains) } else { domains.first().copied() };
            let allows_none = !binds || group.kind.admits_unlabelled();
            candidates.retain(|own| {
                group.partition.domain(*own) == best && (best.is_some() || allows_none)
            });
        }
    }

    /// Counts one more pod of `workload` at `candidate`, or one fewer.
    pub fn record(&mut self, workload: usize, candidate: usize, change: i32) {
        for group in &self.counting[workload] {
            let Group { partition, counts, .. } = &mut self.groups[*group];
            if let Some(Some(count)) = partition.domain(candidate).map(|domain| &mut counts[domain])
            {
                *count = count.saturating_add_signed(change);
            }
        }
    }

    pub fn has_preferences(&self, workload: usize) -> bool {
        self.binding[workload].iter().any(|group| self.groups[*group].preferred)
    }
}

impl Group {
    /// The first of `domains` that admits the workload's next pod, or under a spread the emptiest.
    fn best(&self, workload: usize, domains: &[usize]) -> Option<usize> {
        let admitted = self
            .kind
            .admitted(self.counts.iter().flatten().copied(), self.counted[workload].into());
        let admits = |domain: &usize| {
            self.counts[*domain].is_some_and(|count| admitted.contains(&count.into()))
        };
        domains
            .iter()
            .copied()
            .filter(admits)
            .min_by_key(|at| self.counts[*at].filter(|_| self.kind.is_spread()))
    }
}
