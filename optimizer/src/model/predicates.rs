//! Which candidates one pod may use, as a series of named rules, so that a refusal can say which one it was.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::rc::Rc;

use itertools::Itertools;
use spotwright_core::fit::{Filter, filters};

use super::Model;
use super::candidates::{Candidate, CandidateSet, Candidates};
use super::labels::LabelKind;
use super::workloads::{GivenUp, PendingWorkload};
use crate::prose::{list, percent};
use crate::{CapacityType, Error, InstanceType, Offering, Operator, Pod, Requirement};

/// A rule, and the candidates that pass it.
pub(super) struct Predicate {
    rule: String,
    candidates: Rc<CandidateSet>,
}

pub(super) struct Compiler<'m, 'a> {
    model: &'m Model<'a>,
    candidates: &'m Candidates<'a>,
    /// Those of the workload in hand.
    predicates: Vec<Predicate>,
    /// The candidates of each rule that has come up before.
    known: HashMap<String, Rc<CandidateSet>>,
    /// The candidates by their room for each resource, and by the host rules that bear on them already.
    by_room: Vec<Vec<(u64, Rc<CandidateSet>)>>,
    by_rule: HashMap<u32, Vec<usize>>,
    pub warnings: BTreeSet<String>,
}

impl<'m, 'a> Compiler<'m, 'a> {
    pub fn new(model: &'m Model<'a>) -> Self {
        let (predicates, known, warnings) = Default::default();
        let capacities = &model.capacities;
        let by_room = (0..capacities.resources.len()).map(|at| capacities.by_room(at)).collect();
        let (candidates, by_rule) = (&model.candidates, capacities.by_rule());
        Self { model, candidates, predicates, known, by_room, by_rule, warnings }
    }

    /// A workload's predicates, and the candidates that pass them and that it prefers.
    ///
    /// `own_template` is the only one that it may use, if any.
    pub fn compile(
        &mut self,
        index: usize,
        own_template: Option<usize>,
    ) -> Result<(Vec<Predicate>, CandidateSet), Error> {
        let model @ Model { candidates, capacities, .. } = self.model;
        let (workload, size) = (&model.workloads[index], &model.sizes[index]);
        if let Some(only) = own_template.filter(|_| candidates.templates.len() > 1) {
            self.add_for_new("a pool of its own".into(), only, |new| new.template == only);
        }
        for (origin, filter) in filters(workload.pod) {
            let rule = filter.describe(origin, candidates.taints());
            self.predicates.push(Predicate { rule, candidates: candidates.passing(filter) });
        }
        self.add_annotations(workload)?;
        for &(resource, amount) in size.needs.iter().rev() {
            let rule = format!("room for {}", capacities.resources[resource].describe(amount));
            let steps = &self.by_room[resource];
            let enough = steps.get(steps.partition_point(|(free, _)| *free < amount));
            let holding = enough.map_or_else(|| Rc::new(candidates.none()), |(_, set)| set.clone());
            self.predicates.push(Predicate { rule, candidates: holding });
        }
        if !size.rules.is_empty() {
            let rule =
                "its host ports, anti-affinity and spread over hosts, given the pods already there";
            let mut holding = candidates.all();
            for &at in size.rules.iter().filter_map(|rule| self.by_rule.get(&rule.id)).flatten() {
                holding.set(at, capacities.at(at).most_by_rules(size, 1) > 0);
            }
            self.predicates.push(Predicate { rule: rule.into(), candidates: Rc::new(holding) });
        }
        self.add_policy_defaults(workload.pod);
        self.add_min_values();
        self.add("the caps and NodePool limits".into(), (), || model.available());
        let mut allowed = self.passing();
        if workload.given_up < GivenUp::NodePreferences {
            self.apply_preferences(workload, &mut allowed);
        }
        Ok((std::mem::take(&mut self.predicates), allowed))
    }

    /// Adds a predicate whose candidates depend only on its rule and `detail`, and so are selected once.
    fn add(&mut self, rule: String, detail: impl Debug, select: impl FnOnce() -> CandidateSet) {
        let known = self.known.entry(format!("{rule}{detail:?}"));
        let candidates = known.or_insert_with(|| Rc::new(select())).clone();
        self.predicates.push(Predicate { rule, candidates });
    }

