//! Rules that relate a pod to other pods: affinity, anti-affinity and spread.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{
    PodAffinityTerm, PodSpec, TopologySpreadConstraint, WeightedPodAffinityTerm,
};
use spotwright_core::{Operator, Pod, PodAffinity, PodSelector, Requirement, Spread};

use crate::error::Error;
use crate::objects::References;
use crate::objects::selector::{label_selector, standard_label};
use crate::objects::value::{choice, count_within, text};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Topology {
    affinity: Vec<(PodAffinity, Peers)>,
    anti_affinity: Vec<(PodAffinity, Peers)>,
    spread: Vec<(Spread, Peers)>,
}

/// The pods that a rule is about, before the pod's final labels and the namespaces are known.
#[derive(Debug, Clone, Default, PartialEq)]
struct Peers {
    labels: Option<Vec<Requirement>>,
    same_labels: Vec<String>,
    other_labels: Vec<String>,
    namespaces: Vec<String>,
    namespace_labels: Option<Vec<Requirement>>,
}

impl Topology {
    pub fn read(spec: &PodSpec) -> Result<Self, Error> {
        let affinity = spec.affinity.clone().unwrap_or_default();
        let near = affinity.pod_affinity.unwrap_or_default();
        let far = affinity.pod_anti_affinity.unwrap_or_default();
        let constraints = spec.topology_spread_constraints.iter().flatten();
        Ok(Self {
            affinity: terms(
                near.required_during_scheduling_ignored_during_execution,
                near.preferred_during_scheduling_ignored_during_execution,
            )?,
            anti_affinity: terms(
                far.required_during_scheduling_ignored_during_execution,
                far.preferred_during_scheduling_ignored_during_execution,
            )?,
            spread: constraints.map(spread).collect::<Result<_, _>>()?,
        })
    }

    /// Adds the keys of the pod labels that its rules look at.
    pub fn watched_labels(&self, keys: &mut BTreeSet<String>) {
        let terms = self.affinity.iter().chain(&self.anti_affinity).map(|(_, peers)| peers);
        for peers in terms.chain(self.spread.iter().map(|(_, peers)| peers)) {
            keys.extend(peers.labels.iter().flatten().map(|r| r.key.clone()));
            keys.extend(peers.same_labels.iter().chain(&peers.other_labels).cloned());
        }
    }

    /// Sets the pod's rules. Where namespaces' labels are unknown, each rule is taken at its strictest.
    pub fn apply(&self, pod: &mut Pod, references: &References, caveats: &mut Vec<String>) {
        let mut terms = |terms: &[(PodAffinity, Peers)], unknown_matches: bool| {
            let resolve = |(term, peers): &(PodAffinity, Peers)| {
                let mut term = term.clone();
                term.selector = peers.selector(pod, references, unknown_matches, caveats);
                term
            };
            terms.iter().map(resolve).collect()
        };
        (pod.affinity, pod.anti_affinity) =
            (terms(&self.affinity, false), terms(&self.anti_affinity, true));
        for (spread, peers) in &self.spread {
            let mut spread = spread.clone();
            spread.selector = peers.selector(pod, references, false, caveats);
            pod.spread.push(spread);
        }
    }
}

impl Peers {
    fn selector(
        &self,
        pod: &Pod,
        references: &References,
        unknown_matches: bool,
        caveats: &mut Vec<String>,
    ) -> PodSelector {
        let mut selector = PodSelector::default();
        let Some(labels) = &self.labels else {
            selector.namespaces = Some(Vec::new());
            return selector;
        };
        // A set, since the API server has already merged these keys into a live pod's selector.
        let mut requirements: BTreeSet<_> = labels.iter().cloned().collect();
        for (keys, operator) in
            [(&self.same_labels, Operator::In), (&self.other_labels, Operator::NotIn)]
        {
            let own = keys.iter().filter_map(|key| pod.labels.get_key_value(key));
            requirements.extend(own.map(|(key, value)| Requirement::new(key, operator, [value])));
        }
        selector.requirements = requirements.into_iter().collect();
        selector.namespaces = match &self.namespace_labels {
            None if self.namespaces.is_empty() => Some(vec![pod.namespace.clone()]),
            None => Some(self.namespaces.clone()),
            Some(wanted) if wanted.is_empty() => None,
            Some(wanted) => {
                let mut names =
                    references.namespaces(wanted, &pod.namespace, unknown_matches, caveats);
                names.extend(self.namespaces.iter().cloned());
                Some(names.into_iter().collect())
            }
        };
        selector
    }
}

fn terms(
    required: Option<Vec<PodAffinityTerm>>,
    preferred: Option<Vec<WeightedPodAffinityTerm>>,
) -> Result<Vec<(PodAffinity, Peers)>, Error> {
    let required = required.into_iter().flatten().map(|rule| term(rule, false));
    let preferred = preferred.into_iter().flatten().map(|rule| term(rule.pod_affinity_term, true));
    required.chain(preferred).collect()
}

fn term(rule: PodAffinityTerm, preferred: bool) -> Result<(PodAffinity, Peers), Error> {
    let mut term = PodAffinity::default();
    (term.topology_key, term.preferred) = (standard_label(&rule.topology_key).into(), preferred);
    let peers = Peers {
        labels: label_selector(&rule.label_selector)?,
        same_labels: rule.match_label_keys.unwrap_or_default(),
        other_labels: rule.mismatch_label_keys.unwrap_or_default(),
        namespaces: rule.namespaces.unwrap_or_default(),
        namespace_labels: label_selector(&rule.namespace_selector)?,
    };
    Ok((term, peers))
}

fn spread(rule: &TopologySpreadConstraint) -> Result<(Spread, Peers), Error> {
    let honors = |field, policy| choice(field, text(policy), &[("Honor", true), ("Ignore", false)]);
    let positive = |field, count| count_within(field, count, 1, i32::MAX.unsigned_abs());
    let actions = [("DoNotSchedule", false), ("ScheduleAnyway", true)];
    let mut spread = Spread::default();
    spread.topology_key = standard_label(&rule.topology_key).into();
    spread.max_skew = positive("maxSkew", Some(rule.max_skew))?.unwrap_or(1);
    spread.min_domains = positive("minDomains", rule.min_domains)?;
    spread.preferred =
        choice("whenUnsatisfiable", &rule.when_unsatisfiable, &actions)? == Some(true);
    spread.ignore_node_affinity =
        honors("nodeAffinityPolicy", &rule.node_affinity_policy)? == Some(false);
    spread.honor_taints = honors("nodeTaintsPolicy", &rule.node_taints_policy)? == Some(true);
    let peers = Peers {
        labels: label_selector(&rule.label_selector)?,
        same_labels: rule.match_label_keys.clone().unwrap_or_default(),
        ..Peers::default()
    };
    Ok((spread, peers))
}
