//! What is free at each candidate: allocatable less DaemonSets on a new node, less every pod on a running one.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use itertools::Itertools;
use spotwright_core::fit::{FreeResources, Resource};
use spotwright_solver::{Capacity, HostRule, Size};

use super::candidates::{Candidate, CandidateSet, Candidates, Running};
use super::daemons::{Daemon, daemons};
use super::host_rules::HostRules;
use super::workloads::{PendingWorkload, new_pods};
use crate::{Bytes, Overhead, Pod, Request, Resources, Workload};

pub(crate) struct Capacities<'a> {
    /// Those that any pod requests, in order. The solver knows a resource by its index here.
    pub resources: Vec<Resource>,
    pub daemons: Vec<Daemon>,
    /// Each capacity with the number of consecutive candidates that have it.
    spans: Vec<(Rc<Capacity>, usize)>,
    /// By candidate, its span.
    span_of: Vec<u32>,
    request: &'a Request,
    /// By type, the least allocatable memory that its running nodes report.
    observed: HashMap<usize, Bytes>,
}

impl<'a> Capacities<'a> {
    pub fn new(
        request: &'a Request,
        workloads: &[PendingWorkload],
        candidates: &Candidates<'a>,
        rules: &HostRules,
        warnings: &mut Vec<String>,
    ) -> Self {
        let needs = new_pods(request, workloads).flat_map(|pod| Resource::requested(&pod.requests));
        let mut resources = BTreeSet::from([Resource::Cpu, Resource::Memory, Resource::Pods]);
        resources.extend(needs.map(|(resource, _)| resource));
        let mut observed = HashMap::new();
        for Running { node, type_index, .. } in &candidates.running {
            if let (Some(index), seen @ Bytes(1..)) = (*type_index, node.allocatable.memory) {
                observed.entry(index).and_modify(|least| *least = seen.min(*least)).or_insert(seen);
            }
        }
        let (resources, daemons) =
            (Vec::from_iter(resources), daemons(request, candidates, warnings));
        let mut all =
            Self { resources, daemons, spans: Vec::new(), span_of: Vec::new(), request, observed };

        let size = |pods: &Workload| all.size(&pods.pod.requests, rules.of_running(pods));
        let is_interruptible = |is_spot: bool| is_spot && rules.spreads_replicas();
        let sizes = all.daemons.iter().map(|daemon| size(&daemon.workload)).collect_vec();
        let is_alike = |&a: &usize, &b: &usize| {
            candidates.new[a].same_run(&candidates.new[b])
                && is_interruptible(candidates.new[a].is_spot())
                    == is_interruptible(candidates.new[b].is_spot())
                && all.daemons.iter().all(|daemon| daemon.candidates[a] == daemon.candidates[b])
        };
        let mut spans = Vec::new();
        for span in (0..candidates.new.len()).collect_vec().chunk_by(is_alike) {
            let mut capacity = all.empty(&all.allocatable(candidates, &candidates.new[span[0]]));
            for (_, size) in
                all.daemons.iter().zip(&sizes).filter(|(daemon, _)| daemon.candidates[span[0]])
            {
                // Karpenter launches no node that its DaemonSets do not fit.
                if size.needs.iter().any(|&(resource, amount)| capacity.free[resource] < amount) {
                    capacity.free.fill(0);
                }
                capacity.add(size, 1);
            }
            capacity.is_interruptible = is_interruptible(candidates.new[span[0]].is_spot());
            spans.push((Rc::new(capacity), span.len()));
        }
        for running in &candidates.running {
            let mut capacity =
                all.empty(&request.allocatable(running.node, candidates.running_type(running)));
            running.node.residents().for_each(|pods| capacity.add(&size(pods), pods.count));
            capacity.is_interruptible = is_interruptible(running.is_spot);
            spans.push((Rc::new(capacity), 1));
        }
        all.span_of =
            (0..).zip(&spans).flat_map(|(at, (_, len))| std::iter::repeat_n(at, *len)).collect();
        Self { spans, ..all }
    }

    /// Before DaemonSets.
    pub fn allocatable(&self, candidates: &Candidates<'a>, candidate: &Candidate<'a>) -> Resources {
        let (instance_type, policy) = (candidate.instance_type, &self.request.policy);
        let mut has = instance_type.allocatable(self.request.class_of(candidate.pool));
        // Karpenter gives an overlay's resources to a whole type, in every zone and capacity type.
        has.overlay(policy.overlays.iter().filter(|overlay| {
            let mut rules = overlay
                .requirements
                .iter()
                .filter(|rule| !candidates.varies_by_offering(&rule.key));
            rules.all(|rule| rule.allows(candidates.label(candidate, &rule.key)))
        }));
        if policy.overhead != Overhead::Karpenter {
            (has.cpu, has.memory, has.pods) = (instance_type.cpu, instance_type.memory, None);
        } else if let Some(seen) = self.observed.get(&candidate.type_index) {
            has.memory = has.memory.min(*seen);
        }
        has
    }

    fn empty(&self, allocatable: &Resources) -> Capacity {
        let free = FreeResources::new(allocatable);
        let free = self.resources.iter().map(|resource| free.get(resource)).collect();
        Capacity { free, ..Capacity::default() }
    }

    pub fn size(&self, requests: &Resources, rules: Vec<HostRule>) -> Size {
        let numbered =
            |(resource, amount)| Some((self.resources.binary_search(&resource).ok()?, amount));
        Size { needs: Resource::requested(requests).filter_map(numbered).collect(), rules }
    }

    pub fn at(&self, candidate: usize) -> &Rc<Capacity> {
        &self.spans[self.span_of[candidate] as usize].0
    }

    /// The candidates that `size` fits.
    pub fn holding(&self, size: &Size) -> CandidateSet {
        let (mut set, mut start) = (CandidateSet::with_capacity(self.span_of.len()), 0);
        for (capacity, len) in &self.spans {
            set.set_range(start..start + len, capacity.holds(size));
            start += len;
        }
        set
    }

    /// Each amount of `resource` that some candidate has free, in order, with the candidates that have that much.
    pub fn by_room(&self, resource: usize) -> Vec<(u64, Rc<CandidateSet>)> {
        let free = |at: &usize| self.at(*at).free[resource];
        let order = (0..self.span_of.len()).sorted_by_key(free).collect_vec();
        let (mut set, mut steps) = (CandidateSet::with_capacity(order.len()), Vec::new());
        for alike in order.chunk_by(|a, b| free(a) == free(b)).rev() {
            set.extend(alike.iter().copied());
            steps.push((free(&alike[0]), Rc::new(set.clone())));
        }
        steps.reverse();
        steps
    }

    /// By host rule, the candidates whose pods or DaemonSets have a part in it.
    pub fn by_rule(&self) -> HashMap<u32, Vec<usize>> {
        let ids = |at: usize| self.at(at).rules.iter().map(move |rule| (rule.id, at));
        (0..self.span_of.len()).flat_map(ids).into_group_map()
    }

    /// The new candidates that run a DaemonSet whose pod `selected` accepts.
    pub fn running_daemon(&self, selected: impl Fn(&Pod) -> bool) -> CandidateSet {
        let mut set = CandidateSet::with_capacity(self.span_of.len());
        let daemons = self.daemons.iter().filter(|daemon| selected(&daemon.workload.pod));
        daemons.for_each(|daemon| set.union_with(&daemon.candidates));
        set
    }
}
