//! The workloads to place, with the rules that are in force for each.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Pod, PodAffinity, PodSelector, Request, Spread, Workload};

/// How many of a pod's preferences have been given up. They go in the order that Karpenter relaxes them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GivenUp {
    #[default]
    Nothing,
    PodAffinity,
    PodAntiAffinity,
    NodePreferences,
    Spread,
}

impl GivenUp {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::PodAffinity => "preferred pod affinity",
            Self::PodAntiAffinity => "preferred pod anti-affinity",
            Self::NodePreferences => "preferred node affinity and PreferNoSchedule taints",
            Self::Spread => "ScheduleAnyway topology spread",
        }
    }
}

/// What a request has conceded so that its pods can be placed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Concessions {
    pub unknown_cap: u32,
    /// For baselines that know nothing of caps.
    pub ignore_caps: bool,
    /// For the baseline that places pods one at a time, and so needs each member's own candidates.
    pub pod_by_pod: bool,
    /// If given, the only types to consider apart from those of the last allowed architecture.
    pub shortlist: Option<BTreeSet<String>>,
    pub given_up: BTreeMap<String, GivenUp>,
    /// Workloads cut down to this many pods, since more would break a rule that ties their pods together.
    pub fewer: BTreeMap<String, u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub workload: &'a Workload,
    pub pod: &'a Pod,
    pub count: u32,
    pub given_up: GivenUp,
}

impl<'a> Member<'a> {
    /// In order of id, so that the order of the input does not matter.
    pub fn all(request: &'a Request, concessions: &Concessions) -> Vec<Self> {
        let wanted = request.workloads.iter().filter(|workload| workload.count > 0);
        let mut members: Vec<_> = wanted
            .map(|workload| Self {
                workload,
                pod: &workload.pod,
                count: concessions.fewer.get(&workload.id).copied().unwrap_or(workload.count),
                given_up: concessions.given_up.get(&workload.id).copied().unwrap_or_default(),
            })
            .collect();
        members.sort_by_key(|member| &member.workload.id);
        members
    }

    pub fn affinity(self) -> impl Iterator<Item = &'a PodAffinity> {
        self.pod
            .affinity
            .iter()
            .filter(move |term| !term.preferred || self.given_up < GivenUp::PodAffinity)
    }

    /// What a pod must match to count for `term`. To kube-scheduler, a partner is a pod that meets every required term.
    pub fn partner_selectors(self, term: &'a PodAffinity) -> Vec<&'a PodSelector> {
        let required = self.pod.affinity.iter().filter(|other| !other.preferred && !term.preferred);
        let mut selectors: Vec<_> = required.chain([term]).map(|term| &term.selector).collect();
        selectors.sort_unstable();
        selectors.dedup();
        selectors
    }

    pub fn anti_affinity(self) -> impl Iterator<Item = &'a PodAffinity> {
        self.pod
            .anti_affinity
            .iter()
            .filter(move |term| !term.preferred || self.given_up < GivenUp::PodAntiAffinity)
    }

    pub fn spread(self) -> impl Iterator<Item = &'a Spread> {
        self.pod
            .spread
            .iter()
            .filter(move |spread| !spread.preferred || self.given_up < GivenUp::Spread)
    }

    /// The next preferences that it could give up. `soft_taints` tells whether any NodePool has one.
    pub fn next_to_give_up(self, soft_taints: bool) -> Option<GivenUp> {
        let held = [
            (GivenUp::PodAffinity, self.pod.affinity.iter().any(|term| term.preferred)),
            (GivenUp::PodAntiAffinity, self.pod.anti_affinity.iter().any(|term| term.preferred)),
            (GivenUp::NodePreferences, soft_taints || !self.pod.preferred_nodes.is_empty()),
            (GivenUp::Spread, self.pod.spread.iter().any(|spread| spread.preferred)),
        ];
        held.into_iter()
            .find(|(level, held)| *held && *level > self.given_up)
            .map(|(level, _)| level)
    }
}
