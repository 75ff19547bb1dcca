//! Whether a pod fits on a node that is already chosen, by every required rule of kube-scheduler's.
//!
//! Each rule is written once, in one of three forms. [`feasible`] applies them to a cluster, and the planner
//! compiles the same values for the solver:
//!
//! - a [`Filter`] on a node's labels and taints, listed in [`filters`];
//! - a [`Resource`] that pods use up;
//! - a [`TopologyRule`] between pods.
//!
//! Host ports are the one other rule, in [`Pod::takes_port`].

mod filter;
mod memo;
mod resource;
mod score;
mod topology;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::filter::{Filter, filters, may_run, tolerates};
use self::memo::Memo;
pub use self::resource::{FreeResources, Resource};
pub use self::score::best_bin;
pub use self::topology::{TopologyKind, TopologyRule};
use crate::{Labels, Pod, Resources, Taint, label};

/// A node as the rules see it.
#[derive(Debug, Clone)]
pub struct Bin<'a> {
    labels: &'a Labels,
    /// From the labels. Most rules read it, of every bin.
    zone: Option<&'a String>,
    taints: &'a [Taint],
    free: FreeResources,
    /// Allocatable millicores and bytes.
    size: [u64; 2],
    daemons: Vec<&'a Pod>,
    pods: Vec<Arc<Pod>>,
    terminating: Vec<Arc<Pod>>,
    /// Whether any resident has had anti-affinity. Few do, and the others' pods need not be read.
    repels: bool,
    /// A bin that is closed takes no pod, but its zone and its pods still count for the others.
    pub is_open: bool,
}

impl<'a> Bin<'a> {
    pub fn new(
        labels: &'a Labels,
        taints: &'a [Taint],
        allocatable: &Resources,
        daemons: impl IntoIterator<Item = &'a Pod>,
    ) -> Self {
        let daemons: Vec<_> = daemons.into_iter().collect();
        let mut free = FreeResources::new(allocatable);
        daemons.iter().for_each(|daemon| free.take(&daemon.requests));
        let (pods, terminating) = (Vec::new(), Vec::new());
        let size = [allocatable.cpu.0, allocatable.memory.0];
        let repels = daemons.iter().any(|daemon| !daemon.anti_affinity.is_empty());
        let zone = labels.get(label::ZONE);
        Self { labels, zone, taints, free, size, daemons, pods, terminating, repels, is_open: true }
    }

    pub fn add(&mut self, pod: &Arc<Pod>) {
        self.free.take(&pod.requests);
        self.repels |= !pod.anti_affinity.is_empty();
        self.pods.push(pod.clone());
    }

    /// A terminating pod keeps its resources and its ports, and others away, but counts for no spread or affinity.
    pub fn add_bound(&mut self, pod: &Arc<Pod>, is_terminating: bool) {
        self.add(pod);
        if is_terminating {
            self.terminating.extend(self.pods.pop());
        }
    }

    /// Takes its pods away and closes it, as a drain does.
    pub fn drain(&mut self) {
        (self.pods, self.terminating, self.is_open) = (Vec::new(), Vec::new(), false);
    }

    /// Whether the pod fits by the rules that concern this node alone.
    pub fn admits(&self, pod: &Pod) -> bool {
        let is_taken = |port| self.residents().any(|other| other.takes_port(port));
        self.is_open
            && self.free.holds(&pod.requests)
            && may_run(pod, self.labels, self.taints)
            && !pod.host_ports.iter().any(is_taken)
    }

    /// The pods that a rule of this kind may count.
    fn countable(&self, kind: TopologyKind) -> impl Iterator<Item = &Pod> {
        let terminating =
            self.terminating.iter().filter(move |_| kind == TopologyKind::AntiAffinity);
        self.staying().chain(terminating.map(|pod| &**pod))
    }

    fn residents(&self) -> impl Iterator<Item = &Pod> {
        self.staying().chain(self.terminating.iter().map(|pod| &**pod))
    }

    fn staying(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().map(|pod| &**pod).chain(self.daemons.iter().copied())
    }
}

