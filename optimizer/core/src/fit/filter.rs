//! What a pod asks of a node's labels and taints.

use crate::{Labels, NodeSelector, Pod, Requirement, Taint, TaintEffect, Toleration};

/// One rule that a node passes or fails whatever else runs on it.
///
/// Equal filters pass the same nodes, so the planner evaluates each one once for all pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Filter<'a> {
    Requirement(&'a Requirement),
    /// The terms of a node selector.
    AnyTerm(&'a [Vec<Requirement>]),
    HasLabel(&'a str),
    /// Against the taints that keep pods off.
    Tolerations(&'a [Toleration]),
    /// Against `PreferNoSchedule` taints.
    SoftTolerations(&'a [Toleration]),
}

impl<'a> Filter<'a> {
    /// A selector with one term is split into its requirements, so that a message can name the one that fails.
    pub fn of_selector(selector: &'a NodeSelector) -> impl Iterator<Item = Self> {
        let (requirements, whole) = match &selector.terms[..] {
            [term] if !term.is_empty() => (&term[..], None),
            terms => (&[][..], Some(Self::AnyTerm(terms))),
        };
        requirements.iter().map(Self::Requirement).chain(whole)
    }

    pub fn passes<'v>(self, label: impl Fn(&str) -> Option<&'v str>, taints: &[Taint]) -> bool {
        match self {
            Self::Requirement(requirement) => requirement.allows(label(&requirement.key)),
            Self::AnyTerm(terms) => NodeSelector::any_term_selects(terms, label),
            Self::HasLabel(key) => label(key).is_some(),
            Self::Tolerations(_) | Self::SoftTolerations(_) => {
                !taints.iter().any(|taint| self.fails_on(taint))
            }
        }
    }

    pub fn matches(self, labels: &Labels, taints: &[Taint]) -> bool {
        self.passes(|key| labels.get(key).map(String::as_str), taints)
    }

    fn fails_on(self, taint: &Taint) -> bool {
        match (self, taint.effect == TaintEffect::PreferNoSchedule) {
            (Self::Tolerations(tolerations), false)
            | (Self::SoftTolerations(tolerations), true) => {
                !tolerations.iter().any(|toleration| toleration.tolerates(taint))
            }
            _ => false,
        }
    }

    /// What a message calls it. `taints` are those of the nodes in question.
    pub fn describe<'t>(self, origin: &str, taints: impl Iterator<Item = &'t Taint>) -> String {
        match self {
            Self::Requirement(requirement) => format!("{origin}: {requirement}"),
            Self::AnyTerm(_) | Self::HasLabel(_) => origin.into(),
            Self::Tolerations(_) | Self::SoftTolerations(_) => {
                let mut failed: Vec<_> =
                    taints.filter(|taint| self.fails_on(taint)).map(Taint::to_string).collect();
                failed.sort_unstable();
                failed.dedup();
                format!("{origin}, against the taints {}", failed.join(", "))
            }
        }
    }
}

/// The filters that a node must pass for `pod`, each after the part of the pod that states it.
pub fn filters(pod: &Pod) -> impl Iterator<Item = (&str, Filter<'_>)> {
    let selectors = pod.node_selectors.iter().flat_map(|selector| {
        Filter::of_selector(selector).map(|filter| (selector.origin.as_str(), filter))
    });
    selectors.chain([("its tolerations", Filter::Tolerations(&pod.tolerations))])
}

/// Whether a node with these labels and taints passes all the pod's [`filters`].
pub fn may_run(pod: &Pod, labels: &Labels, taints: &[Taint]) -> bool {
    filters(pod).all(|(_, filter)| filter.matches(labels, taints))
}

pub fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    !Filter::Tolerations(&pod.tolerations).fails_on(taint)
}
