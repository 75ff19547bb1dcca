//! Rules between pods: topology spread, affinity and anti-affinity.
//!
//! Each one counts some pods in every *domain*, the nodes that share a value of its topology key, and admits
//! the next pod to the domains whose count lies in a range.

use std::fmt;
use std::ops::Range;

use super::Filter;
use super::marks::Marks;
use crate::{Pod, PodAffinity, PodSelector, Spread, label};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TopologyKind {
    Spread { max_skew: u32, min_domains: u32 },
    AntiAffinity,
    Affinity,
}

impl TopologyKind {
    /// The counts at which a domain admits a pod, given the count in each domain.
    ///
    /// `arriving` is what the pod would add to the count: 1 if its own rule selects it.
    pub fn admitted(self, mut counts: impl Iterator<Item = u32>, arriving: u32) -> Range<u64> {
        match self {
            Self::Spread { max_skew, min_domains } => {
                let (domains, least) = counts.fold((0, u32::MAX), |(n, l), c| (n + 1, l.min(c)));
                let least = if domains >= min_domains.max(1) { least } else { 0 };
                0..(u64::from(least) + u64::from(max_skew) + 1).saturating_sub(arriving.into())
            }
            Self::AntiAffinity => 0..1,
            // The first pod of a group that attracts itself may go anywhere.
            Self::Affinity if arriving > 0 && counts.all(|count| count == 0) => 0..u64::MAX,
            Self::Affinity => 1..u64::MAX,
        }
    }

    /// A node without the topology key is beside no pod, which only anti-affinity accepts.
    pub fn admits_unlabelled(self) -> bool {
        self == Self::AntiAffinity
    }

    pub fn is_spread(self) -> bool {
        matches!(self, Self::Spread { .. })
    }
}

impl fmt::Display for TopologyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spread { .. } => "topology spread",
            Self::AntiAffinity => "pod anti-affinity",
            Self::Affinity => "pod affinity",
        })
    }
}

/// One spread constraint, or one term of affinity or anti-affinity.
#[derive(Debug, Clone, Copy)]
pub struct TopologyRule<'a> {
    pub kind: TopologyKind,
    pub key: &'a str,
    pub preferred: bool,
    pub selector: &'a PodSelector,
    /// The pod that states it.
    pub owner: &'a Pod,
    spread: Option<&'a Spread>,
    /// Anti-affinity as the pods that it selects see it: it counts the pods that state it.
    is_inverse: bool,
}

impl<'a> TopologyRule<'a> {
    /// Those that `owner` states, required or preferred.
    pub fn all_of(owner: &'a Pod) -> impl Iterator<Item = Self> {
        let spreads = owner.spread.iter().map(move |spread| Self {
            kind: TopologyKind::Spread {
                max_skew: spread.max_skew,
                min_domains: spread.min_domains.unwrap_or(1),
            },
            key: &spread.topology_key,
            preferred: spread.preferred,
            selector: &spread.selector,
            owner,
            spread: Some(spread),
            is_inverse: false,
        });
        spreads
            .chain(Self::of_terms(owner, &owner.affinity, TopologyKind::Affinity))
            .chain(Self::of_terms(owner, &owner.anti_affinity, TopologyKind::AntiAffinity))
    }

    /// Those that still bind other pods once `owner` runs: its required anti-affinity.
    pub fn of_running(owner: &'a Pod) -> impl Iterator<Item = Self> {
        Self::of_terms(owner, &owner.anti_affinity, TopologyKind::AntiAffinity)
            .filter(|rule| !rule.preferred)
    }

    /// The distinct ones of `rules`, from [`Self::of_running`], as they bind the pods that their selectors match.
    pub fn inverses(rules: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut rules: Vec<_> = rules.map(|rule| Self { is_inverse: true, ..rule }).collect();
        rules.sort_unstable_by_key(|rule| (rule.selector, rule.key));
        rules.dedup_by_key(|rule| (rule.selector, rule.key));
        rules
    }

    fn of_terms(
        owner: &'a Pod,
        terms: &'a [PodAffinity],
        kind: TopologyKind,
    ) -> impl Iterator<Item = Self> {
        terms.iter().map(move |term| Self {
            kind,
            key: &term.topology_key,
            preferred: term.preferred,
            selector: &term.selector,
            owner,
            spread: None,
            is_inverse: false,
        })
    }

    pub fn is_over_hosts(self) -> bool {
        self.key == label::HOSTNAME
    }

    /// What a pod must match to be counted. For required affinity, kube-scheduler asks for every required term.
    pub fn selectors(self) -> impl Iterator<Item = &'a PodSelector> {
        let is_joint = self.kind == TopologyKind::Affinity && !self.preferred;
        let joint = self.owner.affinity.iter().filter(move |term| is_joint && !term.preferred);
        joint.map(|term| &term.selector).chain((!is_joint).then_some(self.selector))
    }

    pub fn counts(self, pod: &Pod) -> bool {
        if self.is_inverse {
            let is_same =
                |rule: TopologyRule| rule.key == self.key && rule.selector == self.selector;
            return TopologyRule::of_running(pod).any(is_same);
        }
        self.selectors().all(|selector| pod.is_selected_by(selector))
    }

    /// What every pod has that it counts.
    pub(super) fn marks(self) -> Marks {
        self.selectors().filter(|_| !self.is_inverse).map(Marks::required_by).collect()
    }

    /// What a node must pass for its pods and its domain to count.
    ///
    /// Only a spread has any: those of `nodeAffinityPolicy`, which ignores a volume's zone, and of
    /// `nodeTaintsPolicy`. kube-scheduler also passes over a node that lacks the key of any required spread.
    pub fn node_filters(self) -> Vec<Filter<'a>> {
        let (Some(spread), pod) = (self.spread, self.owner) else { return Vec::new() };
        let selectors =
            pod.node_selectors.iter().filter(|s| !s.from_volume && !spread.ignore_node_affinity);
        let others = pod.spread.iter().filter(|other| !other.preferred);
        let keys = others.map(|other| other.topology_key.as_str());
        selectors
            .flat_map(Filter::of_selector)
            .chain(spread.honor_taints.then_some(Filter::Tolerations(&pod.tolerations)))
            .chain(
                keys.filter(|key| ![self.key, label::HOSTNAME].contains(key)).map(Filter::HasLabel),
            )
            .collect()
    }
}
