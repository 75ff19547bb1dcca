//! Whether a pod fits on a node that is already chosen, by every required rule of kube-scheduler's.
//!
//! Each rule is written once, in one of three forms. [`Bins::feasible`] applies them to a cluster, and the planner
//! compiles the same values for the solver:
//!
//! - a [`Filter`] on a node's labels and taints, listed in [`filters`];
//! - a [`Resource`] that pods use up;
//! - a [`TopologyRule`] between pods.
//!
//! Host ports are the one other rule, in [`Pod::takes_port`].

mod bin;
mod filter;
mod marks;
mod memo;
mod resource;
mod score;
mod topology;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::bin::Bin;
pub use self::filter::{Filter, filters, may_run, tolerates};
use self::memo::Memo;
pub use self::resource::{FreeResources, Resource};
pub use self::topology::{TopologyKind, TopologyRule};
use crate::{Pod, label};

/// The bins of a whole cluster, while pods are put into them one by one.
pub struct Bins<'b, 'a> {
    all: &'b mut [Bin<'a>],
    zones: OnceCell<Domains>,
}

/// The bins that share a value of some label. Domains are numbered from 0.
#[derive(Clone)]
struct Domains {
    by_bin: Vec<Option<usize>>,
    count: usize,
}

impl Domains {
    fn of<'v>(values: impl Iterator<Item = Option<&'v String>>) -> Self {
        let mut numbers = BTreeMap::new();
        let number = |value| {
            let next = numbers.len();
            Some(*numbers.entry(value?).or_insert(next))
        };
        Self { by_bin: values.map(number).collect(), count: numbers.len() }
    }
}

impl<'b, 'a> Bins<'b, 'a> {
    pub fn new(all: &'b mut [Bin<'a>]) -> Self {
        Self { all, zones: OnceCell::new() }
    }

    pub fn add(&mut self, at: usize, pod: &Arc<Pod>) {
        self.all[at].add(pod);
    }

    /// The first bin that admits the pod, with no regard to rules between pods on different nodes.
    pub fn first_admitting(&self, pod: &Pod) -> Option<usize> {
        self.all.iter().position(|bin| bin.admits(pod))
    }

    /// The indices of the bins where the pod fits, in order.
    pub fn feasible(&self, pod: &Pod) -> Vec<usize> {
        let bins = &*self.all;
        let mut fitting = Vec::from_iter((0..bins.len()).filter(|at| bins[*at].admits(pod)));
        if fitting.is_empty() {
            return fitting;
        }
        let own = TopologyRule::all_of(pod).filter(|rule| !rule.preferred);
        let repelling = bins.iter().filter(|bin| bin.repels);
        let theirs = repelling.flat_map(Bin::residents).flat_map(TopologyRule::of_running);
        let against = TopologyRule::inverses(theirs.filter(|rule| rule.counts(pod)));
        for rule in own.chain(against) {
            let (domains, filters, marks) = (self.domains(rule), rule.node_filters(), rule.marks());
            let (mut counts, mut counted) =
                (vec![None; domains.count], Memo::new(|pod: &Pod| rule.counts(pod)));
            for (bin, domain) in bins.iter().zip(&domains.by_bin) {
                if let Some(domain) = domain
                    && filters.iter().all(|filter| filter.matches(bin.labels, bin.taints))
                {
                    let count = counts[*domain].get_or_insert(0);
                    if bin.may_have(marks) {
                        *count += counted.count(bin.countable(rule.kind));
                    }
                }
            }
            let admitted =
                rule.kind.admitted(counts.iter().flatten().copied(), rule.counts(pod).into());
            fitting.retain(|at| {
                domains.by_bin[*at].map_or(rule.kind.admits_unlabelled(), |domain| {
                    admitted.contains(&counts[domain].unwrap_or(0).into())
                })
            });
        }
        fitting
    }

    fn zones(&self) -> &Domains {
        self.zones.get_or_init(|| Domains::of(self.all.iter().map(|bin| bin.zone)))
    }

    fn domains(&self, rule: TopologyRule) -> Cow<'_, Domains> {
        let count = self.all.len();
        match rule.key {
            label::ZONE => Cow::Borrowed(self.zones()),
            // A planned node has no name yet.
            label::HOSTNAME => {
                Cow::Owned(Domains { by_bin: (0..count).map(Some).collect(), count })
            }
            key => Cow::Owned(Domains::of(self.all.iter().map(|bin| bin.labels.get(key)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Labels, PodAffinity, PodSelector, Resources, Spread, Workload};

    /// With one pod, or with none.
    fn bin<'a>(labels: &'a Labels, pod: Option<(&'a Pod, bool)>) -> Bin<'a> {
        Bin::new(labels, &[], &Resources::default(), [].into_iter(), pod.into_iter())
    }

    /// Where one more pod like `pod` fits, when the first of two zones has a terminating one and the second one that stays.
    fn zones(edit: impl FnOnce(&mut Pod)) -> Vec<usize> {
        let mut pod = Workload::new("web", 1, Resources::default()).pod;
        edit(&mut pod);
        let [a, b] = ["a", "b"].map(|zone| Labels::from([(label::ZONE.into(), zone.into())]));
        Bins::new(&mut [bin(&a, Some((&pod, true))), bin(&b, Some((&pod, false)))]).feasible(&pod)
    }

    #[test]
    fn a_terminating_pod_repels_but_neither_attracts_nor_counts_in_a_spread() {
        let term = || PodAffinity { topology_key: label::ZONE.into(), ..PodAffinity::default() };
        let spread = Spread { topology_key: label::ZONE.into(), max_skew: 1, ..Spread::default() };
        assert_eq!(zones(|pod| pod.anti_affinity = vec![term()]), [0; 0]);
        assert_eq!(zones(|pod| pod.affinity = vec![term()]), [1]);
        assert_eq!(zones(|pod| pod.spread = vec![spread]), [0]);
    }

    #[test]
    fn a_node_that_lacks_the_key_of_one_spread_is_no_domain_of_another() {
        let mut pod = Workload::new("web", 1, Resources::default()).pod;
        let over =
            |key: &str| Spread { topology_key: key.into(), max_skew: 1, ..Spread::default() };
        pod.spread = vec![over(label::ZONE), over("rack")];
        let zone = |name: &str| (label::ZONE.into(), name.into());
        let labels = [[zone("a"), ("rack".into(), "1".into())].into(), [zone("b")].into()];
        let mut bins = [bin(&labels[0], Some((&pod, false))), bin(&labels[1], None)];
        assert_eq!(Bins::new(&mut bins).feasible(&pod), [0]);
    }

    #[test]
    fn a_pod_counts_in_a_bin_that_was_skipped_before_it_came() {
        let mut pod = Workload::new("shop/Deployment/web", 1, Resources::default()).pod;
        let selector =
            PodSelector { namespaces: Some(vec![pod.namespace.clone()]), ..Default::default() };
        pod.spread = vec![Spread {
            topology_key: label::HOSTNAME.into(),
            max_skew: 1,
            selector,
            ..Spread::default()
        }];
        let (pod, labels) = (Arc::new(pod), Labels::new());
        let mut bins = [bin(&labels, None), bin(&labels, None)];
        let mut bins = Bins::new(&mut bins);
        assert_eq!(bins.feasible(&pod), [0, 1]);
        bins.add(0, &pod);
        assert_eq!(bins.feasible(&pod), [1]);
    }
}
