//! Required pod affinity, anti-affinity and topology spread, judged on the final state.
//!
//! Under the host name every node is a domain. The nodes of a group are alike, so one of them
//! stands for all, and its tally is per node.

use std::collections::{BTreeMap, HashMap};

use super::scene::Candidate;
use super::{Findings, Scene, ViolationKind as Kind};
use crate::{Labels, Pod, PodAffinity, PodSelector, Spread, Workload, label};

/// Pods on each node of a candidate: its position in the scene, and their number.
type Stay = (usize, u64);

struct Topology<'a> {
    candidates: &'a [Candidate<'a>],
    workloads: &'a [Workload],
    /// Where each workload's new pods go.
    added: Vec<Vec<Stay>>,
    /// Where other pods are, by namespace and labels. Left empty if no new pod asks.
    settled: HashMap<(&'a str, &'a Labels), Vec<Stay>>,
}

/// The values of one topology key.
struct Domains {
    /// Each candidate's domain, unless it lacks the label.
    of_site: Vec<Option<usize>>,
    len: usize,
    per_node: bool,
}

/// The pods that state one term.
#[derive(Default)]
struct Holders {
    workloads: Vec<usize>,
    settled_sites: Vec<usize>,
}

fn required(terms: &[PodAffinity]) -> impl Iterator<Item = &PodAffinity> {
    terms.iter().filter(|term| !term.preferred)
}

fn required_spread(pod: &Pod) -> impl Iterator<Item = &Spread> {
    pod.spread.iter().filter(|spread| !spread.preferred)
}

fn selects(selector: &PodSelector, pod: &Pod) -> bool {
    selector.matches(&pod.namespace, &pod.labels)
}

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let workloads = &scene.request.workloads;
    let mut affinity: BTreeMap<&PodAffinity, Vec<usize>> = BTreeMap::new();
    let mut anti_affinity: BTreeMap<&PodAffinity, Holders> = BTreeMap::new();
    let mut spreads = Vec::new();
    for (i, Workload { pod, .. }) in workloads.iter().enumerate() {
        required(&pod.affinity).for_each(|t| affinity.entry(t).or_default().push(i));
        required(&pod.anti_affinity)
            .for_each(|t| anti_affinity.entry(t).or_default().workloads.push(i));
        spreads.extend(required_spread(pod).map(|spread| (i, spread)));
    }
    let new_pods_ask = !(affinity.is_empty() && anti_affinity.is_empty() && spreads.is_empty());

    let mut settled: HashMap<_, Vec<Stay>> = HashMap::new();
    for (s, candidate) in scene.candidates.iter().enumerate() {
        for (pod, count) in candidate.settled() {
            for term in required(&pod.anti_affinity) {
                anti_affinity.entry(term).or_default().settled_sites.push(s);
            }
            if new_pods_ask {
                settled.entry((pod.namespace.as_str(), &pod.labels)).or_default().push((s, count));
            }
        }
    }
    if !new_pods_ask && anti_affinity.is_empty() {
        return;
    }

    let mut added = vec![Vec::new(); workloads.len()];
    for (s, candidate) in scene.candidates.iter().enumerate() {
        candidate.added.iter().for_each(|pods| added[pods.index].push((s, pods.count)));
    }
    let topology = Topology { candidates: &scene.candidates, workloads, added, settled };
    let mut domains = HashMap::new();
    let keys = affinity.keys().chain(anti_affinity.keys()).map(|term| &term.topology_key);
    for key in keys.chain(spreads.iter().map(|(_, spread)| &spread.topology_key)) {
        domains.entry(key).or_insert_with(|| Domains::new(&scene.candidates, key));
    }

    for (term, mut holders) in affinity {
        holders.dedup();
        topology.check_affinity(term, &holders, &domains[&term.topology_key], found);
    }
    for (term, holders) in anti_affinity {
        topology.check_anti_affinity(term, &holders, &domains[&term.topology_key], found);
    }
    for (workload, spread) in spreads {
        topology.check_spread(workload, spread, &domains, found);
    }
}

impl Domains {
    fn new(candidates: &[Candidate], key: &str) -> Self {
        if key == label::HOSTNAME {
            let of_site = (0..candidates.len()).map(Some).collect();
            return Self { of_site, len: candidates.len(), per_node: true };
        }
        let mut numbers = HashMap::new();
        let mut number = |value| {
            let next = numbers.len();
            *numbers.entry(value).or_insert(next)
        };
        let of_site =
            candidates.iter().map(|candidate| candidate.label(key).map(&mut number)).collect();
        Self { of_site, len: numbers.len(), per_node: false }
    }
}

