//! Rules that relate a pod to other pods: affinity, anti-affinity and spread.

use std::collections::BTreeSet;

use spotwright_optimizer::{Operator, Pod, PodAffinity, PodSelector, Requirement, Spread};

use super::{PREFERRED, REQUIRED};
use crate::manifests::context::Context;
use crate::manifests::document::Field;
use crate::manifests::error::Error;
use crate::manifests::selector::{label_selector, standard_label};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Topology {
    affinity: Vec<(PodAffinity, Peers)>,
    anti_affinity: Vec<(PodAffinity, Peers)>,
    spread: Vec<(Spread, Peers)>,
}

/// The pods that a rule is about, before the pod's final labels and the namespaces are known.
#[derive(Debug, Clone, PartialEq)]
struct Peers {
    labels: Option<Vec<Requirement>>,
    same_labels: Vec<String>,
    other_labels: Vec<String>,
    namespaces: Vec<String>,
    namespace_labels: Option<Vec<Requirement>>,
}

impl Topology {
    pub fn read(spec: Field, affinity: Field) -> Result<Self, Error> {
        Ok(Self {
            affinity: terms(affinity.get("podAffinity")?)?,
            anti_affinity: terms(affinity.get("podAntiAffinity")?)?,
            spread: spec.get("topologySpreadConstraints")?.each(spread)?,
        })
    }

    pub fn watched_labels(&self, keys: &mut BTreeSet<String>) {
        let terms = self.affinity.iter().chain(&self.anti_affinity).map(|(_, peers)| peers);
        for peers in terms.chain(self.spread.iter().map(|(_, peers)| peers)) {
            keys.extend(peers.labels.iter().flatten().map(|r| r.key.clone()));
            keys.extend(peers.same_labels.iter().chain(&peers.other_labels).cloned());
        }
    }

    /// Sets the pod's rules. Where namespaces' labels are unknown, each rule is taken at its strictest.
    pub fn apply(&self, pod: &mut Pod, context: &Context, caveats: &mut Vec<String>) {
        let mut terms = |terms: &[(PodAffinity, Peers)], unknown_matches: bool| {
            let resolve = |(term, peers): &(PodAffinity, Peers)| {
                let mut term = term.clone();
                term.selector = peers.selector(pod, context, unknown_matches, caveats);
                term
            };
            terms.iter().map(resolve).collect()
        };
        (pod.affinity, pod.anti_affinity) =
            (terms(&self.affinity, false), terms(&self.anti_affinity, true));
        for (spread, peers) in &self.spread {
            let mut spread = spread.clone();
            spread.selector = peers.selector(pod, context, false, caveats);
            pod.spread.push(spread);
        }
    }
}

impl Peers {
    fn read(rule: Field) -> Result<Self, Error> {
        Ok(Self {
            labels: label_selector(rule.get("labelSelector")?)?,
            same_labels: rule.get("matchLabelKeys")?.strings()?,
            other_labels: rule.get("mismatchLabelKeys")?.strings()?,
            namespaces: rule.get("namespaces")?.strings()?,
            namespace_labels: label_selector(rule.get("namespaceSelector")?)?,
        })
    }

    fn selector(
        &self,
        pod: &Pod,
        context: &Context,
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
                    context.namespaces(wanted, &pod.namespace, unknown_matches, caveats);
                names.extend(self.namespaces.iter().cloned());
                Some(names.into_iter().collect())
            }
        };
        selector
    }
}

fn terms(affinity: Field) -> Result<Vec<(PodAffinity, Peers)>, Error> {
    let mut terms =
        affinity.only(&[REQUIRED, PREFERRED])?.get(REQUIRED)?.each(|t| term(t, false))?;
    for weighted in affinity.get(PREFERRED)?.items()? {
        terms.push(term(
            weighted.only(&["weight", "podAffinityTerm"])?.get("podAffinityTerm")?,
            true,
        )?);
    }
    Ok(terms)
}

fn term(rule: Field, preferred: bool) -> Result<(PodAffinity, Peers), Error> {
    rule.without_slips(&["labelSelector", "matchLabelKeys", "namespaces", "namespaceSelector"])?;
    let mut term = PodAffinity::default();
    term.topology_key = topology_key(rule)?;
    term.preferred = preferred;
    Ok((term, Peers::read(rule)?))
}

fn spread(rule: Field) -> Result<(Spread, Peers), Error> {
    rule.without_slips(&["labelSelector", "matchLabelKeys", "minDomains", "whenUnsatisfiable"])?;
    let honors = |key| rule.get(key)?.choice(&[("Honor", true), ("Ignore", false)]);
    let positive = |key| rule.get(key)?.integer(1, i32::MAX.into());
    let actions = [("DoNotSchedule", false), ("ScheduleAnyway", true)];
    let mut spread = Spread::default();
    spread.topology_key = topology_key(rule)?;
    spread.max_skew = positive("maxSkew")?.ok_or_else(|| rule.error("maxSkew is missing"))?;
    spread.min_domains = positive("minDomains")?;
    spread.preferred = rule.get("whenUnsatisfiable")?.choice(&actions)?.unwrap_or(false);
    spread.ignore_node_affinity = honors("nodeAffinityPolicy")? == Some(false);
    spread.honor_taints = honors("nodeTaintsPolicy")? == Some(true);
    Ok((spread, Peers::read(rule)?))
}

fn topology_key(rule: Field) -> Result<String, Error> {
    Ok(standard_label(rule.get("topologyKey")?.required_text()?).into())
}
