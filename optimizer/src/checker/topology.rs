//! Required pod affinity, anti-affinity and topology spread, judged on the final state.
//!
//! Under the host name every node is a domain. The nodes of a group are alike, so one of them
//! stands for all, and its tally is per node.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use itertools::Itertools;
use spotwright_core::SelectorIndex;

use super::cluster::Node;
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{NodeSelector, Pod, PodAffinity, PodSelector, Spread, Toleration, Workload, label};

/// Pods on each node of a group: its position in the cluster, and their number.
type PodsAt = (usize, u64);

struct Topology<'a> {
    nodes: &'a [Node<'a>],
    workloads: &'a [Workload],
    /// Where each workload's new pods go.
    added: Vec<Vec<PodsAt>>,
    /// By selector, where the new pods that it matches go, and where the others are.
    matching: HashMap<&'a PodSelector, [Vec<PodsAt>; 2]>,
}

/// What decides the nodes that a spread counts: node selectors, tolerations and the keys of the pod's spreads.
type Scope<'a> = (Vec<&'a NodeSelector>, Option<&'a [Toleration]>, Vec<&'a String>);

/// Pods by domain, for the domains that have any.
struct Tally(HashMap<usize, u64>);

impl Index<usize> for Tally {
    type Output = u64;

    fn index(&self, domain: usize) -> &u64 {
        self.0.get(&domain).unwrap_or(&0)
    }
}

/// The nodes that a spread counts.
struct Counted {
    nodes: Vec<bool>,
    /// How many real domains they are in, and how many entries stand for them.
    real: u64,
    entries: usize,
}

/// The values of one topology key.
struct Domains {
    /// Each node's domain, unless it lacks the label.
    of_node: Vec<Option<usize>>,
    len: usize,
    per_node: bool,
}

/// The pods that state one term.
#[derive(Default)]
struct Owners {
    workloads: Vec<usize>,
    resident_on: Vec<usize>,
}

fn required(terms: &[PodAffinity]) -> impl Iterator<Item = &PodAffinity> {
    terms.iter().filter(|term| !term.preferred)
}

fn required_spread(pod: &Pod) -> impl Iterator<Item = &Spread> {
    pod.spread.iter().filter(|spread| !spread.preferred)
}

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let workloads = &cluster.request.workloads;
    let mut affinity: BTreeMap<&PodAffinity, Vec<usize>> = BTreeMap::new();
    let mut anti_affinity: BTreeMap<&PodAffinity, Owners> = BTreeMap::new();
    let mut spreads = Vec::new();
    for (i, Workload { pod, .. }) in workloads.iter().enumerate() {
        required(&pod.affinity).for_each(|t| affinity.entry(t).or_default().push(i));
        required(&pod.anti_affinity)
            .for_each(|t| anti_affinity.entry(t).or_default().workloads.push(i));
        spreads.extend(required_spread(pod).map(|spread| (i, spread)));
    }
    for (at, node) in cluster.nodes.iter().enumerate() {
        for term in node.residents().flat_map(|(pod, _)| required(&pod.anti_affinity)) {
            anti_affinity.entry(term).or_default().resident_on.push(at);
        }
    }
    let terms = affinity.keys().chain(anti_affinity.keys()).map(|term| &term.selector);
    let selectors =
        terms.chain(spreads.iter().map(|(_, spread)| &spread.selector)).unique().collect_vec();
    if selectors.is_empty() {
        return;
    }

    let index = SelectorIndex::new(selectors.iter().copied());
    let (mut added, mut places) =
        (vec![Vec::new(); workloads.len()], vec![[vec![], vec![]]; selectors.len()]);
    for (at, node) in cluster.nodes.iter().enumerate() {
        node.added.iter().for_each(|pods| added[pods.index].push((at, pods.count)));
        for (pod, count) in node.residents() {
            index.selecting(pod).into_iter().for_each(|by| places[by][1].push((at, count)));
        }
    }
    for (workload, own) in workloads.iter().zip(&added) {
        index.selecting(&workload.pod).into_iter().for_each(|by| places[by][0].extend(own));
    }
    let matching = selectors.into_iter().zip(places).collect();
    let topology = Topology { nodes: &cluster.nodes, workloads, added, matching };
    let mut domains = HashMap::new();
    let keys = affinity.keys().chain(anti_affinity.keys()).map(|term| &term.topology_key);
    for key in keys.chain(spreads.iter().map(|(_, spread)| &spread.topology_key)) {
        domains.entry(key).or_insert_with(|| Domains::new(&cluster.nodes, key));
    }

    for (term, mut owners) in affinity {
        owners.dedup();
        topology.check_affinity(term, &owners, &domains[&term.topology_key], found);
    }
    for (term, owners) in anti_affinity {
        topology.check_anti_affinity(term, &owners, &domains[&term.topology_key], found);
    }
    let mut scopes = HashMap::new();
    for (workload, spread) in spreads {
        let (pod, own) = (&workloads[workload].pod, &domains[&spread.topology_key]);
        let selectors =
            pod.node_selectors.iter().filter(|s| !s.from_volume && !spread.ignore_node_affinity);
        let keys = required_spread(pod).map(|spread| &spread.topology_key).collect();
        let scope: Scope =
            (selectors.collect(), spread.honor_taints.then_some(&pod.tolerations), keys);
        let counted = scopes.entry((scope, &spread.topology_key)).or_insert_with_key(
            |((selectors, _, keys), _)| {
                topology.counted(own, |at, node| {
                    keys.iter().all(|key| domains[key].of_node[at].is_some())
                        && selectors.iter().all(|selector| node.is_selected_by(selector))
                        && !(spread.honor_taints && node.untolerated_by(pod).is_some())
                })
            },
        );
        topology.check_spread(workload, spread, own, counted, found);
    }
}

