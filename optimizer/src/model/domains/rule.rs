//! One rule over zones, capacity types or any other label but the host name, with its pods counted by domain.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::model::candidates::{CandidateSet, Candidates};
use crate::model::members::Member;
use crate::model::rooms::{Rooms, tolerates};
use crate::model::units::Unit;
use crate::{Pod, PodSelector, Spread, label};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Spread { skew: u32, min_domains: u32 },
    Apart,
    Together,
}

/// Candidates divided by their value of a label.
pub(super) struct Partition {
    pub domain_of: Rc<[Option<u32>]>,
    pub domains: Vec<CandidateSet>,
    /// Candidates in no domain.
    pub outside: CandidateSet,
}

impl Partition {
    fn new(candidates: &Candidates, key: &str, counted: &CandidateSet) -> Self {
        let values = || {
            candidates
                .labels(key)
                .enumerate()
                .map(|(candidate, value)| value.filter(|_| counted[candidate]))
        };
        let names = Vec::from_iter(values().flatten().collect::<BTreeSet<&str>>());
        let domain_of: Rc<[Option<u32>]> =
            values().map(|value| Some(names.binary_search(&value?).ok()? as u32)).collect();
        let (mut domains, mut outside) = (vec![candidates.none(); names.len()], candidates.none());
        for (candidate, domain) in domain_of.iter().enumerate() {
            domain.map_or(&mut outside, |domain| &mut domains[domain as usize]).insert(candidate);
        }
        Self { domain_of, domains, outside }
    }

    /// Each domain with its candidates, and then the candidates outside.
    pub fn pieces(&self) -> impl Iterator<Item = (Option<usize>, &CandidateSet)> {
        self.domains
            .iter()
            .enumerate()
            .map(|(domain, candidates)| (Some(domain), candidates))
            .chain([(None, &self.outside)])
    }
}

/// A unit's pods that a rule counts, and those that state it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Role {
    pub bearers: u32,
    pub carriers: u32,
    /// True when one of its pods that the rule counts can be scheduled before any that states it.
    pub brings_partner: bool,
}

pub(super) struct Rule<'a> {
    pub kind: Kind,
    key: &'a str,
    /// A pod is counted if it meets all.
    selectors: Vec<&'a PodSelector>,
    /// Whether the pods that state the rule are selected by it.
    pub selects_own: bool,
    carriers: BTreeSet<usize>,
    pub partition: Rc<Partition>,
    /// By domain, so far.
    pub placed: Vec<Role>,
    /// By domain: false for one that will have no node, and so is no domain to kube-scheduler.
    pub live: Vec<bool>,
}

