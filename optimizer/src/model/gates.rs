//! Which sites one pod may use, as a series of named rules, so that a refusal can say which one it was.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use spotwright_solver::Size;

use super::label_keys::Facet;
use super::members::{GivenUp, Member};
use super::rooms::{Rooms, tolerates};
use super::sites::{Site, SiteSet, Sites};
use crate::{Error, InstanceType, Operator, Pod, Policy, Requirement, RunningNode, TaintEffect};

/// A rule, and the sites that pass it.
#[derive(Clone)]
pub(crate) struct Gate {
    pub rule: String,
    pub sites: Rc<SiteSet>,
}

pub(crate) struct Gatekeeper<'a, 'm> {
    pub sites: &'m Sites<'a>,
    pub rooms: &'m Rooms<'a>,
    pub policy: &'a Policy,
    /// Sites that are not sold out or cordoned.
    pub open: Rc<SiteSet>,
    pub known: HashMap<String, Rc<SiteSet>>,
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
    pub fn gates(
        &mut self,
        member: Member,
        size: &Size,
        own_template: Option<usize>,
    ) -> Result<Vec<Gate>, Error> {
        let (sites, pod) = (self.sites, member.pod);
        let mut gates = Vec::new();
        if let Some(own) = own_template.filter(|_| sites.templates.len() > 1) {
            gates.push(self.gate("a pool of its own".into(), own, |_| {
                sites.select(|site| site.template as usize == own, |_| true)
            }));
        }
        for selector in &pod.node_selectors {
            match &selector.terms[..] {
                [term] if !term.is_empty() => gates.extend(term.iter().map(|rule| Gate {
                    rule: format!("{}: {rule}", selector.origin),
                    sites: sites.meeting(rule),
                })),
                _ => gates.push(Gate {
                    rule: selector.origin.clone(),
                    sites: Rc::new(sites.selected_by(selector)),
                }),
            }
        }
        self.taint_gate(pod, &mut gates);
        self.hardware_gates(member, &mut gates)?;
        for &(resource, amount) in size.needs.iter().rev() {
            let rule = format!("room for {}", self.rooms.resources[resource].describe(amount));
            gates.push(self.gate(rule, amount, |keeper| {
                keeper.rooms.holding(&Size { needs: vec![(resource, amount)], tags: Vec::new() })
            }));
        }
        if !size.tags.is_empty() {
            let sites =
                Rc::new(self.rooms.holding(&Size { needs: Vec::new(), tags: size.tags.clone() }));
            gates.push(Gate { rule: "its host ports, anti-affinity and spread over hosts, given the pods already there".into(), sites });
        }
        self.policy_gates(pod, &mut gates);
        self.min_values_gate(&mut gates);
        gates.push(Gate { rule: "the caps and NodePool limits".into(), sites: self.open.clone() });
        Ok(gates)
    }