impl Domains {
    fn new(nodes: &[Node], key: &str) -> Self {
        if key == label::HOSTNAME {
            let of_node = (0..nodes.len()).map(Some).collect();
            return Self { of_node, len: nodes.len(), per_node: true };
        }
        let mut numbers = HashMap::new();
        let mut number = |value| {
            let next = numbers.len();
            *numbers.entry(value).or_insert(next)
        };
        let of_node = nodes.iter().map(|node| node.label(key).map(&mut number)).collect();
        Self { of_node, len: numbers.len(), per_node: false }
    }
}

impl Topology<'_> {
    fn added_matching(&self, selector: &PodSelector) -> impl Iterator<Item = &PodsAt> {
        self.matching[selector][0].iter()
    }

    fn all_matching(&self, selector: &PodSelector) -> impl Iterator<Item = &PodsAt> {
        self.matching[selector].iter().flatten()
    }

    fn tally<'s>(&self, domains: &Domains, places: impl Iterator<Item = &'s PodsAt>) -> Tally {
        let mut pods = HashMap::<_, u64>::new();
        for &(at, count) in places {
            let Some(d) = domains.of_node[at] else { continue };
            let nodes = if domains.per_node { 1 } else { self.nodes[at].count };
            let sum = pods.entry(d).or_default();
            *sum = sum.saturating_add(count * nodes);
        }
        Tally(pods)
    }

    fn counted(&self, domains: &Domains, is_counted: impl Fn(usize, &Node) -> bool) -> Counted {
        let nodes =
            Vec::from_iter(self.nodes.iter().enumerate().map(|(at, node)| is_counted(at, node)));
        let mut exists = vec![false; domains.len];
        for (domain, _) in domains.of_node.iter().zip(&nodes).filter(|(_, counted)| **counted) {
            domain.iter().for_each(|d| exists[*d] = true);
        }
        let existing = exists.iter().positions(|exists| *exists).collect_vec();
        let real = existing.iter().map(|d| self.copies(domains, *d)).sum();
        Counted { nodes, real, entries: existing.len() }
    }

    /// How many real domains domain `d` stands for.
    fn copies(&self, domains: &Domains, d: usize) -> u64 {
        if domains.per_node { self.nodes[d].count } else { 1 }
    }

    /// Pods that match their own term cannot vouch for each other: the scheduler lets only the
    /// first one start a domain, and only while no matching pod runs anywhere.
    fn check_affinity(
        &self,
        term: &PodAffinity,
        owners: &[usize],
        domains: &Domains,
        found: &mut Findings,
    ) {
        let matches_itself = |w: &usize| self.workloads[*w].pod.is_selected_by(&term.selector);
        let all = self.tally(domains, self.all_matching(&term.selector));
        let members = owners.iter().filter(|w| matches_itself(w));
        let own = self.tally(domains, members.flat_map(|w| &self.added[*w]));
        let occupied: u64 = all.0.keys().map(|d| self.copies(domains, *d)).sum();
        for w in owners {
            let is_member = matches_itself(w);
            let has_company =
                |d: usize| all[d] > own[d] || (all[d] > 0 && (!is_member || occupied == 1));
            if let Some((at, _)) =
                self.added[*w].iter().find(|(at, _)| !domains.of_node[*at].is_some_and(has_company))
            {
                let (key, node) = (&term.topology_key, &self.nodes[*at]);
                let problem = format!("has no pod to join in the {key} of {node}");
                found.add(Kind::Affinity, &self.workloads[*w].id, problem);
            }
        }
    }

    fn check_anti_affinity(
        &self,
        term: &PodAffinity,
        owners: &Owners,
        domains: &Domains,
        found: &mut Findings,
    ) {
        let key = &term.topology_key;
        if !owners.workloads.is_empty() {
            let all = self.tally(domains, self.all_matching(&term.selector));
            for &w in &owners.workloads {
                let itself = u64::from(self.workloads[w].pod.is_selected_by(&term.selector));
                let crowded = |at: usize| domains.of_node[at].is_some_and(|d| all[d] > itself);
                if let Some((at, _)) = self.added[w].iter().find(|(at, _)| crowded(*at)) {
                    let node = &self.nodes[*at];
                    let problem = format!("shares the {key} of {node} with a pod that it avoids");
                    found.add(Kind::AntiAffinity, &self.workloads[w].id, problem);
                }
            }
        }
        let mut arrivals = self.added_matching(&term.selector).peekable();
        if !owners.resident_on.is_empty() && arrivals.peek().is_some() {
            let arrivals = self.tally(domains, arrivals);
            let invaded = |at: &&usize| domains.of_node[**at].is_some_and(|d| arrivals[d] > 0);
            if let Some(at) = owners.resident_on.iter().find(invaded) {
                let problem = format!("runs a pod that avoids a new pod in the same {key}");
                found.add(Kind::AntiAffinity, &self.nodes[*at], problem);
            }
        }
    }

    fn check_spread(
        &self,
        w: usize,
        spread: &Spread,
        domains: &Domains,
        counted: &Counted,
        found: &mut Findings,
    ) {
        let (id, key) = (&self.workloads[w].id, &spread.topology_key);
        let pods = self.tally(
            domains,
            self.all_matching(&spread.selector).filter(|(at, _)| counted.nodes[*at]),
        );
        let has_floor = counted.real >= spread.min_domains.unwrap_or(1).into()
            && pods.0.len() == counted.entries;
        let least = pods.0.values().copied().min().filter(|_| has_floor).unwrap_or(0);

        for &(at, _) in &self.added[w] {
            let (node, most) = (&self.nodes[at], u64::from(spread.max_skew));
            let problem = match domains.of_node[at].map(|d| pods[d].saturating_sub(least)) {
                None => format!("spreads over {key}, which {node} lacks"),
                Some(skew) if skew > most => {
                    format!("has a skew of {skew} in the {key} of {node}; at most {most}")
                }
                Some(_) => continue,
            };
            return found.add(Kind::Spread, id, problem);
        }
    }
}
