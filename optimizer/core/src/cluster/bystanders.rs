//! Running pods that have no bearing on a plan but for the room that they take.
//!
//! A scale-up of one workload is planned beside thousands of such pods. Each node lists them as one sum, so that
//! copying and reading them does not take longer than the search.

use std::collections::HashSet;

use crate::fit::TopologyRule;
use crate::{Pod, Resources, SelectorIndex, Workload};

/// The id of the sums. No workload has such a namespace.
const ID: &str = "*/Pod/*";

/// Tells which running pods are bystanders to some pending ones.
pub(super) struct Bystanders<'a> {
    owners: HashSet<&'a str>,
    selectors: SelectorIndex<'a>,
}

impl<'a> Bystanders<'a> {
    /// `None` if a rule of `pending` would count the sums themselves.
    pub fn to(pending: &'a [Workload]) -> Option<Self> {
        let rules = pending.iter().flat_map(|workload| TopologyRule::all_of(&workload.pod));
        let selectors = SelectorIndex::new(rules.map(|rule| rule.selector));
        let owners = pending.iter().map(Workload::owner).collect();
        selectors.selecting(&Pod::default()).is_empty().then_some(Self { owners, selectors })
    }

    pub fn include(&self, owner: &str, pod: &Pod) -> bool {
        pod.requests == Resources::new(pod.requests.cpu, pod.requests.memory)
            && pod.host_ports.is_empty()
            && pod.anti_affinity.is_empty()
            && !self.owners.contains(owner)
            && self.selectors.selecting(pod).is_empty()
    }
}

/// Some bystanders on one node.
#[derive(Default)]
pub(super) struct Sum {
    pods: u32,
    requests: Resources,
}

impl Sum {
    pub fn add(&mut self, pod: &Pod) {
        self.pods += 1;
        self.requests.grow(&pod.requests);
    }

    /// One pod with all the requests, and the others with none.
    pub fn workloads(self) -> impl Iterator<Item = Workload> {
        let parts = [
            (self.pods.min(1), self.requests),
            (self.pods.saturating_sub(1), Resources::default()),
        ];
        parts.into_iter().filter(|(count, _)| *count > 0).map(|(count, requests)| Workload {
            id: ID.into(),
            count,
            pod: Pod { requests, ..Pod::default() },
            elastic: None,
        })
    }
}