impl<'a> Rule<'a> {
    /// The rules of new pods, and the anti-affinity of running ones.
    pub fn all(members: &[Member<'a>], candidates: &Candidates<'a>, rooms: &Rooms) -> Vec<Self> {
        type Identity<'a> = (Kind, &'a str, Vec<&'a PodSelector>, bool, CandidateSet);
        let mut stated: BTreeMap<Identity, (BTreeSet<usize>, Vec<usize>)> = BTreeMap::new();
        let identity = |kind,
                        key: &'a String,
                        selectors: Vec<&'a PodSelector>,
                        pod: &Pod,
                        counted: &dyn Fn() -> CandidateSet| {
            (key != label::HOSTNAME).then(|| {
                let selects_own = pod.meets(&selectors);
                (kind, key.as_str(), selectors, selects_own, counted())
            })
        };
        for (index, member) in members.iter().enumerate() {
            let together = member
                .affinity()
                .map(|term| (Kind::Together, term, member.partner_selectors(term)));
            let terms = together.chain(
                member.anti_affinity().map(|term| (Kind::Apart, term, vec![&term.selector])),
            );
            let terms = terms.map(|(kind, term, selectors)| {
                identity(kind, &term.topology_key, selectors, member.pod, &|| candidates.all())
            });
            let spreads = member.spread().map(|spread| {
                let kind = Kind::Spread {
                    skew: spread.max_skew,
                    min_domains: spread.min_domains.unwrap_or(1),
                };
                identity(kind, &spread.topology_key, vec![&spread.selector], member.pod, &|| {
                    counted_sites(spread, member.pod, candidates)
                })
            });
            terms
                .chain(spreads)
                .flatten()
                .for_each(|rule| _ = stated.entry(rule).or_default().0.insert(index));
        }
        for (candidate, node) in candidates.running_nodes() {
            for pod in node
                .pods
                .iter()
                .chain(&node.daemons)
                .filter(|workload| workload.count > 0)
                .map(|workload| &workload.pod)
            {
                let terms = pod.anti_affinity.iter().filter(|term| !term.preferred);
                let rules = terms.filter_map(|term| {
                    identity(Kind::Apart, &term.topology_key, vec![&term.selector], pod, &|| {
                        candidates.all()
                    })
                });
                rules.for_each(|rule| stated.entry(rule).or_default().1.push(candidate));
            }
        }

        let mut partitions: BTreeMap<(&str, CandidateSet), Rc<Partition>> = BTreeMap::new();
        let rules = stated.into_iter().map(
            |((kind, key, selectors, selects_own, counted), (carriers, running_carriers))| {
                let partition = partitions
                    .entry((key, counted))
                    .or_insert_with_key(|(key, counted)| {
                        Rc::new(Partition::new(candidates, key, counted))
                    })
                    .clone();
                let domains = partition.domains.len();
                let mut rule = Self {
                    kind,
                    key,
                    selectors,
                    selects_own,
                    carriers,
                    partition,
                    placed: vec![Role::default(); domains],
                    live: vec![true; domains],
                };
                running_carriers.into_iter().for_each(|candidate| {
                    rule.count(rule.domain_of(candidate), Role { carriers: 1, ..Role::default() })
                });
                rule.count_existing(candidates, rooms);
                rule
            },
        );
        rules.collect()
    }

    fn count_existing(&mut self, candidates: &Candidates, rooms: &Rooms) {
        for (candidate, node) in candidates.running_nodes() {
            let selected = node
                .pods
                .iter()
                .chain(&node.daemons)
                .filter(|workload| workload.pod.meets(&self.selectors));
            let bearers = selected.fold(0, |sum: u32, workload| sum.saturating_add(workload.count));
            self.count(self.domain_of(candidate), Role { bearers, ..Role::default() });
        }
        // A DaemonSet that the pod must avoid could come to any domain that it runs in.
        for daemon in rooms
            .daemons
            .iter()
            .filter(|daemon| self.kind == Kind::Apart && daemon.workload.pod.meets(&self.selectors))
        {
            for (placed, domain) in self.placed.iter_mut().zip(&self.partition.domains) {
                placed.bearers =
                    placed.bearers.saturating_add((!domain.is_disjoint(&daemon.candidates)).into());
            }
        }
    }

    fn domain_of(&self, candidate: usize) -> Option<usize> {
        self.partition.domain_of[candidate].map(|domain| domain as usize)
    }

    pub fn role(&self, unit: &Unit, members: &[Member]) -> Option<Role> {
        let pods = |wanted: &dyn Fn(usize) -> bool| {
            unit.parts.iter().filter(|(member, _)| wanted(*member)).map(|(_, pods)| pods).sum()
        };
        let bearers = pods(&|member| members[member].pod.meets(&self.selectors));
        let carriers = pods(&|member| self.carriers.contains(&member));
        // A bundle's pods are in the order in which they can be scheduled.
        let mut before =
            unit.parts.iter().take_while(|(member, _)| !self.carriers.contains(member));
        let brings_partner = before.any(|(member, _)| members[*member].pod.meets(&self.selectors));
        (bearers > 0 || carriers > 0).then_some(Role { bearers, carriers, brings_partner })
    }

    pub fn count(&mut self, domain: Option<usize>, role: Role) {
        if let Some(placed) = domain.map(|domain| &mut self.placed[domain]) {
            placed.bearers = placed.bearers.saturating_add(role.bearers);
            placed.carriers = placed.carriers.saturating_add(role.carriers);
        }
    }

    /// The count that skew is measured from.
    pub fn floor(&self) -> u32 {
        let live = || {
            self.placed
                .iter()
                .zip(&self.live)
                .filter(|(_, live)| **live)
                .map(|(placed, _)| placed.bearers)
        };
        match self.kind {
            Kind::Spread { min_domains, .. } if live().count() >= min_domains as usize => {
                live().min().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// Whether kube-scheduler would put the unit in `domain` now, without undoing the rule for a pod placed before.
    pub fn allows(&self, domain: Option<usize>, role: Role) -> bool {
        let Some(placed) = domain.map(|domain| self.placed[domain]) else {
            return role.carriers == 0 || self.kind == Kind::Apart;
        };
        let brings_rival = role.bearers > u32::from(self.selects_own);
        match self.kind {
            Kind::Spread { skew, .. } => {
                let binds = role.carriers > 0 || (role.bearers > 0 && placed.carriers > 0);
                !binds
                    || placed.bearers.saturating_add(role.bearers).saturating_sub(self.floor())
                        <= skew
            }
            Kind::Apart => {
                !(role.carriers > 0 && (placed.bearers > 0 || brings_rival)
                    || role.bearers > 0 && placed.carriers > 0)
            }
            Kind::Together => {
                let is_first = self.selects_own
                    && role.bearers > 0
                    && self.placed.iter().all(|placed| placed.bearers == 0);
                role.carriers == 0 || placed.bearers > 0 || role.brings_partner || is_first
            }
        }
    }

    pub fn describe(&self) -> String {
        let name = match self.kind {
            Kind::Spread { .. } => "topology spread",
            Kind::Apart => "pod anti-affinity",
            Kind::Together => "pod affinity",
        };
        format!("{name} over {}", self.key)
    }

    /// The new candidates whose DaemonSets meet this affinity.
    pub fn met_by_daemons(&self, candidates: &Candidates, rooms: &Rooms) -> CandidateSet {
        let mut met = candidates.none();
        let daemons = rooms.daemons.iter().filter(|daemon| {
            self.kind == Kind::Together && daemon.workload.pod.meets(&self.selectors)
        });
        daemons.for_each(|daemon| met.union_with(&daemon.candidates));
        met.difference_with(&self.partition.outside);
        met
    }
}

/// The candidates whose pods and domains count for a pod's spread.
fn counted_sites(spread: &Spread, pod: &Pod, candidates: &Candidates) -> CandidateSet {
    let mut counted = match spread.honor_taints {
        true => candidates.select(
            |candidate| tolerates(pod, candidates.template_of(candidate).taints()),
            |node| tolerates(pod, &node.taints),
        ),
        false => candidates.all(),
    };
    for selector in pod
        .node_selectors
        .iter()
        .filter(|selector| !spread.ignore_node_affinity && !selector.from_volume)
    {
        counted.intersect_with(&candidates.selected_by(selector));
    }
    // kube-scheduler passes over a node that lacks any of the pod's required keys.
    for other in pod
        .spread
        .iter()
        .filter(|other| !other.preferred && other.topology_key != spread.topology_key)
    {
        counted.intersect_with(&candidates.meeting(&crate::Requirement::new(
            &other.topology_key,
            crate::Operator::Exists,
            [""; 0],
        )));
    }
    counted
}
