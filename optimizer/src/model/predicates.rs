//! Which candidates one pod may use, as a series of named rules, so that a refusal can say which one it was.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use spotwright_solver::Size;

use super::candidates::{Candidate, CandidateSet, Candidates};
use super::label_keys::Facet;
use super::members::{GivenUp, Member};
use super::rooms::{Rooms, tolerates};
use crate::{Error, InstanceType, Operator, Pod, Policy, Requirement, RunningNode, TaintEffect};

/// A rule, and the candidates that pass it.
#[derive(Clone)]
pub(crate) struct Predicate {
    pub rule: String,
    pub candidates: Rc<CandidateSet>,
}

pub(crate) struct Gatekeeper<'a, 'm> {
    pub candidates: &'m Candidates<'a>,
    pub rooms: &'m Rooms<'a>,
    pub policy: &'a Policy,
    /// Candidates that are not sold out or cordoned.
    pub open: Rc<CandidateSet>,
    pub known: HashMap<String, Rc<CandidateSet>>,
    pub warnings: BTreeSet<String>,
}

/// Whether a rule asks for this type or its family by name.
pub(crate) fn names_type(rule: &Requirement, instance_type: &InstanceType) -> bool {
    let about_type = rule.key.ends_with("/instance-type") || rule.key.ends_with("/instance-family");
    about_type
        && rule.operator == Operator::In
        && rule
            .values
            .iter()
            .any(|value| *value == instance_type.name || *value == instance_type.family)
}

impl Gatekeeper<'_, '_> {
    /// The rules for a pod of `size`. `own_template` is the only one that it may use, if any.
    pub fn predicates(
        &mut self,
        member: Member,
        size: &Size,
        own_template: Option<usize>,
    ) -> Result<Vec<Predicate>, Error> {
        let (candidates, pod) = (self.candidates, member.pod);
        let mut predicates = Vec::new();
        if let Some(own) = own_template.filter(|_| candidates.templates.len() > 1) {
            predicates.push(self.predicate("a pool of its own".into(), own, |_| {
                candidates.select(|candidate| candidate.template as usize == own, |_| true)
            }));
        }
        for selector in &pod.node_selectors {
            match &selector.terms[..] {
                [term] if !term.is_empty() => {
                    predicates.extend(term.iter().map(|rule| Predicate {
                        rule: format!("{}: {rule}", selector.origin),
                        candidates: candidates.meeting(rule),
                    }))
                }
                _ => predicates.push(Predicate {
                    rule: selector.origin.clone(),
                    candidates: Rc::new(candidates.selected_by(selector)),
                }),
            }
        }
        self.taint_gate(pod, &mut predicates);
        self.hardware_gates(member, &mut predicates)?;
        for &(resource, amount) in size.needs.iter().rev() {
            let rule = format!("room for {}", self.rooms.resources[resource].describe(amount));
            predicates.push(self.predicate(rule, amount, |keeper| {
                keeper.rooms.holding(&Size { needs: vec![(resource, amount)], tags: Vec::new() })
            }));
        }
        if !size.tags.is_empty() {
            let candidates =
                Rc::new(self.rooms.holding(&Size { needs: Vec::new(), tags: size.tags.clone() }));
            predicates.push(Predicate { rule: "its host ports, anti-affinity and spread over hosts, given the pods already there".into(), candidates });
        }
        self.policy_gates(pod, &mut predicates);
        self.min_values_gate(&mut predicates);
        predicates.push(Predicate {
            rule: "the caps and NodePool limits".into(),
            candidates: self.open.clone(),
        });
        Ok(predicates)
    }

