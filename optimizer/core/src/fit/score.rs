//! A model of kube-scheduler's choice among the nodes that a pod fits, under its default profile.
//!
//! Each plugin scores a node from 0 to 1, and the node with the highest weighted sum wins:
//!
//! | Plugin | Weight | Prefers |
//! |---|---|---|
//! | NodeResourcesFit | 1 | The most free CPU and memory |
//! | NodeResourcesBalancedAllocation | 1 | Equal shares of the two |
//! | PodTopologySpread | 2 | Hosts and zones with few of the pod's siblings, unless it has a spread of its own |
//! | NodeAffinity | 2 | Its preferred nodes |

use super::marks::Marks;
use super::{Bin, Bins, Memo, Resource};
use crate::Pod;

/// The skews of the default spread, over hosts and over zones, less one each.
const SPREAD_OFFSET: f64 = 2.0 + 4.0;

impl Bins<'_, '_> {
    /// The index of the bin that the pod would get.
    pub fn best(&self, pod: &Pod) -> Option<usize> {
        let (bins, fitting) = (&*self.all, self.feasible(pod));
        if fitting.len() < 2 {
            return fitting.first().copied();
        }
        let crowding = self.crowding(pod, &fitting);
        let liking: Vec<_> = fitting.iter().map(|at| liking(pod, &bins[*at])).collect();
        let largest = |values: &[f64]| values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let (most_crowded, most_liked) = (largest(&crowding), largest(&liking));
        let scores = fitting.iter().zip(crowding).zip(liking).map(|((at, crowding), liking)| {
            let [cpu, memory] = shares(pod, &bins[*at]);
            let resources = 1.0 - f64::midpoint(cpu, memory) + 1.0 - (cpu - memory).abs() / 2.0;
            (*at, resources - 2.0 * crowding / most_crowded + 2.0 * liking / most_liked)
        });
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }

    fn crowding(&self, pod: &Pod, fitting: &[usize]) -> Vec<f64> {
        if pod.spread.iter().any(|spread| !spread.preferred) {
            return vec![0.0; fitting.len()];
        }
        let (marks, zones) = (Marks::of(pod), self.zones());
        let mut siblings =
            Memo::new(|other: &Pod| other.namespace == pod.namespace && other.labels == pod.labels);
        let on_host = self
            .all
            .iter()
            .map(|bin| if bin.may_have(marks) { siblings.count(bin.pods()) } else { 0 });
        let on_host = Vec::from_iter(on_host.map(f64::from));
        // The nodes with no zone count as one more.
        let zone = |at: usize| zones.by_bin[at].unwrap_or(zones.count);
        let mut in_zone = vec![0.0; zones.count + usize::from(zones.by_bin.contains(&None))];
        on_host.iter().enumerate().for_each(|(at, siblings)| in_zone[zone(at)] += siblings);
        let weight = |domains: usize| (domains as f64 + 2.0).ln();
        let (of_host, of_zone) = (weight(fitting.len()), weight(in_zone.len()));
        let crowding =
            |at: &usize| on_host[*at] * of_host + in_zone[zone(*at)] * of_zone + SPREAD_OFFSET;
        fitting.iter().map(crowding).collect()
    }
}

/// The requested shares of CPU and memory, with the pod.
fn shares(pod: &Pod, bin: &Bin) -> [f64; 2] {
    let own = [(Resource::Cpu, pod.requests.cpu.0), (Resource::Memory, pod.requests.memory.0)];
    [0, 1].map(|of| {
        1.0 - bin.free.get(&own[of].0).saturating_sub(own[of].1) as f64 / bin.size[of].max(1) as f64
    })
}

fn liking(pod: &Pod, bin: &Bin) -> f64 {
    let met = pod
        .preferred_nodes
        .iter()
        .filter(|term| term.requirements.iter().all(|rule| rule.matches(bin.labels)));
    met.map(|term| f64::from(term.weight)).sum()
}
