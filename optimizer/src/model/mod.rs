//! Compiles a market and a request into candidate nodes, classes of pods and quotas.
//!
//! The scheduling rules are those of [`spotwright_core::fit`]. Here each becomes a set of candidates, a size
//! or a quota, so that the planner and the solver see only indices and numbers.

mod calibration;
mod candidates;
mod capacities;
mod classes;
mod cluster;
mod co_location;
mod commitments;
mod daemons;
mod exclusions;
mod host_rules;
mod labels;
mod predicates;
mod scoring;
mod subproblem;
mod supply;
mod templates;
mod topology;
mod workloads;

use std::rc::Rc;

pub(crate) use candidates::{Candidate, CandidateSet, Partition};
pub(crate) use classes::{Accelerator, Class, Pods};
pub(crate) use cluster::THRIFT;
pub(crate) use exclusions::exclusions;
pub(crate) use labels::{LabelKind, STANDARD_LABELS, cloud_label};
pub(crate) use scoring::{Scales, working_cpu};
use spotwright_solver::{Residual, Size};
pub(crate) use subproblem::{Purchase, Subproblem};
pub(crate) use workloads::{PendingWorkload, Relaxations, new_pods};

use self::candidates::Candidates;
use self::capacities::Capacities;
use self::classes::{Refusal, Unit};
use self::host_rules::HostRules;
use self::predicates::{Compiler, Predicate};
use self::scoring::{Scoring, Work};
use self::supply::Supply;
use crate::{Error, InstanceType, MAX_WORKLOADS, Market, Request};

pub(crate) struct Model<'a> {
    pub request: &'a Request,
    pub relaxations: Relaxations,
    pub workloads: Vec<PendingWorkload<'a>>,
    pub candidates: Candidates<'a>,
    pub capacities: Capacities<'a>,
    pub supply: Supply<'a>,
    pub scoring: Scoring<'a>,
    pub scales: Scales,
    /// This and the next three are by workload.
    pub work: Vec<Work>,
    pub accelerators: Vec<Accelerator>,
    pub sizes: Vec<Size>,
    predicates: Vec<Vec<Predicate>>,
    /// By workload, the candidates that it may use and prefers, whatever the other pods do.
    /// Empty unless [`Relaxations::pod_by_pod`] is set.
    pub open_to: Vec<CandidateSet>,
    /// The pods while their rules are applied. They end up in `classes`.
    units: Vec<Unit>,
    pub classes: Vec<Class<'a>>,
    /// For each way in which quotas divide the candidates, each candidate's domain.
    pub partitions: Vec<Rc<[Option<u32>]>>,
    /// Before any pod is placed: units by class, and caps by [`Supply::offering`].
    pub residual: Residual,
    pub refusals: Vec<Refusal>,
    /// True when a rule was met by a choice that may have excluded better plans.
    pub narrowed: bool,
    pub warnings: Vec<String>,
}

impl<'a> Model<'a> {
    /// To save time, it leaves out the types of architectures that no pod could use.
    pub fn new(
        market: &'a Market,
        request: &'a Request,
        relax: &Relaxations,
    ) -> Result<Self, Error> {
        let build =
            |wanted: &dyn Fn(&InstanceType) -> bool| Self::of_types(market, request, relax, wanted);
        let allowed = &request.policy.architectures;
        if let Some(types) = &relax.shortlist {
            return build(&|sold| allowed.last() == Some(&sold.arch) || types.contains(&sold.name));
        }
        let mut rules =
            request.workloads.iter().flat_map(|workload| workload.pod.required_on_node());
        let may_choose_arch = !request.node_pools.is_empty()
            || rules.any(|rule| {
                LabelKind::Arch.is_read_by(rule, market) || rule.key.contains("/instance-")
            });
        let model = build(&|sold| may_choose_arch || allowed.contains(&sold.arch))?;
        // A refusal names the architecture as its reason only if the other ones were there to be refused.
        if may_choose_arch || model.refusals.is_empty() { Ok(model) } else { build(&|_| true) }
    }