    /// Narrows the new sites in `allowed` to what the pod prefers, as far as any remain.
    pub fn apply_preferences(&mut self, member: Member, allowed: &mut SiteSet) {
        if member.given_up >= GivenUp::NodePreferences {
            return;
        }
        let (sites, pod) = (self.sites, member.pod);
        let mut narrow = |mut preferred: SiteSet| {
            preferred.insert_range(sites.new.len()..);
            preferred.intersect_with(allowed);
            let any_new = preferred.contains_any_in_range(..sites.new.len());
            if any_new {
                *allowed = preferred;
            }
            any_new
        };
        let mut terms: Vec<_> = pod.preferred_nodes.iter().collect();
        terms.sort_by_key(|term| (std::cmp::Reverse(term.weight), *term));
        for term in terms.into_iter().filter(|term| !narrow(sites.meeting_all(&term.requirements)))
        {
            let rules: Vec<_> = term.requirements.iter().map(Requirement::to_string).collect();
            self.warnings.insert(format!(
                "{}: no node that it can use meets its preferred node affinity {}",
                member.workload.id,
                rules.join(" and ")
            ));
        }
        let put_off = |site: &Site| {
            let mut soft = sites
                .template_of(site)
                .taints()
                .iter()
                .filter(|taint| taint.effect == TaintEffect::PreferNoSchedule);
            soft.any(|taint| !pod.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
        };
        if sites.templates.iter().any(|template| !template.taints().is_empty()) {
            narrow(sites.select(|site| !put_off(site), |_| true));
        }
    }

    /// A gate whose sites depend only on its rule and `detail`, and so are worked out once.
    fn gate(
        &mut self,
        rule: String,
        detail: impl std::fmt::Debug,
        sites: impl FnOnce(&Self) -> SiteSet,
    ) -> Gate {
        let key = format!("{rule}{detail:?}");
        let sites = self.known.get(&key).cloned().unwrap_or_else(|| Rc::new(sites(self)));
        self.known.insert(key, sites.clone());
        Gate { rule, sites }
    }

    fn taint_gate(&mut self, pod: &Pod, gates: &mut Vec<Gate>) {
        let sites = self.sites;
        let taints = sites.templates.iter().flat_map(|template| template.taints());
        let refused: BTreeSet<String> = taints
            .filter(|taint| !tolerates(pod, std::slice::from_ref(taint)))
            .map(ToString::to_string)
            .collect();
        if !refused.is_empty() || !sites.running.is_empty() {
            let rule = format!(
                "its tolerations, against the taints {}",
                Vec::from_iter(refused).join(", ")
            );
            let select = |_: &Self| {
                sites.select(
                    |site| tolerates(pod, sites.template_of(site).taints()),
                    |node| tolerates(pod, &node.taints),
                )
            };
            gates.push(self.gate(rule, &pod.tolerations, select));
        }
    }

    fn hardware_gates(&mut self, member: Member, gates: &mut Vec<Gate>) -> Result<(), Error> {
        let (sites, hardware) = (self.sites, &member.pod.hardware);
        let by_type = |passes: &dyn Fn(&InstanceType) -> bool| {
            sites.select(
                |site| passes(sites.type_of(site)),
                |node| sites.kind_of(node).is_some_and(|kind| passes(sites.types[kind])),
            )
        };
        if let Some(least) = hardware.min_gpu_memory {
            let passes = |kind: &InstanceType| {
                kind.gpu.as_ref().and_then(|gpu| gpu.memory).is_some_and(|memory| memory >= least)
            };
            gates.push(self.gate(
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
            let scores = sites
                .types
                .iter()
                .filter(|kind| in_family(kind))
                .filter_map(|kind| Some(kind.scores.cpu?.value));
            let least = scores.reduce(f64::min).ok_or_else(|| {
                let field = format!("{}: spotwright.io/min-cpu-score", member.workload.id);
                let families: BTreeSet<&str> = sites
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
                sites.types.iter().filter(|kind| measured(kind).is_none() && !in_family(kind));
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
            gates.push(
                self.gate(format!("spotwright.io/min-cpu-score: {family}"), (), |_| {
                    by_type(&passes)
                }),
            );
        }
        if let Some(limit) = hardware.max_interruption {
            let calm = |offering: &crate::Offering| {
                offering.risk.is_some_and(|risk| risk <= limit + 1e-12)
            };
            let pool_is_calm = |node: &RunningNode| {
                let Some((kind, zone)) = sites.kind_of(node).zip(sites.zone_of(node)) else {
                    return false;
                };
                let mut offerings = sites.types[kind].offerings.iter();
                offerings.any(|offering| {
                    offering.capacity_type == crate::CapacityType::Spot
                        && offering.zone == sites.zones[zone].id
                        && calm(offering)
                })
            };
            let unbanded =
                sites.new.iter().filter(|site| site.is_spot() && site.offering.risk.is_none());
            let unbanded: BTreeSet<&str> =
                unbanded.map(|site| sites.type_of(site).family.as_str()).collect();
            if !unbanded.is_empty() {
                self.warnings.insert(format!(
                    "max-interruption leaves out spot pools with no risk band, in the families {}",
                    crate::prose::list(&Vec::from_iter(unbanded))
                ));
            }
            let new = sites.new.iter().map(|site| !site.is_spot() || calm(site.offering));
            let running =
                sites.running.iter().map(|node| !super::sites::is_spot(node) || pool_is_calm(node));
            gates.push(self.gate(
                format!("spotwright.io/max-interruption: {}", crate::prose::percent(limit)),
                limit,
                |_| sites.collect(new.chain(running)),
            ));
        }
        Ok(())
    }

    /// The policy's defaults, which yield to a pod's or a NodePool's own word.
    fn policy_gates(&mut self, pod: &Pod, gates: &mut Vec<Gate>) {
        let (sites, policy) = (self.sites, self.policy);
        let about_arch = |rule: &Requirement| Facet::of(&rule.key, sites.market) == Facet::Arch;
        let own: Vec<&Requirement> =
            pod.required_on_node().filter(|rule| rule.key.contains("/instance-")).collect();
        let named = |site: &Site| {
            own.iter()
                .copied()
                .chain(&sites.template_of(site).requirements)
                .any(|rule| names_type(rule, sites.type_of(site)))
        };
        if !pod.required_on_node().any(about_arch) {
            let allowed = |arch: &String| policy.architectures.contains(arch);
            let new = |site: &Site| {
                allowed(&sites.type_of(site).arch)
                    || sites.template_of(site).requirements.iter().any(about_arch)
                    || named(site)
            };
            // kube-scheduler knows nothing of the policy, so any running node will do.
            gates.push(self.gate(
                format!(
                    "the allowed architectures ({}); see --arch",
                    policy.architectures.join(", ")
                ),
                &own,
                |_| sites.select(new, |_| true),
            ));
        }
        if !policy.allow_burstable {
            let select = |_: &Self| {
                sites.select(|site| !sites.type_of(site).burstable || named(site), |_| true)
            };
            gates.push(self.gate(
                "the rule against burstable types; see --allow-burstable".into(),
                &own,
                select,
            ));
        }
    }

    /// Karpenter refuses a NodePool to a pod for which too few of its types remain.
    fn min_values_gate(&self, gates: &mut Vec<Gate>) {
        let sites = self.sites;
        for (index, template) in (0..).zip(&sites.templates) {
            for (rule, least) in
                template.requirements.iter().filter_map(|rule| Some((rule, rule.min_values?)))
            {
                let (allowed, facet) = (passing(sites, gates), Facet::of(&rule.key, sites.market));
                let own = allowed
                    .ones()
                    .filter_map(|site| sites.new.get(site))
                    .filter(|site| site.template == index);
                let values: BTreeSet<&str> =
                    own.filter_map(|site| sites.new_label(site, facet, &rule.key)).collect();
                if values.len() < least as usize {
                    let rule = format!(
                        "minValues {least} on {} of NodePool {}",
                        rule.key,
                        template.pool.map_or("", |pool| &pool.name)
                    );
                    gates.push(Gate {
                        rule,
                        sites: Rc::new(sites.select(|site| site.template != index, |_| true)),
                    });
                }
            }
        }
    }
}

pub(crate) fn passing(sites: &Sites, gates: &[Gate]) -> SiteSet {
    let mut set = sites.all();
    gates.iter().for_each(|gate| set.intersect_with(&gate.sites));
    set
}

/// The first rule after which none of `candidates` is left.
pub(crate) fn blocking(mut candidates: SiteSet, gates: &[Gate]) -> Option<&str> {
    let blocks = |gate: &&Gate| {
        candidates.intersect_with(&gate.sites);
        candidates.is_clear()
    };
    gates.iter().find(blocks).map(|gate| gate.rule.as_str())
}
