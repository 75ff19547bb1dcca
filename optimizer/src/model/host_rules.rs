//! Turns host ports, and anti-affinity and spread over hosts, into limits on the pods of one node.

use std::collections::BTreeSet;

use itertools::Itertools;
use spotwright_core::fit::{TopologyKind, TopologyRule};
use spotwright_solver::HostRule;

use super::workloads::PendingWorkload;
use crate::{HostPort, Pod, PodSelector, Request, RunningNode};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Selection<'a> {
    Port(&'a HostPort),
    Pods(&'a PodSelector),
}

/// A node may hold at most this many of the selected pods.
type Limit<'a> = (Selection<'a>, u32);

/// In order, so that a limit's index is its id.
pub(crate) struct HostRules<'a>(Vec<Limit<'a>>);

impl<'a> HostRules<'a> {
    pub fn new(request: &'a Request, workloads: &[PendingWorkload<'a>]) -> Self {
        let others = request.running_nodes.iter().flat_map(RunningNode::residents);
        let others = others.chain(&request.daemon_sets).map(|workload| &workload.pod);
        let mut all =
            BTreeSet::from_iter(others.flat_map(|pod| limits(pod, TopologyRule::of_running(pod))));
        all.retain(|(selection, _)| {
            workloads.iter().any(|workload| selection.selects(workload.pod))
        });
        all.extend(workloads.iter().flat_map(|workload| limits(workload.pod, workload.rules())));
        Self(Vec::from_iter(all))
    }

    pub fn of_pending(&self, workload: &PendingWorkload) -> Vec<HostRule> {
        self.of(workload.pod, &limits(workload.pod, workload.rules()).collect_vec())
    }

    /// For a pod that runs already, or a DaemonSet's.
    pub fn of_running(&self, pod: &Pod) -> Vec<HostRule> {
        self.of(pod, &limits(pod, TopologyRule::of_running(pod)).collect_vec())
    }

    fn of(&self, pod: &Pod, owned: &[Limit]) -> Vec<HostRule> {
        let rules = (0..).zip(&self.0).map(|(id, entry @ (selection, limit))| {
            let (selected, owners) = (selection.selects(pod).into(), owned.contains(entry).into());
            HostRule { id, limit: *limit, selected, owners }
        });
        rules.filter(|rule| rule.selected + rule.owners > 0).collect()
    }
}

impl Selection<'_> {
    fn selects(self, pod: &Pod) -> bool {
        match self {
            Self::Port(port) => pod.takes_port(port),
            Self::Pods(selector) => pod.is_selected_by(selector),
        }
    }
}

/// A new node can always be added, so the emptiest host counts as empty and a skew is a limit for each node.
fn limits<'a>(
    pod: &'a Pod,
    rules: impl Iterator<Item = TopologyRule<'a>>,
) -> impl Iterator<Item = Limit<'a>> {
    let among_pods = rules.filter(|rule| rule.is_over_hosts()).filter_map(|rule| match rule.kind {
        TopologyKind::Spread { max_skew, .. } => Some((Selection::Pods(rule.selector), max_skew)),
        TopologyKind::AntiAffinity => {
            Some((Selection::Pods(rule.selector), rule.counts(pod).into()))
        }
        TopologyKind::Affinity => None,
    });
    pod.host_ports.iter().map(|port| (Selection::Port(port), 1)).chain(among_pods)
}
