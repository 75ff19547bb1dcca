//! From a request to a checked plan: use what is paid for, buy the rest, and relax what keeps pods from a node.

mod advice;
mod assembly;
mod budgets;
mod outer_bound;
mod packing;
mod pod_by_pod;
mod prepaid;
mod provisioner;
mod relaxation;
mod what_if;

pub(crate) use assembly::assemble;
pub(crate) use budgets::exceeds_budget;
pub(crate) use packing::Solution;
pub(crate) use pod_by_pod::{Binding, Runs};
pub(crate) use provisioner::Provisioner;
use spotwright_solver::{Effort, Quality};

use crate::model::{Candidate, Model, Relaxations};
use crate::{Error, Market, Plan, Request, prose};

/// From this many pods, a greedy pass looks for assumed caps that must give way before a full search does.
const MANY_PODS: u64 = 2_000;

/// A request, and the effort that may go into it.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub market: &'a Market,
    pub request: &'a Request,
    pub effort: &'a Effort<'a>,
}

impl<'a> Planner<'a> {
    pub fn new(
        market: &'a Market,
        request: &'a Request,
        effort: &'a Effort<'a>,
    ) -> Result<Self, Error> {
        crate::validate::validate(market, request)?;
        Ok(Self { market, request, effort })
    }

    pub fn model(self, relaxations: &Relaxations) -> Result<Model<'a>, Error> {
        Model::new(self.market, self.request, relaxations)
    }

    /// The best plan, and what had to be relaxed for it.
    pub fn plan(self) -> Result<(Plan, Relaxations), Error> {
        let (plan, relaxations) = self.search(Relaxations::none(self.request), Quality::Full)?;
        let mut plan = self.better_pod_by_pod(&plan, &relaxations).unwrap_or(plan);
        if let Some(violations) =
            crate::check(self.market, self.request, &plan).err().and_then(prose::list)
        {
            return Err(Error::Internal(format!("the plan failed its check: {violations}")));
        }
        plan.warnings.extend(self.cost_of_preferences(&plan, &relaxations));
        plan.with_arm64 = self.with_arm64(&plan);
        Ok((plan, relaxations))
    }

    /// What a plan would have to relax, found quickly.
    pub fn relaxations(self) -> Result<Relaxations, Error> {
        Ok(self.search(Relaxations::none(self.request), Quality::Greedy)?.1)
    }

    /// Plans, relaxing and starting again for as long as that could place more pods.
    fn search(
        self,
        mut relaxations: Relaxations,
        quality: Quality,
    ) -> Result<(Plan, Relaxations), Error> {
        loop {
            if let Some(plan) = self.attempt(&mut relaxations, quality)? {
                return Ok((plan, relaxations));
            }
            relaxations.attempts += 1;
        }
    }

    /// `None` after relaxing something more.
    fn attempt(
        self,
        relaxations: &mut Relaxations,
        quality: Quality,
    ) -> Result<Option<Plan>, Error> {
        let model = &self.model(relaxations)?;
        if relaxations.give_up_preferences(model, model.refusals.iter().map(|pods| pods.workload)) {
            return Ok(None);
        }
        let provisioner = Provisioner::new(model, self.effort, quality);
        let start = provisioner.use_prepaid();
        let greedy =
            || Provisioner::new(model, self.effort, Quality::Greedy).cheapest(start.clone());
        if model.classes.len() > 1
            && model.pod_count() >= MANY_PODS
            && model.candidates.new.iter().any(Candidate::has_assumed_cap)
            && relaxations.raise_assumed_cap(model, &greedy())
        {
            return Ok(None);
        }

        let cheapest = provisioner.cheapest(start.clone());
        let least = cheapest.packing(model);
        if relaxations.raise_assumed_cap(model, &cheapest)
            || relaxations
                .give_up_preferences(model, least.leftover.iter().map(|pods| pods.workload))
            || relaxations.shed_pods(model, &least.leftover)
        {
            return Ok(None);
        }
        let (best, over_budget) = provisioner.best_within_budgets(&start, &cheapest);
        if relaxations.raise_assumed_cap(model, &best) {
            return Ok(None);
        }

        let (packing, least) = (best.packing(model), assembly::totals(model, &least));
        let mut plan =
            Plan { over_budget, gap: best.gap, search: best.search, ..assemble(model, &packing) };
        if (model.narrowed || best.is_decomposed) && quality == Quality::Full {
            plan.gap = self.outer_gap(model, &packing, least.cost.0)?;
        }
        // A search for work can come upon a cheaper mix than the search for the cheapest did.
        plan.cheapest =
            Some(if plan.totals.cost < least.cost { plan.totals.clone() } else { least });
        plan.search.stopped = self.effort.was_stopped();
        plan.warnings = advice::advise(model, &packing, &plan);
        Ok(Some(plan))
    }
}