    /// For a rule about what may be bought. kube-scheduler knows nothing of it, so any running node will do.
    fn add_for_new(&mut self, rule: String, detail: impl Debug, test: impl Fn(&Candidate) -> bool) {
        let all = self.candidates;
        self.add(rule, detail, || all.with_running(all.select_by_type(test), |_| true));
    }

    fn add_for_type(
        &mut self,
        rule: String,
        detail: impl Debug,
        test: impl Fn(&InstanceType) -> bool,
    ) {
        let all = self.candidates;
        let new = || all.select_by_type(|candidate| test(candidate.instance_type));
        self.add(rule, detail, || {
            all.with_running(new(), |node| all.running_type(node).is_some_and(&test))
        });
    }

    fn passing(&self) -> CandidateSet {
        let mut set = self.candidates.all();
        self.predicates.iter().for_each(|predicate| set.intersect_with(&predicate.candidates));
        set
    }

    /// Narrows the new candidates in `allowed` to what the pod prefers, as far as any remain.
    fn apply_preferences(&mut self, workload: &PendingWorkload<'a>, allowed: &mut CandidateSet) {
        let (candidates, PendingWorkload { id, pod, .. }) = (self.candidates, workload);
        let mut narrow = |mut preferred: CandidateSet| {
            preferred.insert_range(candidates.new.len()..);
            preferred.intersect_with(allowed);
            candidates.has_new(&preferred).then(|| *allowed = preferred).is_some()
        };
        for term in pod.preferred_nodes.iter().sorted_by_key(|term| (Reverse(term.weight), *term)) {
            if !narrow(candidates.passing_all(term.requirements.iter().map(Filter::Requirement))) {
                let rules = term.requirements.iter().join(" and ");
                self.warnings.insert(format!(
                    "{id}: no node that it can use meets its preferred node affinity {rules}"
                ));
            }
        }
        if candidates.taints().next().is_some() {
            narrow(candidates.passing_all([Filter::SoftTolerations(&pod.tolerations)]));
        }
    }

    fn add_annotations(&mut self, workload: &PendingWorkload) -> Result<(), Error> {
        let hardware = &workload.pod.hardware;
        if let Some(least) = hardware.min_gpu_memory {
            let rule = format!("spotwright.io/min-gpu-memory: {} GiB", least.gib());
            self.add_for_type(rule, least, |sold| {
                sold.gpu.as_ref().and_then(|gpu| gpu.memory) >= Some(least)
            });
        }
        if let Some(family) = &hardware.min_cpu_score {
            self.add_min_cpu_score(workload.id, family)?;
        }
        if let Some(limit) = hardware.max_interruption {
            self.add_max_interruption(limit);
        }
        Ok(())
    }

    fn add_min_cpu_score(&mut self, workload: &str, family: &str) -> Result<(), Error> {
        let types = self.candidates.types.iter().copied();
        let measured =
            |sold: &InstanceType| Some(sold.scores.cpu.filter(|score| !score.inferred)?.value);
        let in_family = |sold: &InstanceType| sold.family.eq_ignore_ascii_case(family);
        let scores =
            types.clone().filter(|sold| in_family(sold)).filter_map(|sold| sold.scores.cpu);
        let Some(least) = scores.map(|score| score.value).reduce(f64::min) else {
            let known = families(types.filter(|sold| sold.scores.cpu.is_some())).iter().join(", ");
            let field = format!("{workload}: spotwright.io/min-cpu-score");
            let problem = format!("{family:?} is not a family with a score in this market");
            return Err(Error::invalid(field, format!("{problem}; choose from {known}")));
        };
        if let Some(unscored) =
            list(families(types.filter(|sold| measured(sold).is_none() && !in_family(sold))))
        {
            self.warnings.insert(format!(
                "min-cpu-score {family} leaves out types with no measured score, in the families {unscored}"
            ));
        }
        let rule = format!("spotwright.io/min-cpu-score: {family}");
        self.add_for_type(rule, (), |sold| in_family(sold) || measured(sold) >= Some(least));
        Ok(())
    }