impl Topology<'_> {
    fn added_matching(&self, selector: &PodSelector) -> impl Iterator<Item = &Stay> {
        let placed = self.workloads.iter().zip(&self.added);
        placed.filter(|(w, _)| selects(selector, &w.pod)).flat_map(|(_, stays)| stays)
    }

    fn all_matching(&self, selector: &PodSelector) -> impl Iterator<Item = &Stay> {
        let settled = self.settled.iter().filter(|((ns, labels), _)| selector.matches(ns, labels));
        settled.flat_map(|(_, stays)| stays).chain(self.added_matching(selector))
    }

    fn tally<'s>(&self, domains: &Domains, stays: impl Iterator<Item = &'s Stay>) -> Vec<u64> {
        let mut pods = vec![0u64; domains.len];
        for &(s, count) in stays {
            let Some(d) = domains.of_site[s] else { continue };
            let nodes = if domains.per_node { 1 } else { self.candidates[s].nodes };
            pods[d] = pods[d].saturating_add(count * nodes);
        }
        pods
    }

    /// How many real domains domain `d` stands for.
    fn copies(&self, domains: &Domains, d: usize) -> u64 {
        if domains.per_node { self.candidates[d].nodes } else { 1 }
    }

    /// Pods that match their own term cannot vouch for each other: the scheduler lets only the
    /// first one start a domain, and only while no matching pod runs anywhere.
    fn check_affinity(
        &self,
        term: &PodAffinity,
        holders: &[usize],
        domains: &Domains,
        found: &mut Findings,
    ) {
        let matches_itself = |w: &usize| selects(&term.selector, &self.workloads[*w].pod);
        let all = self.tally(domains, self.all_matching(&term.selector));
        let members = holders.iter().filter(|w| matches_itself(w));
        let own = self.tally(domains, members.flat_map(|w| &self.added[*w]));
        let occupied: u64 =
            (0..domains.len).filter(|d| all[*d] > 0).map(|d| self.copies(domains, d)).sum();
        for w in holders {
            let is_member = matches_itself(w);
            let has_company =
                |d: usize| all[d] > own[d] || (all[d] > 0 && (!is_member || occupied == 1));
            if let Some((s, _)) =
                self.added[*w].iter().find(|(s, _)| !domains.of_site[*s].is_some_and(has_company))
            {
                let problem = format!(
                    "has no pod to join in the {} of {}",
                    term.topology_key, self.candidates[*s]
                );
                found.add(Kind::Affinity, &self.workloads[*w].id, problem);
            }
        }
    }

    fn check_anti_affinity(
        &self,
        term: &PodAffinity,
        holders: &Holders,
        domains: &Domains,
        found: &mut Findings,
    ) {
        let key = &term.topology_key;
        if !holders.workloads.is_empty() {
            let all = self.tally(domains, self.all_matching(&term.selector));
            for &w in &holders.workloads {
                let itself = u64::from(selects(&term.selector, &self.workloads[w].pod));
                let crowded = |s: usize| domains.of_site[s].is_some_and(|d| all[d] > itself);
                if let Some((s, _)) = self.added[w].iter().find(|(s, _)| crowded(*s)) {
                    let problem = format!(
                        "shares the {key} of {} with a pod that it avoids",
                        self.candidates[*s]
                    );
                    found.add(Kind::AntiAffinity, &self.workloads[w].id, problem);
                }
            }
        }
        let mut arrivals = self.added_matching(&term.selector).peekable();
        if !holders.settled_sites.is_empty() && arrivals.peek().is_some() {
            let arrivals = self.tally(domains, arrivals);
            let invaded = |s: &&usize| domains.of_site[**s].is_some_and(|d| arrivals[d] > 0);
            if let Some(s) = holders.settled_sites.iter().find(invaded) {
                let problem = format!("runs a pod that avoids a new pod in the same {key}");
                found.add(Kind::AntiAffinity, &self.candidates[*s], problem);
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
        let is_counted = |(s, candidate): (usize, &Candidate)| {
            every_key.iter().all(|domains| domains.of_site[s].is_some())
                && (spread.ignore_node_affinity
                    || pod
                        .node_selectors
                        .iter()
                        .all(|n| n.from_volume || candidate.is_selected_by(n)))
                && !(spread.honor_taints && candidate.untolerated_by(pod).is_some())
        };
        let counted: Vec<bool> = self.candidates.iter().enumerate().map(is_counted).collect();
        let pods =
            self.tally(domains, self.all_matching(&spread.selector).filter(|(s, _)| counted[*s]));

        let mut exists = vec![false; domains.len];
        for (domain, _) in domains.of_site.iter().zip(&counted).filter(|(_, counted)| **counted) {
            domain.iter().for_each(|d| exists[*d] = true);
        }
        let existing = || (0..domains.len).filter(|d| exists[*d]);
        let enough = existing().map(|d| self.copies(domains, d)).sum::<u64>()
            >= spread.min_domains.unwrap_or(1).into();
        let least = existing().map(|d| pods[d]).min().filter(|_| enough).unwrap_or(0);

        for &(s, _) in &self.added[w] {
            let candidate = &self.candidates[s];
            let problem = match domains.of_site[s].map(|d| pods[d].saturating_sub(least)) {
                None => format!("spreads over {key}, which {candidate} lacks"),
                Some(skew) if skew > spread.max_skew.into() => {
                    format!(
                        "has a skew of {skew} in the {key} of {candidate}; at most {}",
                        spread.max_skew
                    )
                }
                Some(_) => continue,
            };
            return found.add(Kind::Spread, id, problem);
        }
    }
}