    /// Narrows the new candidates in `allowed` to what the pod prefers, as far as any remain.
    pub fn apply_preferences(&mut self, member: Member, allowed: &mut CandidateSet) {
        if member.given_up >= GivenUp::NodePreferences {
            return;
        }
        let (candidates, pod) = (self.candidates, member.pod);
        let mut narrow = |mut preferred: CandidateSet| {
            preferred.insert_range(candidates.new.len()..);
            preferred.intersect_with(allowed);
            let any_new = preferred.contains_any_in_range(..candidates.new.len());
            if any_new {
                *allowed = preferred;
            }
            any_new
        };
        let mut terms: Vec<_> = pod.preferred_nodes.iter().collect();
        terms.sort_by_key(|term| (std::cmp::Reverse(term.weight), *term));
        for term in
            terms.into_iter().filter(|term| !narrow(candidates.meeting_all(&term.requirements)))
        {
            let rules: Vec<_> = term.requirements.iter().map(Requirement::to_string).collect();
            self.warnings.insert(format!(
                "{}: no node that it can use meets its preferred node affinity {}",
                member.workload.id,
                rules.join(" and ")
            ));
        }
        let put_off = |candidate: &Candidate| {
            let mut soft = candidates
                .template_of(candidate)
                .taints()
                .iter()
                .filter(|taint| taint.effect == TaintEffect::PreferNoSchedule);
            soft.any(|taint| !pod.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
        };
        if candidates.templates.iter().any(|template| !template.taints().is_empty()) {
            narrow(candidates.select(|candidate| !put_off(candidate), |_| true));
        }
    }

    /// A predicate whose candidates depend only on its rule and `detail`, and so are worked out once.
    fn predicate(
        &mut self,
        rule: String,
        detail: impl std::fmt::Debug,
        candidates: impl FnOnce(&Self) -> CandidateSet,
    ) -> Predicate {
        let key = format!("{rule}{detail:?}");
        let candidates = self.known.get(&key).cloned().unwrap_or_else(|| Rc::new(candidates(self)));
        self.known.insert(key, candidates.clone());
        Predicate { rule, candidates }
    }

    fn taint_gate(&mut self, pod: &Pod, predicates: &mut Vec<Predicate>) {
        let candidates = self.candidates;
        let taints = candidates.templates.iter().flat_map(|template| template.taints());
        let refused: BTreeSet<String> = taints
            .filter(|taint| !tolerates(pod, std::slice::from_ref(taint)))
            .map(ToString::to_string)
            .collect();
        if !refused.is_empty() || !candidates.running.is_empty() {
            let rule = format!(
                "its tolerations, against the taints {}",
                Vec::from_iter(refused).join(", ")
            );
            let select = |_: &Self| {
                candidates.select(
                    |candidate| tolerates(pod, candidates.template_of(candidate).taints()),
                    |node| tolerates(pod, &node.taints),
                )
            };
            predicates.push(self.predicate(rule, &pod.tolerations, select));
        }
    }

    fn hardware_gates(
        &mut self,
        member: Member,
        predicates: &mut Vec<Predicate>,
    ) -> Result<(), Error> {
        let (candidates, hardware) = (self.candidates, &member.pod.hardware);
        let by_type = |passes: &dyn Fn(&InstanceType) -> bool| {
            candidates.select(
                |candidate| passes(candidates.type_of(candidate)),
                |node| candidates.kind_of(node).is_some_and(|kind| passes(candidates.types[kind])),
            )
        };
        if let Some(least) = hardware.min_gpu_memory {
            let passes = |kind: &InstanceType| {
                kind.gpu.as_ref().and_then(|gpu| gpu.memory).is_some_and(|memory| memory >= least)
            };
            predicates.push(self.predicate(
                format!("spotwright.io/min-gpu-memory: {} GiB", least.gib()),
                least,
                |_| by_type(&passes),
            ));
        }
        if let Some(family) = &hardware.min_cpu_score {
            let measured = |kind: &InstanceType| {
                kind.scores.cpu.filter(|score| !score.inferred).map(|score| score.value)
            };
            let in_family = |kind: &InstanceType| kind.family.eq_ignore_ascii_case(family);
            let scores = candidates
                .types
                .iter()
                .filter(|kind| in_family(kind))
                .filter_map(|kind| Some(kind.scores.cpu?.value));
            let least = scores.reduce(f64::min).ok_or_else(|| {
                let field = format!("{}: spotwright.io/min-cpu-score", member.workload.id);
                let families: BTreeSet<&str> = candidates
                    .types
                    .iter()
                    .filter(|kind| kind.scores.cpu.is_some())
                    .map(|kind| &*kind.family)
                    .collect();
                Error::invalid(
                    field,
                    format!(
                        "{family:?} is not a family with a score in this market; choose from {}",
                        Vec::from_iter(families).join(", ")
                    ),
                )
            })?;
            let unscored =
                candidates.types.iter().filter(|kind| measured(kind).is_none() && !in_family(kind));
            let unscored =
                Vec::from_iter(unscored.map(|kind| &*kind.family).collect::<BTreeSet<_>>());
            if !unscored.is_empty() {
                self.warnings.insert(format!(
                    "min-cpu-score {family} leaves out types with no measured score, in the families {}",
                    crate::prose::list(&unscored)
                ));
            }
            let passes = |kind: &InstanceType| {
                in_family(kind) || measured(kind).is_some_and(|score| score >= least)
            };
            predicates.push(self.predicate(
                format!("spotwright.io/min-cpu-score: {family}"),
                (),
                |_| by_type(&passes),
            ));
        }
        if let Some(limit) = hardware.max_interruption {
            let calm = |offering: &crate::Offering| {
                offering.risk.is_some_and(|risk| risk <= limit + 1e-12)
            };
            let pool_is_calm = |node: &RunningNode| {
                let Some((kind, zone)) = candidates.kind_of(node).zip(candidates.zone_of(node))
                else {
                    return false;
                };
                let mut offerings = candidates.types[kind].offerings.iter();
                offerings.any(|offering| {
                    offering.capacity_type == crate::CapacityType::Spot
                        && offering.zone == candidates.zones[zone].id
                        && calm(offering)
                })
            };
            let unbanded = candidates
                .new
                .iter()
                .filter(|candidate| candidate.is_spot() && candidate.offering.risk.is_none());
            let unbanded: BTreeSet<&str> =
                unbanded.map(|candidate| candidates.type_of(candidate).family.as_str()).collect();
            if !unbanded.is_empty() {
                self.warnings.insert(format!(
                    "max-interruption leaves out spot pools with no risk band, in the families {}",
                    crate::prose::list(&Vec::from_iter(unbanded))
                ));
            }
            let new = candidates
                .new
                .iter()
                .map(|candidate| !candidate.is_spot() || calm(candidate.offering));
            let running = candidates
                .running
                .iter()
                .map(|node| !super::candidates::is_spot(node) || pool_is_calm(node));
            predicates.push(self.predicate(
                format!("spotwright.io/max-interruption: {}", crate::prose::percent(limit)),
                limit,
                |_| candidates.collect(new.chain(running)),
            ));
        }
        Ok(())
    }

    /// The policy's defaults, which yield to a pod's or a NodePool's own word.
    fn policy_gates(&mut self, pod: &Pod, predicates: &mut Vec<Predicate>) {
        let (candidates, policy) = (self.candidates, self.policy);
        let about_arch =
            |rule: &Requirement| Facet::of(&rule.key, candidates.market) == Facet::Arch;
        let own: Vec<&Requirement> =
            pod.required_on_node().filter(|rule| rule.key.contains("/instance-")).collect();
        let named = |candidate: &Candidate| {
            own.iter()
                .copied()
                .chain(&candidates.template_of(candidate).requirements)
                .any(|rule| names_type(rule, candidates.type_of(candidate)))
        };
        if !pod.required_on_node().any(about_arch) {
            let allowed = |arch: &String| policy.architectures.contains(arch);
            let new = |candidate: &Candidate| {
                allowed(&candidates.type_of(candidate).arch)
                    || candidates.template_of(candidate).requirements.iter().any(about_arch)
                    || named(candidate)
            };
            // kube-scheduler knows nothing of the policy, so any running node will do.
            predicates.push(self.predicate(
                format!(
                    "the allowed architectures ({}); see --arch",
                    policy.architectures.join(", ")
                ),
                &own,
                |_| candidates.select(new, |_| true),
            ));
        }
        if !policy.allow_burstable {
            let select = |_: &Self| {
                candidates.select(
                    |candidate| !candidates.type_of(candidate).burstable || named(candidate),
                    |_| true,
                )
            };
            predicates.push(self.predicate(
                "the rule against burstable types; see --allow-burstable".into(),
                &own,
                select,
            ));
        }
    }

    /// Karpenter refuses a NodePool to a pod for which too few of its types remain.
    fn min_values_gate(&self, predicates: &mut Vec<Predicate>) {
        let candidates = self.candidates;
        for (index, template) in (0..).zip(&candidates.templates) {
            for (rule, least) in
                template.requirements.iter().filter_map(|rule| Some((rule, rule.min_values?)))
            {
                let (allowed, facet) =
                    (passing(candidates, predicates), Facet::of(&rule.key, candidates.market));
                let own = allowed
                    .ones()
                    .filter_map(|candidate| candidates.new.get(candidate))
                    .filter(|candidate| candidate.template == index);
                let values: BTreeSet<&str> = own
                    .filter_map(|candidate| candidates.new_label(candidate, facet, &rule.key))
                    .collect();
                if values.len() < least as usize {
                    let rule = format!(
                        "minValues {least} on {} of NodePool {}",
                        rule.key,
                        template.pool.map_or("", |pool| &pool.name)
                    );
                    predicates.push(Predicate {
                        rule,
                        candidates: Rc::new(
                            candidates.select(|candidate| candidate.template != index, |_| true),
                        ),
                    });
                }
            }
        }
    }
}

pub(crate) fn passing(candidates: &Candidates, predicates: &[Predicate]) -> CandidateSet {
    let mut set = candidates.all();
    predicates.iter().for_each(|predicate| set.intersect_with(&predicate.candidates));
    set
}

/// The first rule after which none of `candidates` is left.
pub(crate) fn blocking(mut candidates: CandidateSet, predicates: &[Predicate]) -> Option<&str> {
    let blocks = |predicate: &&Predicate| {
        candidates.intersect_with(&predicate.candidates);
        candidates.is_clear()
    };
    predicates.iter().find(blocks).map(|predicate| predicate.rule.as_str())
}