    fn add_max_interruption(&mut self, limit: f64) {
        let all = self.candidates;
        let unbanded = all.new.iter().filter(|new| new.is_spot() && new.offering.risk.is_none());
        if let Some(unbanded) = list(families(unbanded.map(|new| new.instance_type))) {
            self.warnings.insert(format!(
                "max-interruption leaves out spot pools with no risk band, in the families {unbanded}"
            ));
        }
        let is_calm = |offering: &Offering| offering.risk.is_some_and(|risk| risk <= limit + 1e-12);
        self.add(format!("spotwright.io/max-interruption: {}", percent(limit)), limit, || {
            let new = all.select_new(|new| !new.is_spot() || is_calm(new.offering));
            all.with_running(new, |node| {
                let zone = node.zone.map(|zone| &all.zones[zone].id.0);
                let pool = || all.running_type(node)?.offering(zone?, CapacityType::Spot);
                !node.is_spot || pool().is_some_and(is_calm)
            })
        });
    }

    /// The policy's defaults, which yield to a pod's or a NodePool's own word.
    fn add_policy_defaults(&mut self, pod: &Pod) {
        let (all, policy) = (self.candidates, &self.model.request.policy);
        let about_arch = |rule: &Requirement| LabelKind::Arch.is_read_by(rule, all.market);
        let about_type =
            pod.required_on_node().filter(|rule| rule.key.contains("/instance-")).collect_vec();
        let of_pool = |candidate: &Candidate| all.templates[candidate.template].requirements.iter();
        let is_named = |candidate: &Candidate| {
            let mut rules = about_type.iter().copied().chain(of_pool(candidate));
            rules.any(|rule| names_type(rule, candidate.instance_type))
        };
        if !pod.required_on_node().any(about_arch) {
            let allowed = &policy.architectures;
            let rule = format!("the allowed architectures ({}); see --arch", allowed.join(", "));
            self.add_for_new(rule, &about_type, |new| {
                allowed.contains(&new.instance_type.arch)
                    || of_pool(new).any(about_arch)
                    || is_named(new)
            });
        }
        if !policy.allow_burstable {
            let rule = "the rule against burstable types; see --allow-burstable";
            self.add_for_new(rule.into(), &about_type, |new| {
                !new.instance_type.burstable || is_named(new)
            });
        }
    }

    /// Karpenter refuses a NodePool to a pod for which too few of its types remain.
    fn add_min_values(&mut self) {
        let all = self.candidates;
        for (index, template) in all.templates.iter().enumerate() {
            for Requirement { key, min_values, .. } in &template.requirements {
                let (Some(least), Some(pool)) = (*min_values, template.pool) else { continue };
                let allowed = self.passing();
                let new = all.new_in(&allowed).filter(|new| new.template == index);
                let values = new.filter_map(|new| all.label(new, key)).dedup().unique();
                if values.take(least as usize).count() < least as usize {
                    let rule = format!("minValues {least} on {key} of NodePool {}", pool.name);
                    self.add_for_new(rule, index, |new| new.template != index);
                }
            }
        }
    }
}

fn families<'t>(types: impl Iterator<Item = &'t InstanceType>) -> BTreeSet<&'t str> {
    types.map(|sold| sold.family.as_str()).collect()
}

/// Whether a rule asks for this type or its family by name.
fn names_type(rule: &Requirement, InstanceType { name, family, .. }: &InstanceType) -> bool {
    (rule.key.ends_with("/instance-type") || rule.key.ends_with("/instance-family"))
        && rule.operator == Operator::In
        && rule.values.iter().any(|value| value == name || value == family)
}

/// The first rule after which none of `candidates` is left.
pub(super) fn blocking(mut candidates: CandidateSet, predicates: &[Predicate]) -> Option<&str> {
    let blocks = |predicate: &&Predicate| {
        candidates.intersect_with(&predicate.candidates);
        candidates.is_clear()
    };
    predicates.iter().find(blocks).map(|predicate| predicate.rule.as_str())
}

/// What leaves a pod no new node.
pub(super) fn why_none(candidates: &Candidates, predicates: &[Predicate]) -> String {
    let empty_pools = &candidates.empty_pools;
    match blocking(candidates.select_new(|_| true), predicates) {
        Some(rule) if !candidates.new.is_empty() => {
            let pooled = candidates.templates.iter().any(|template| template.pool.is_some());
            let among = if pooled { ", among the types that the NodePools allow" } else { "" };
            [&format!("{rule}{among}")].into_iter().chain(empty_pools).join("; ")
        }
        _ if !empty_pools.is_empty() => empty_pools.join("; "),
        _ => "what the market sells, --include, --exclude, --capacity-type and the NodePools' requirements".into(),
    }
}