    fn of_types(
        market: &'a Market,
        request: &'a Request,
        relaxations: &Relaxations,
        wanted: &dyn Fn(&InstanceType) -> bool,
    ) -> Result<Self, Error> {
        let (workloads, mut warnings) = (PendingWorkload::all(request, relaxations), Vec::new());
        let count = workloads.len();
        if count > MAX_WORKLOADS {
            let problem =
                format!("{count} is over the limit of {MAX_WORKLOADS}; plan them in parts");
            return Err(Error::invalid("workloads", problem));
        }
        let (templates, own_templates) = templates::all(market, request, &workloads, &mut warnings);
        let candidates = Candidates::new(market, request, templates, wanted)?;
        let rules = HostRules::new(request, &workloads, &candidates, relaxations);
        let capacities = Capacities::new(request, &workloads, &candidates, &rules, &mut warnings);
        let (supply, residual) = Supply::new(request, &candidates, relaxations);
        let mut scoring = Scoring::new(market, &candidates.types);
        let accelerators =
            Vec::from_iter(workloads.iter().map(|w| Accelerator::of(w.pod, &candidates)));
        let work = workloads.iter().zip(&accelerators);
        let work =
            work.map(|(workload, device)| scoring.work_of(workload, *device, &request.policy));
        let size = |workload: &PendingWorkload| {
            capacities.size(&workload.pod.planned_requests(), rules.of_pending(workload))
        };

        let mut model = Self {
            work: work.collect::<Result<_, _>>()?,
            accelerators,
            scales: Scales::default(),
            sizes: workloads.iter().map(size).collect(),
            relaxations: relaxations.clone(),
            request,
            workloads,
            candidates,
            capacities,
            supply,
            scoring,
            residual,
            warnings,
            predicates: Vec::new(),
            open_to: Vec::new(),
            units: Vec::new(),
            classes: Vec::new(),
            partitions: Vec::new(),
            refusals: Vec::new(),
            narrowed: false,
        };
        model.apply_node_rules(own_templates)?;
        if !relaxations.outer {
            model.co_locate();
        }
        model.limit_spot_shares();
        model.apply_topology_rules();
        model.merge_units();
        model.scales = relaxations.scales.unwrap_or_else(|| model.calibrate());
        Ok(model)
    }

    /// Makes a unit of each workload, with the candidates that pass its predicates.
    fn apply_node_rules(&mut self, own_templates: Option<Vec<usize>>) -> Result<(), Error> {
        let (mut compiler, mut compiled) = (Compiler::new(self), Vec::new());
        for workload in 0..self.workloads.len() {
            let only = own_templates.as_ref().map(|all| all[workload]);
            compiled.push(compiler.compile(workload, only)?);
        }
        let warnings = compiler.warnings;
        self.warnings.extend(warnings);
        for (workload, (predicates, candidates)) in compiled.into_iter().enumerate() {
            self.open_to.extend(self.relaxations.pod_by_pod.then(|| candidates.clone()));
            let (count, size) = (self.workloads[workload].count, self.sizes[workload].clone());
            let unit =
                Unit { pods: vec![(workload, 1)], count, size, candidates, ..Unit::default() };
            self.keep(unit, |model| predicates::why_none(&model.candidates, &predicates));
            self.predicates.push(predicates);
        }
        Ok(())
    }

    /// The quotas that one unit of `class` draws from at `candidate`.
    pub fn pod_draws(&self, class: usize, candidate: usize) -> impl Iterator<Item = (usize, u32)> {
        let Class { quotas, pods, .. } = &self.classes[class];
        let by_domain =
            quotas.iter().filter_map(move |quota| quota.at(&self.partitions, candidate));
        self.supply.share(candidate).map(|quota| (quota, *pods)).into_iter().chain(by_domain)
    }

    /// Whether a running node or a commitment could take some pod.
    pub fn has_prepaid(&self) -> bool {
        let running = self.candidates.new.len()..;
        self.supply.committed() > 0.0
            || self
                .classes
                .iter()
                .any(|class| class.candidates.contains_any_in_range(running.clone()))
    }

    pub fn pod_count(&self) -> u64 {
        self.workloads.iter().map(|workload| u64::from(workload.count)).sum()
    }
}
