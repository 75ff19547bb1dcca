//! Turns host ports, and anti-affinity and spread over hosts, into the solver's tags.

use std::collections::BTreeSet;

use spotwright_solver::TagUse;

use super::members::Member;
use crate::{HostPort, Pod, PodAffinity, PodSelector, Request, Spread, label};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule<'a> {
    Port(&'a HostPort),
    /// At most this many selected pods on the node.
    Crowd(&'a PodSelector, u32),
}

pub(crate) struct HostRules<'a> {
    /// In order; a rule's index is its tag.
    rules: Vec<Rule<'a>>,
}

impl<'a> HostRules<'a> {
    pub fn new(request: &'a Request, members: &[Member<'a>]) -> Self {
        let mut rules: BTreeSet<Rule> =
            members.iter().flat_map(|member| carried_by_new(*member)).collect();
        let running =
            request.running_nodes.iter().flat_map(|node| node.pods.iter().chain(&node.daemons));
        let others: BTreeSet<Rule> = running
            .chain(&request.daemon_sets)
            .flat_map(|workload| carried_by_other(&workload.pod))
            .collect();
        rules.extend(
            others.into_iter().filter(|rule| members.iter().any(|member| rule.counts(member.pod))),
        );
        Self { rules: rules.into_iter().collect() }
    }

    pub fn of_new(&self, member: Member) -> Vec<TagUse> {
        self.tags(member.pod, &carried_by_new(member).collect::<Vec<_>>())
    }

    /// For a pod that runs already, or a DaemonSet's.
    pub fn of_other(&self, pod: &Pod) -> Vec<TagUse> {
        if self.rules.is_empty() {
            Vec::new()
        } else {
            self.tags(pod, &carried_by_other(pod).collect::<Vec<_>>())
        }
    }

    fn tags(&self, pod: &Pod, carried: &[Rule]) -> Vec<TagUse> {
        let tags = (0..).zip(&self.rules).map(|(tag, rule)| TagUse {
            tag,
            limit: match rule {
                Rule::Port(_) => 1,
                Rule::Crowd(_, limit) => *limit,
            },
            bearers: rule.counts(pod).into(),
            carriers: carried.contains(rule).into(),
        });
        tags.filter(|tag| tag.bearers + tag.carriers > 0).collect()
    }
}

impl Rule<'_> {
    fn counts(&self, pod: &Pod) -> bool {
        match self {
            Self::Port(port) => pod.host_ports.iter().any(|own| own.clashes_with(port)),
            Self::Crowd(selector, _) => pod.is_selected_by(selector),
        }
    }
}

/// A new node can always be added, so the emptiest host counts as empty and the skew is a limit per node.
fn carried_by_new(member: Member<'_>) -> impl Iterator<Item = Rule<'_>> {
    let over_hosts = |spread: &&Spread| spread.topology_key == label::HOSTNAME;
    let spread = member
        .spread()
        .filter(over_hosts)
        .map(|spread| Rule::Crowd(&spread.selector, spread.max_skew));
    ports_and_repulsion(member.pod, member.anti_affinity()).chain(spread)
}

/// Spread and preferences bind a pod only when it is scheduled.
fn carried_by_other(pod: &Pod) -> impl Iterator<Item = Rule<'_>> {
    ports_and_repulsion(pod, pod.anti_affinity.iter().filter(|term| !term.preferred))
}

fn ports_and_repulsion<'a>(
    pod: &'a Pod,
    terms: impl Iterator<Item = &'a PodAffinity>,
) -> impl Iterator<Item = Rule<'a>> {
    let over_hosts = terms.filter(|term| term.topology_key == label::HOSTNAME);
    let repulsion = over_hosts
        .map(|term| Rule::Crowd(&term.selector, pod.is_selected_by(&term.selector).into()));
    pod.host_ports.iter().map(Rule::Port).chain(repulsion)
}
