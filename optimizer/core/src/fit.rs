//! Whether a pod fits on a node that is already chosen, by every required rule of kube-scheduler's.
//!
//! A new scheduling rule about one node goes into [`Bin::admits`], and one between nodes into [`feasible`].

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Labels, Pod, PodAffinity, Resources, Spread, Taint, TaintEffect, label};

/// What is still free on a node.
#[derive(Debug, Clone)]
pub struct FreeResources(Resources);

impl FreeResources {
    pub fn new(allocatable: &Resources) -> Self {
        Self(allocatable.clone())
    }

    pub fn holds(&self, requests: &Resources) -> bool {
        let free = &self.0;
        requests.cpu <= free.cpu
            && requests.memory <= free.memory
            && requests.ephemeral_storage <= free.ephemeral_storage
            && free.pods != Some(0)
            && free.volumes.is_none_or(|slots| requests.volumes.unwrap_or(0) <= slots)
            && requests.extended.iter().all(|(name, n)| n <= free.extended.get(name).unwrap_or(&0))
    }

    pub fn take(&mut self, requests: &Resources) {
        let free = &mut self.0;
        free.cpu.0 = free.cpu.0.saturating_sub(requests.cpu.0);
        free.memory.0 = free.memory.0.saturating_sub(requests.memory.0);
        free.ephemeral_storage.0 =
            free.ephemeral_storage.0.saturating_sub(requests.ephemeral_storage.0);
        free.pods = free.pods.map(|slots| slots.saturating_sub(1));
        free.volumes =
            free.volumes.map(|slots| slots.saturating_sub(requests.volumes.unwrap_or(0)));
        for (name, n) in &requests.extended {
            if let Some(left) = free.extended.get_mut(name) {
                *left = left.saturating_sub(*n);
            }
        }
    }
}

/// A node as the rules see it.
#[derive(Debug, Clone)]
pub struct Bin<'a> {
    labels: &'a Labels,
    taints: &'a [Taint],
    room: FreeResources,
    daemons: Vec<&'a Pod>,
    pods: Vec<Arc<Pod>>,
    terminating: Vec<Arc<Pod>>,
    /// A bin that is closed takes no pod, but its zone and its pods still count for the others.
    pub is_open: bool,
}

/// A value of a topology key. A host goes by the index of its bin, since a planned node has no name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Domain<'a> {
    Host(usize),
    Labelled(&'a str),
}

impl<'a> Bin<'a> {
    pub fn new(
        labels: &'a Labels,
        taints: &'a [Taint],
        allocatable: &Resources,
        daemons: impl IntoIterator<Item = &'a Pod>,
    ) -> Self {
        let (daemons, mut room): (Vec<_>, _) =
            (daemons.into_iter().collect(), FreeResources::new(allocatable));
        daemons.iter().for_each(|daemon| room.take(&daemon.requests));
        Self {
            labels,
            taints,
            room,
            daemons,
            pods: Vec::new(),
            terminating: Vec::new(),
            is_open: true,
        }
    }

    pub fn add(&mut self, pod: &Arc<Pod>) {
        self.room.take(&pod.requests);
        self.pods.push(pod.clone());
    }

    /// A terminating pod keeps its room and its ports, and others away, but counts for no spread or affinity.
    pub fn add_bound(&mut self, pod: &Arc<Pod>, is_terminating: bool) {
        self.add(pod);
        if is_terminating {
            self.terminating.extend(self.pods.pop());
        }
    }

    /// Whether the pod fits by the rules that concern this node alone.
    pub fn admits(&self, pod: &Pod) -> bool {
        let is_taken = |port| {
            self.residents().flat_map(|other| &other.host_ports).any(|own| own.clashes_with(port))
        };
        self.is_open
            && self.room.holds(&pod.requests)
            && may_run(pod, self.labels, self.taints)
            && !pod.host_ports.iter().any(is_taken)
    }

    fn residents(&self) -> impl Iterator<Item = &Pod> {
        self.staying().chain(self.terminating.iter().map(|pod| &**pod))
    }

    fn staying(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().map(|pod| &**pod).chain(self.daemons.iter().copied())
    }
}

pub fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    taint.effect == TaintEffect::PreferNoSchedule
        || pod.tolerations.iter().any(|t| t.tolerates(taint))
}

/// Whether the pod's selectors, those of its volumes among them, and its tolerations let it onto such a node.
pub fn may_run(pod: &Pod, labels: &Labels, taints: &[Taint]) -> bool {
    pod.node_selectors.iter().all(|selector| selector.matches(labels))
        && taints.iter().all(|taint| tolerates(pod, taint))
}