/// For each bin, whether the pod fits there. `bins` must be the whole cluster.
pub fn feasible(pod: &Pod, bins: &[Bin]) -> Vec<bool> {
    let mut fits: Vec<bool> = bins.iter().map(|bin| bin.admits(pod)).collect();
    if !fits.contains(&true) {
        return fits;
    }
    let own = TopologyRule::all_of(pod).filter(|rule| !rule.preferred);
    let repelling = bins.iter().filter(|bin| bin.repels);
    let theirs = repelling.flat_map(Bin::residents).flat_map(TopologyRule::of_running);
    let against = TopologyRule::inverses(theirs.filter(|rule| rule.counts(pod)));
    for rule in own.chain(against) {
        let (domains, filters) = (domains(rule, bins), rule.node_filters());
        let (mut counts, mut counted) =
            (vec![None; bins.len()], Memo::new(|pod: &Pod| rule.counts(pod)));
        for (bin, domain) in bins.iter().zip(&domains) {
            if let Some(domain) = domain
                && filters.iter().all(|filter| filter.matches(bin.labels, bin.taints))
            {
                *counts[*domain].get_or_insert(0) += counted.count(bin.countable(rule.kind));
            }
        }
        let admitted =
            rule.kind.admitted(counts.iter().flatten().copied(), rule.counts(pod).into());
        for (fits, domain) in fits.iter_mut().zip(domains) {
            *fits &= domain.map_or(rule.kind.admits_unlabelled(), |domain| {
                admitted.contains(&counts[domain].unwrap_or(0).into())
            });
        }
    }
    fits
}

/// Each bin's domain under the rule's key, as the index of the first bin that has the same value.
fn domains(rule: TopologyRule, bins: &[Bin]) -> Vec<Option<usize>> {
    // A planned node has no name yet.
    if rule.is_over_hosts() {
        return (0..bins.len()).map(Some).collect();
    }
    let mut first = BTreeMap::new();
    let is_zone = rule.key == label::ZONE;
    let values = bins
        .iter()
        .map(|bin| if is_zone { bin.zone } else { bin.labels.get(rule.key) })
        .enumerate();
    values.map(|(at, value)| Some(*first.entry(value?).or_insert(at))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PodAffinity, Spread, Workload};

    /// Where one more pod like `pod` fits, when the first of two zones has a terminating one and the second one that stays.
    fn zones(edit: impl FnOnce(&mut Pod)) -> Vec<bool> {
        let mut pod = Workload::new("web", 1, Resources::default()).pod;
        edit(&mut pod);
        let (pod, labels) = (
            Arc::new(pod),
            ["a", "b"].map(|zone| Labels::from([(label::ZONE.into(), zone.into())])),
        );
        let mut bins =
            labels.each_ref().map(|labels| Bin::new(labels, &[], &Resources::default(), []));
        bins[0].add_bound(&pod, true);
        bins[1].add_bound(&pod, false);
        feasible(&pod, &bins)
    }

    #[test]
    fn a_terminating_pod_repels_but_neither_attracts_nor_counts_in_a_spread() {
        let term = || PodAffinity { topology_key: label::ZONE.into(), ..PodAffinity::default() };
        let spread = Spread { topology_key: label::ZONE.into(), max_skew: 1, ..Spread::default() };
        assert_eq!(zones(|pod| pod.anti_affinity = vec![term()]), [false, false]);
        assert_eq!(zones(|pod| pod.affinity = vec![term()]), [false, true]);
        assert_eq!(zones(|pod| pod.spread = vec![spread]), [true, false]);
    }

    #[test]
    fn a_node_that_lacks_the_key_of_one_spread_is_no_domain_of_another() {
        let mut pod = Workload::new("web", 1, Resources::default()).pod;
        let over =
            |key: &str| Spread { topology_key: key.into(), max_skew: 1, ..Spread::default() };
        pod.spread = vec![over(label::ZONE), over("rack")];
        let zone = |name: &str| (label::ZONE.into(), name.into());
        let labels = [[zone("a"), ("rack".into(), "1".into())].into(), [zone("b")].into()];
        let mut bins =
            labels.each_ref().map(|labels| Bin::new(labels, &[], &Resources::default(), []));
        bins[0].add(&Arc::new(pod.clone()));
        assert_eq!(feasible(&pod, &bins), [true, false]);
    }
}
