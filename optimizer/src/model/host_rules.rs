//! Turns host ports, anti-affinity and spread over hosts, and keeping replicas apart into limits on the pods of one node.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use spotwright_core::SelectorIndex;
use spotwright_core::fit::{TopologyKind, TopologyRule};
use spotwright_solver::HostRule;

use super::candidates::Candidates;
use super::workloads::{PendingWorkload, Relaxations};
use crate::{HostPort, Pod, PodSelector, Request, RunningNode, Workload};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Selection<'a> {
    Port(&'a HostPort),
    Pods(&'a PodSelector),
}

/// A node may hold at most this many of the selected pods.
type Limit<'a> = (Selection<'a>, u32);

pub(crate) struct HostRules<'a> {
    /// In order, so that a limit's index is its id. Those on ports come first.
    limits: Vec<Limit<'a>>,
    ports: usize,
    selectors: SelectorIndex<'a>,
    /// By the id that a workload's replicas share, the rule that keeps them from all being on one spot node.
    replicas: HashMap<&'a str, HostRule>,
}

impl<'a> HostRules<'a> {
    pub fn new(
        request: &'a Request,
        workloads: &[PendingWorkload<'a>],
        candidates: &Candidates,
        relaxations: &Relaxations,
    ) -> Self {
        let others = request.running_nodes.iter().flat_map(RunningNode::residents);
        let others = others.chain(&request.daemon_sets).map(|workload| &workload.pod);
        let theirs =
            Self::of_limits(others.flat_map(|pod| limits(pod, TopologyRule::of_running(pod))));
        let binding = workloads.iter().flat_map(|workload| theirs.selecting(workload.pod));
        let own = workloads.iter().flat_map(|workload| limits(workload.pod, workload.rules()));
        let mut rules = Self::of_limits(binding.map(|at| theirs.limits[at]).chain(own));
        if relaxations.spread_replicas {
            let apart = replicas_to_spread(request, workloads, candidates, relaxations);
            let rule = |(id, (owner, replicas)): (usize, (_, u32))| {
                let (id, limit) = (id as u32, replicas - 1);
                (owner, HostRule { id, limit, selected: 1, owners: 1, if_interruptible: true })
            };
            rules.replicas = (rules.limits.len()..).zip(apart).map(rule).collect();
        }
        rules
    }

    fn of_limits(limits: impl Iterator<Item = Limit<'a>>) -> Self {
        let limits = Vec::from_iter(BTreeSet::from_iter(limits));
        let selector = |limit: &Limit<'a>| match limit.0 {
            Selection::Port(_) => None,
            Selection::Pods(selector) => Some(selector),
        };
        let ports = limits.partition_point(|limit| selector(limit).is_none());
        let selectors = SelectorIndex::new(limits.iter().filter_map(selector));
        Self { limits, ports, selectors, replicas: HashMap::new() }
    }

    /// Whether any rule binds only on spot nodes.
    pub fn spreads_replicas(&self) -> bool {
        !self.replicas.is_empty()
    }

    pub fn of_pending(&self, workload: &PendingWorkload) -> Vec<HostRule> {
        let mut rules =
            self.of(workload.pod, &limits(workload.pod, workload.rules()).collect_vec());
        rules.extend(self.replicas.get(workload.owner));
        rules
    }

    /// For a pod that runs already, or a DaemonSet's.
    pub fn of_running(&self, workload @ Workload { pod, .. }: &Workload) -> Vec<HostRule> {
        let mut rules = self.of(pod, &limits(pod, TopologyRule::of_running(pod)).collect_vec());
        rules.extend(self.replicas.get(workload.owner()));
        rules
    }

    fn selecting(&self, pod: &Pod) -> Vec<usize> {
        let takes =
            |limit: &Limit| matches!(limit.0, Selection::Port(port) if pod.takes_port(port));
        let ports = self.limits[..if pod.host_ports.is_empty() { 0 } else { self.ports }].iter();
        let by_label = self.selectors.selecting(pod).into_iter().map(|at| self.ports + at);
        ports.positions(takes).chain(by_label).collect()
    }

    fn of(&self, pod: &Pod, owned: &[Limit]) -> Vec<HostRule> {
        let owned = owned.iter().filter_map(|limit| self.limits.binary_search(limit).ok());
        let (selected, owned) = (self.selecting(pod), owned.collect_vec());
        let rule = |at: &usize| HostRule {
            id: *at as u32,
            limit: self.limits[*at].1,
            selected: selected.contains(at).into(),
            owners: owned.contains(at).into(),
            if_interruptible: false,
        };
        selected.iter().chain(&owned).sorted().dedup().map(rule).collect()
    }
}

/// The workloads that could otherwise end up whole on one spot node, each with its replicas, running ones included.
fn replicas_to_spread<'a>(
    request: &Request,
    workloads: &[PendingWorkload<'a>],
    candidates: &Candidates,
    relaxations: &Relaxations,
) -> impl Iterator<Item = (&'a str, u32)> {
    #[derive(Default)]
    struct Replicas {
        pods: u32,
        cpu: u64,
        /// The running nodes that hold some.
        hosts: BTreeSet<usize>,
        is_apart: bool,
    }
    let mut all = BTreeMap::<_, Replicas>::new();
    for workload in
        workloads.iter().filter(|workload| !relaxations.together.contains(workload.owner))
    {
        let (replicas, pod) = (all.entry(workload.owner).or_default(), workload.pod);
        replicas.pods = replicas.pods.saturating_add(workload.requested);
        replicas.cpu = replicas
            .cpu
            .saturating_add(pod.requests.cpu.0.saturating_mul(workload.requested.into()));
        let mut own = limits(pod, workload.rules());
        replicas.is_apart |= own.any(|(selection, limit)| {
            limit < workload.requested
                && !matches!(selection, Selection::Pods(selector) if !pod.is_selected_by(selector))
        });
    }
    for (at, node) in request.running_nodes.iter().enumerate() {
        for pods in node.pods.iter().filter(|pods| pods.count > 0) {
            if let Some(replicas) = all.get_mut(pods.owner()) {
                replicas.pods = replicas.pods.saturating_add(pods.count);
                replicas.hosts.insert(at);
            }
        }
    }
    let new = candidates.new.iter().filter(|new| new.is_spot()).map(|new| new.instance_type.cpu);
    let running = candidates.running.iter().filter(|running| running.is_spot);
    let largest = new.chain(running.map(|running| running.node.allocatable.cpu)).max();
    let could_gather = move |replicas: &Replicas| {
        replicas.pods > 1
            && replicas.hosts.len() < 2
            && !replicas.is_apart
            && largest.is_some_and(|cpu| replicas.cpu <= cpu.0)
    };
    all.into_iter()
        .filter(move |(_, replicas)| could_gather(replicas))
        .map(|(owner, replicas)| (owner, replicas.pods))
}

/// A new node can always be added, so the emptiest host counts as empty and a skew is a limit for each node.
fn limits<'a>(
    pod: &'a Pod,
    rules: impl Iterator<Item = TopologyRule<'a>>,
) -> impl Iterator<Item = Limit<'a>> {
    let among_pods = rules.filter(|rule| rule.is_over_hosts()).filter_map(|rule| match rule.kind {
        TopologyKind::Spread { max_skew, .. } => Some((Selection::Pods(rule.selector), max_skew)),
        TopologyKind::AntiAffinity => {
            Some((Selection::Pods(rule.selector), rule.counts(pod).into()))
        }
        TopologyKind::Affinity => None,
    });
    pod.host_ports.iter().map(|port| (Selection::Port(port), 1)).chain(among_pods)
}
