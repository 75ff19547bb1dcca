//! Required pod affinity, anti-affinity and topology spread, judged on the final state.
//!
//! Under the host name every node is a domain. The nodes of a group are alike, so one of them
//! stands for all, and its tally is per node.

use std::collections::{BTreeMap, HashMap};

use super::cluster::Node;
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{Labels, Pod, PodAffinity, PodSelector, Spread, Workload, label};

/// Pods on each node of a group: its position in the cluster, and their number.
type PodsAt = (usize, u64);

struct Topology<'a> {
    nodes: &'a [Node<'a>],
    workloads: &'a [Workload],
    /// Where each workload's new pods go.
    added: Vec<Vec<PodsAt>>,
    /// Where other pods are, by namespace and labels. Left empty if no new pod asks.
    residents: HashMap<(&'a str, &'a Labels), Vec<PodsAt>>,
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
    let new_pods_ask = !(affinity.is_empty() && anti_affinity.is_empty() && spreads.is_empty());

    let mut residents: HashMap<_, Vec<PodsAt>> = HashMap::new();
    for (at, node) in cluster.nodes.iter().enumerate() {
        for (pod, count) in node.residents() {
            for term in required(&pod.anti_affinity) {
                anti_affinity.entry(term).or_default().resident_on.push(at);
            }
            if new_pods_ask {
                residents
                    .entry((pod.namespace.as_str(), &pod.labels))
                    .or_default()
                    .push((at, count));
            }
        }
    }
    if !new_pods_ask && anti_affinity.is_empty() {
        return;
    }

    let mut added = vec![Vec::new(); workloads.len()];
    for (at, node) in cluster.nodes.iter().enumerate() {
        node.added.iter().for_each(|pods| added[pods.index].push((at, pods.count)));
    }
    let topology = Topology { nodes: &cluster.nodes, workloads, added, residents };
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
    for (workload, spread) in spreads {
        topology.check_spread(workload, spread, &domains, found);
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
        let placed = self.workloads.iter().zip(&self.added);
        placed.filter(|(w, _)| w.pod.is_selected_by(selector)).flat_map(|(_, places)| places)
    }

    fn all_matching(&self, selector: &PodSelector) -> impl Iterator<Item = &PodsAt> {
        let residents =
            self.residents.iter().filter(|((ns, labels), _)| selector.matches(ns, labels));
        residents.flat_map(|(_, places)| places).chain(self.added_matching(selector))
    }

    fn tally<'s>(&self, domains: &Domains, places: impl Iterator<Item = &'s PodsAt>) -> Vec<u64> {
        let mut pods = vec![0u64; domains.len];
        for &(at, count) in places {
            let Some(d) = domains.of_node[at] else { continue };
            let nodes = if domains.per_node { 1 } else { self.nodes[at].count };
            pods[d] = pods[d].saturating_add(count * nodes);
        }
        pods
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
        let occupied: u64 =
            (0..domains.len).filter(|d| all[*d] > 0).map(|d| self.copies(domains, d)).sum();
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
        by_key: &HashMap<&String, Domains>,
        found: &mut Findings,
    ) {
        let Workload { id, pod, .. } = &self.workloads[w];
        let (key, domains) = (&spread.topology_key, &by_key[&spread.topology_key]);
        let every_key: Vec<_> = required_spread(pod).map(|s| &by_key[&s.topology_key]).collect();
        let is_counted = |(at, node): (usize, &Node)| {
            every_key.iter().all(|domains| domains.of_node[at].is_some())
                && (spread.ignore_node_affinity
                    || pod.node_selectors.iter().all(|n| n.from_volume || node.is_selected_by(n)))
                && !(spread.honor_taints && node.untolerated_by(pod).is_some())
        };
        let counted: Vec<bool> = self.nodes.iter().enumerate().map(is_counted).collect();
        let pods =
            self.tally(domains, self.all_matching(&spread.selector).filter(|(at, _)| counted[*at]));

        let mut exists = vec![false; domains.len];
        for (domain, _) in domains.of_node.iter().zip(&counted).filter(|(_, counted)| **counted) {
            domain.iter().for_each(|d| exists[*d] = true);
        }
        let existing = || (0..domains.len).filter(|d| exists[*d]);
        let enough = existing().map(|d| self.copies(domains, d)).sum::<u64>()
            >= spread.min_domains.unwrap_or(1).into();
        let least = existing().map(|d| pods[d]).min().filter(|_| enough).unwrap_or(0);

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
