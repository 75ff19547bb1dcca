//! The workloads to place, with the rules that are in force for each.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spotwright_core::fit::{TopologyKind, TopologyRule};

use super::scoring::Scales;
use crate::{Elasticity, Millicores, Objective, Pod, Policy, Request, Workload};

/// How far a pod's preferences have been given up. They go in the order that Karpenter relaxes them.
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
    /// The step at which a preferred rule of this kind goes.
    fn of(kind: TopologyKind) -> Self {
        match kind {
            TopologyKind::Affinity => Self::PodAffinity,
            TopologyKind::AntiAffinity => Self::PodAntiAffinity,
            TopologyKind::Spread { .. } => Self::Spread,
        }
    }

    pub fn describe(self) -> Option<&'static str> {
        match self {
            Self::Nothing => None,
            Self::PodAffinity => Some("preferred pod affinity"),
            Self::PodAntiAffinity => Some("preferred pod anti-affinity"),
            Self::NodePreferences => Some("preferred node affinity and PreferNoSchedule taints"),
            Self::Spread => Some("ScheduleAnyway topology spread"),
        }
    }
}

/// How the model departs from the request, mostly so that its pods can be placed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Relaxations {
    pub unknown_cap: u32,
    /// The pool share in force: the policy's, or the default as far as it has not given way.
    pub pool_share: Option<f64>,
    pub spread_replicas: bool,
    /// Workloads whose replicas may share a spot node all the same.
    pub together: BTreeSet<String>,
    /// For a plan that is to be compared with another, the scales that that one's work was counted on.
    pub scales: Option<Scales>,
    /// For a bound: a rule that the solver is not exact on is loosened instead of narrowed.
    pub outer: bool,
    /// True when movable nodes' pods are among the workloads, so that those nodes are for the solver to keep.
    pub lifted: bool,
    /// For baselines that know nothing of caps.
    pub ignore_caps: bool,
    /// For the baseline that places pods one at a time, and so needs each workload's own candidates.
    pub pod_by_pod: bool,
    /// If given, the only types to consider apart from those of the last allowed architecture.
    pub shortlist: Option<BTreeSet<String>>,
    pub given_up: BTreeMap<String, GivenUp>,
    /// Workloads cut down to this many pods, since more would break a rule that ties their pods together.
    pub fewer: BTreeMap<String, u32>,
    /// Plans that were given up for a further relaxation.
    pub attempts: usize,
}

impl Relaxations {
    pub fn none(request: &Request) -> Self {
        let Request { policy, workloads, running_nodes, .. } = request;
        let all = workloads.iter().chain(running_nodes.iter().flat_map(|node| &node.pods));
        let cpu = all.map(|pods| pods.pod.requests.cpu.0.saturating_mul(pods.count.into()));
        let pool_share = policy.pool_share(Millicores(cpu.fold(0, u64::saturating_add)));
        let spread_replicas = policy.spread_replicas.unwrap_or(true);
        Self { unknown_cap: policy.unknown_cap, pool_share, spread_replicas, ..Self::default() }
    }

    pub fn without_safety_rules(&self) -> Self {
        Self { pool_share: None, spread_replicas: false, ..self.clone() }
    }
}

pub(crate) struct PendingWorkload<'a> {
    pub id: &'a str,
    /// The id that it shares with its other replicas.
    pub owner: &'a str,
    pub pod: &'a Pod,
    /// Why its speed counts under [`Objective::Auto`]. `None` under the others, for which all pods are alike.
    pub elastic: Option<Elasticity>,
    /// The pods that the request has, and those of them that are to be placed.
    pub requested: u32,
    pub count: u32,
    pub given_up: GivenUp,
}

impl<'a> PendingWorkload<'a> {
    /// In order of id, so that the order of the input does not matter.
    pub fn all(request: &'a Request, relaxations: &Relaxations) -> Vec<Self> {
        let Policy { objective, prefer, .. } = request.policy;
        let pending = |workload @ Workload { id, pod, count, .. }: &'a Workload| Self {
            id,
            owner: workload.owner(),
            elastic: workload.elasticity(prefer).filter(|_| objective == Objective::Auto),
            pod,
            requested: *count,
            count: relaxations.fewer.get(id).copied().unwrap_or(*count),
            given_up: relaxations.given_up.get(id).copied().unwrap_or_default(),
        };
        let wanted = request.workloads.iter().filter(|workload| workload.count > 0);
        wanted.sorted_by_key(|workload| &workload.id).map(pending).collect()
    }

    /// Its required rules between pods, and the preferred ones that it has not given up.
    pub fn rules(&self) -> impl Iterator<Item = TopologyRule<'a>> + use<'a> {
        let given_up = self.given_up;
        TopologyRule::all_of(self.pod)
            .filter(move |rule| !rule.preferred || given_up < GivenUp::of(rule.kind))
    }

    pub fn host_affinity(&self) -> impl Iterator<Item = TopologyRule<'a>> + use<'a> {
        self.rules().filter(|rule| rule.kind == TopologyKind::Affinity && rule.is_over_hosts())
    }

    /// The next preferences that it could give up. `soft_taints` tells whether any NodePool has one.
    pub fn next_to_give_up(&self, soft_taints: bool) -> Option<GivenUp> {
        let of_nodes = soft_taints || !self.pod.preferred_nodes.is_empty();
        let held = self.rules().filter(|rule| rule.preferred).map(|rule| GivenUp::of(rule.kind));
        let held = held.chain(of_nodes.then_some(GivenUp::NodePreferences));
        held.filter(|step| *step > self.given_up).min()
    }
}

/// The pods that new nodes may get: those of `workloads`, and the request's DaemonSets.
pub(crate) fn new_pods<'a>(
    request: &'a Request,
    workloads: &[PendingWorkload<'a>],
) -> impl Iterator<Item = &'a Pod> + Clone {
    let daemons = request.daemon_sets.iter().map(|daemon| &daemon.pod);
    workloads.iter().map(|workload| workload.pod).chain(daemons)
}
