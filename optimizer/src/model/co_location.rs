//! Pod affinity over hosts. A pod that needs another on its node is grouped with one, and they are packed as one unit.

use itertools::Itertools;
use spotwright_core::fit::TopologyRule;

use super::Model;
use super::classes::Unit;

const RULE: &str = "its pod affinity over kubernetes.io/hostname";

impl<'a> Model<'a> {
    /// Each unit must still be one workload's pods.
    pub(super) fn co_locate(&mut self) {
        let units = std::mem::take(&mut self.units).into_iter();
        let mut waiting: Vec<Unit>;
        (waiting, self.units) = units.partition(|unit| self.needs(unit).next().is_some());
        while !waiting.is_empty() {
            // Those whose partners are settled go first. In a cycle, one that can start alone does.
            let awaits_other = |at: usize| {
                let others = || waiting[..at].iter().chain(&waiting[at + 1..]);
                self.needs(&waiting[at]).any(|rule| others().any(|other| self.meets(other, rule)))
            };
            let next = (0..waiting.len()).find(|at| !awaits_other(*at));
            let next = next.or_else(|| waiting.iter().position(|unit| self.hosts(unit, unit)));
            self.join_partners(waiting.remove(next.unwrap_or(0)));
        }
    }

    fn needs(&self, unit: &Unit) -> impl Iterator<Item = TopologyRule<'a>> + use<'a> {
        self.workloads[unit.pods[0].0].host_affinity()
    }

    fn meets(&self, unit: &Unit, rule: TopologyRule) -> bool {
        unit.pods.iter().any(|(workload, _)| rule.counts(self.workloads[*workload].pod))
    }

    /// Whether `host` has every partner that `guest` needs.
    fn hosts(&self, host: &Unit, guest: &Unit) -> bool {
        self.needs(guest).all(|rule| self.meets(host, rule))
    }

    /// Deals the guest's pods evenly to the units that have its partners. The rest go where partners run already.
    fn join_partners(&mut self, mut guest: Unit) {
        let (mut hosted, mut any_partner) = (self.candidates.all(), false);
        for rule in self.needs(&guest) {
            let by_daemons = self.capacities.running_daemon(|pod| rule.counts(pod));
            let present = self.candidates.with_running(by_daemons, |running| {
                running.node.residents().any(|pods| pods.count > 0 && rule.counts(&pods.pod))
            });
            any_partner |=
                !present.is_clear() || self.units.iter().any(|unit| self.meets(unit, rule));
            hosted.intersect_with(&present);
        }
        // Otherwise a DaemonSet is the partner, and comes with the node.
        if !self.candidates.has_new(&hosted) {
            if !any_partner && self.hosts(&guest, &guest) {
                self.units.push(Unit { count: 1, ..guest.clone() });
                guest.count -= 1;
            }
            let units = std::mem::take(&mut self.units).into_iter();
            let mut hosts: Vec<Unit>;
            (hosts, self.units) = units.partition(|unit| self.hosts(unit, &guest));
            self.narrowed |= !hosts.is_empty();
            while guest.count > 0 && !hosts.is_empty() {
                hosts =
                    hosts.into_iter().filter_map(|host| self.join(host, &mut guest)).collect_vec();
            }
            self.units.extend(hosts);
        }
        self.keep(guest.confined(guest.count, &hosted), |_| RULE.into());
    }

    /// Gives as many of `host` as it can one more guest, and returns those. The others are done.
    fn join(&mut self, host: Unit, guest: &mut Unit) -> Option<Unit> {
        let mut joined = host.confined(host.count.min(guest.count), &guest.candidates);
        joined.size.join(&guest.size, 1);
        joined.candidates.intersect_with(&self.capacities.holding(&joined.size));
        if joined.candidates.is_clear() {
            joined.count = 0;
        }
        if joined.count < host.count {
            self.units.push(Unit { count: host.count - joined.count, ..host });
        }
        guest.count -= joined.count;
        match joined.pods.iter_mut().find(|(workload, _)| *workload == guest.pods[0].0) {
            Some((_, pods)) => *pods += 1,
            None => joined.pods.push(guest.pods[0]),
        }
        (joined.count > 0).then_some(joined)
    }
}