/// For each bin, whether the pod fits there. `bins` must be the whole cluster.
pub fn feasible(pod: &Pod, bins: &[Bin]) -> Vec<bool> {
    let mut fits: Vec<bool> = bins.iter().map(|bin| bin.admits(pod)).collect();
    // `allows` gets the count in a bin's domain, or `None` for a bin that is in none.
    let mut keep =
        |key: &str, counts: &HashMap<Domain, u32>, allows: &dyn Fn(Option<u32>) -> bool| {
            for (at, fits) in fits.iter_mut().enumerate() {
                *fits &=
                    allows(domain(bins, at, key).map(|own| counts.get(&own).copied().unwrap_or(0)));
            }
        };
    let is_required = |term: &&PodAffinity| !term.preferred;

    for term in pod.anti_affinity.iter().filter(is_required) {
        let counts = count(bins, &term.topology_key, |bin| {
            Some(bin.residents().filter(|other| other.is_selected_by(&term.selector)).count())
        });
        keep(&term.topology_key, &counts, &|count| count.unwrap_or(0) == 0);
    }
    let theirs = bins.iter().flat_map(Bin::residents).flat_map(|other| &other.anti_affinity);
    let mut against: Vec<_> =
        theirs.filter(is_required).filter(|term| pod.is_selected_by(&term.selector)).collect();
    against.sort_unstable();
    against.dedup();
    for term in against {
        let counts = count(bins, &term.topology_key, |bin| {
            Some(bin.residents().filter(|other| other.anti_affinity.contains(term)).count())
        });
        keep(&term.topology_key, &counts, &|count| count.unwrap_or(0) == 0);
    }

    let terms = || pod.affinity.iter().filter(is_required);
    let is_partner = |other: &Pod| terms().all(|term| other.is_selected_by(&term.selector));
    for term in terms() {
        let counts = count(bins, &term.topology_key, |bin| {
            Some(bin.staying().filter(|other| is_partner(other)).count())
        });
        // The first pod of a group that attracts itself may go anywhere.
        let is_first = is_partner(pod) && counts.values().all(|count| *count == 0);
        keep(&term.topology_key, &counts, &|count| {
            count.is_some_and(|count| count > 0 || is_first)
        });
    }

    for spread in pod.spread.iter().filter(|spread| !spread.preferred) {
        let is_counted = |other: &Pod| other.is_selected_by(&spread.selector);
        let counts = count(bins, &spread.topology_key, |bin| {
            is_spread_over(pod, spread, bin)
                .then(|| bin.staying().filter(|other| is_counted(other)).count())
        });
        let has_enough = counts.len() >= spread.min_domains.unwrap_or(0) as usize;
        let least = counts.values().min().filter(|_| has_enough).unwrap_or(&0);
        let most = least.saturating_add(spread.max_skew).saturating_sub(is_counted(pod).into());
        keep(&spread.topology_key, &counts, &|count| count.is_some_and(|count| count <= most));
    }
    fits
}

fn domain<'a>(bins: &[Bin<'a>], at: usize, key: &str) -> Option<Domain<'a>> {
    match key {
        label::HOSTNAME => Some(Domain::Host(at)),
        _ => bins[at].labels.get(key).map(|value| Domain::Labelled(value)),
    }
}

/// Sums `pods_on` over each domain of `key`. A bin for which it is `None` makes no domain.
fn count<'a>(
    bins: &[Bin<'a>],
    key: &str,
    pods_on: impl Fn(&Bin) -> Option<usize>,
) -> HashMap<Domain<'a>, u32> {
    let mut counts = HashMap::new();
    for (at, bin) in bins.iter().enumerate() {
        if let Some((domain, pods)) = domain(bins, at, key).zip(pods_on(bin)) {
            *counts.entry(domain).or_default() += pods as u32;
        }
    }
    counts
}

/// By the constraint's `nodeAffinityPolicy` and `nodeTaintsPolicy`. A volume's zone narrows neither.
fn is_spread_over(pod: &Pod, spread: &Spread, bin: &Bin) -> bool {
    let mut selectors = pod.node_selectors.iter().filter(|selector| !selector.from_volume);
    (spread.ignore_node_affinity || selectors.all(|selector| selector.matches(bin.labels)))
        && (!spread.honor_taints || bin.taints.iter().all(|taint| tolerates(pod, taint)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PodSelector, Workload};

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
        let term = || PodAffinity {
            selector: PodSelector::default(),
            topology_key: label::ZONE.into(),
            preferred: false,
        };
        let spread = Spread { topology_key: label::ZONE.into(), max_skew: 1, ..Spread::default() };
        assert_eq!(zones(|pod| pod.anti_affinity = vec![term()]), [false, false]);
        assert_eq!(zones(|pod| pod.affinity = vec![term()]), [false, true]);
        assert_eq!(zones(|pod| pod.spread = vec![spread]), [true, false]);
    }
}
