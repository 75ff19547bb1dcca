//! A topology group, as Karpenter calls it: one rule over any label but the host name, with its pods counted by domain.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use spotwright_core::SelectorIndex;
use spotwright_core::fit::{TopologyKind, TopologyRule};

use crate::model::classes::Unit;
use crate::model::{CandidateSet, Model, Partition};

/// The pods of a unit or a domain that a rule counts, and those that state it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Role {
    pub selected: u32,
    pub owners: u32,
    /// True when one of a unit's pods that the rule counts can be scheduled before any that states it.
    pub brings_partner: bool,
}

pub(super) struct Group<'a> {
    pub rule: TopologyRule<'a>,
    /// Whether the pods that state the rule are selected by it.
    pub selects_own: bool,
    /// The workloads that state it.
    pub owners: BTreeSet<usize>,
    pub partition: Rc<Partition>,
    /// By domain, so far.
    pub placed: Vec<Role>,
    /// By domain: false for one that will have no node, and so is no domain to kube-scheduler.
    pub live: Vec<bool>,
}

impl<'a> Group<'a> {
    /// For the rules of new pods and the anti-affinity of running ones. Equal rules share a group.
    pub fn all(model: &Model<'a>) -> Vec<Self> {
        let candidates = &model.candidates;
        let pending = model.workloads.iter().enumerate().flat_map(|(at, workload)| {
            workload.rules().map(move |rule| (rule, Owner::Workload(at)))
        });
        let running = candidates.running_nodes().flat_map(|(at, node)| {
            let pods = node.residents().filter(|pods| pods.count > 0).map(|pods| &pods.pod);
            pods.flat_map(TopologyRule::of_running).map(move |rule| (rule, Owner::Node(at)))
        });
        let mut groups = BTreeMap::new();
        for (rule, owner) in pending.chain(running).filter(|(rule, _)| !rule.is_over_hosts()) {
            let counted = candidates.passing_all(rule.node_filters());
            let selectors = rule.selectors().sorted().dedup().collect_vec();
            let group = groups
                .entry((rule.kind, rule.key, selectors, rule.counts(rule.owner), counted))
                .or_insert_with_key(|(.., counted)| Self::new(model, rule, counted));
            match owner {
                Owner::Workload(at) => _ = group.owners.insert(at),
                Owner::Node(at) => {
                    group.record(group.partition.domain(at), Role { owners: 1, ..Role::default() })
                }
            }
        }
        let mut groups = groups.into_values().collect_vec();
        let index = Self::index(&groups);
        for (candidate, node) in candidates.running_nodes() {
            for pods in node.residents() {
                for at in index.selecting(&pods.pod) {
                    let group = &mut groups[at];
                    let selected = if group.rule.counts(&pods.pod) { pods.count } else { 0 };
                    group.record(
                        group.partition.domain(candidate),
                        Role { selected, ..Role::default() },
                    );
                }
            }
        }
        groups
    }

    /// A pod that a group counts is among those that its selector matches.
    pub fn index(groups: &[Self]) -> SelectorIndex<'a> {
        SelectorIndex::new(groups.iter().map(|group| group.rule.selector))
    }

    fn new(model: &Model<'a>, rule: TopologyRule<'a>, counted: &CandidateSet) -> Self {
        let (selects_own, owners) = (rule.counts(rule.owner), BTreeSet::new());
        let partition = model.candidates.partition(rule.key, counted.clone());
        let (placed, live) = partition.domains.iter().map(|_| (Role::default(), true)).unzip();
        let mut group = Self { rule, selects_own, owners, partition, placed, live };
        // A DaemonSet that the pod must avoid could come to any domain that it runs in.
        let avoided = group.daemons_for(TopologyKind::AntiAffinity, model);
        for (placed, domain) in group.placed.iter_mut().zip(&group.partition.domains) {
            placed.selected = placed.selected.max((!domain.is_disjoint(&avoided)).into());
        }
        group
    }

    /// If the rule is of this kind, the new candidates in its domains that run a DaemonSet which it counts.
    pub fn daemons_for(&self, kind: TopologyKind, model: &Model) -> CandidateSet {
        let mut set =
            model.capacities.running_daemon(|pod| self.rule.kind == kind && self.rule.counts(pod));
        set.difference_with(&self.partition.outside);
        set
    }

    pub fn role(&self, unit: &Unit, model: &Model) -> Option<Role> {
        let mut role = Role::default();
        for &(workload, pods) in &unit.pods {
            role.owners += if self.owners.contains(&workload) { pods } else { 0 };
            if self.rule.counts(model.workloads[workload].pod) {
                role.selected += pods;
                role.brings_partner |= role.owners == 0;
            }
        }
        (role.selected > 0 || role.owners > 0).then_some(role)
    }

    pub fn record(&mut self, domain: Option<usize>, role: Role) {
        if let Some(placed) = domain.map(|domain| &mut self.placed[domain]) {
            placed.selected = placed.selected.saturating_add(role.selected);
            placed.owners = placed.owners.saturating_add(role.owners);
        }
    }

    /// Whether kube-scheduler would put the unit in `domain` now, without undoing the rule for a pod placed before.
    pub fn allows(&self, domain: Option<usize>, role: Role) -> bool {
        let Some(placed) = domain.map(|domain| self.placed[domain]) else {
            return role.owners == 0 || self.rule.kind.admits_unlabelled();
        };
        let admits = |arriving: u32| {
            let live = self.placed.iter().zip(&self.live).filter(|(_, live)| **live);
            let admitted =
                self.rule.kind.admitted(live.map(|(domain, _)| domain.selected), arriving);
            admitted.contains(&placed.selected.into())
        };
        let joins_owner = role.selected > 0 && placed.owners > 0;
        match self.rule.kind {
            TopologyKind::Spread { .. } => {
                (role.owners == 0 && !joins_owner) || admits(role.selected)
            }
            TopologyKind::AntiAffinity => {
                let brings_rival = role.selected > u32::from(self.selects_own);
                !joins_owner && (role.owners == 0 || (admits(0) && !brings_rival))
            }
            TopologyKind::Affinity => {
                role.owners == 0
                    || role.brings_partner
                    || admits(role.selected.min(self.selects_own.into()))
            }
        }
    }

    pub fn is_affinity(&self) -> bool {
        self.rule.kind == TopologyKind::Affinity
    }

    pub fn describe(&self) -> String {
        format!("{} over {}", self.rule.kind, self.rule.key)
    }
}

#[derive(Clone, Copy)]
enum Owner {
    Workload(usize),
    /// A pod on this running candidate.
    Node(usize),
}
