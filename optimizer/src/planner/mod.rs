//! From a request to a checked plan: a first valid one, advice on it, and then as much improvement as time allows.

mod advice;
mod assembly;
mod budgets;
mod coverage;
mod draft;
mod earlier;
mod first_search;
mod moves;
mod packing;
mod pod_by_pod;
mod prepaid;
mod proof;
mod provisioner;
mod relaxation;
mod safety;
mod what_if;
mod whole;

pub(crate) use assembly::{assemble, empty_nodes};
pub(crate) use budgets::exceeds_budget;
pub(crate) use packing::Solution;
pub(crate) use pod_by_pod::{Binding, Runs};
pub(crate) use provisioner::Provisioner;
use spotwright_solver::{Effort, Quality};

use self::draft::Draft;
use self::whole::Stint;
use crate::model::{Model, Relaxations, Scales};
use crate::{Error, Market, Plan, Request, prose};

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
    ///
    /// Its work is counted on `scales` if they are given, and it keeps to an `earlier` plan if that is about as good.
    pub fn plan(
        self,
        scales: Option<Scales>,
        earlier: Option<&Plan>,
    ) -> Result<(Plan, Relaxations), Error> {
        let relaxations = Relaxations { scales, ..Relaxations::none(self.request) };
        let (plan, relaxations) = match self.plan_moves(&relaxations)? {
            Some(plan) => (plan, relaxations),
            None => self.plan_new_nodes(relaxations, earlier)?,
        };
        match crate::check(self.market, self.request, &plan).err().and_then(prose::list) {
            Some(violations) => {
                Err(Error::Internal(format!("the plan failed its check: {violations}")))
            }
            None => Ok((plan, relaxations)),
        }
    }

    /// With every running node pinned.
    fn plan_new_nodes(
        self,
        relaxations: Relaxations,
        earlier: Option<&Plan>,
    ) -> Result<(Plan, Relaxations), Error> {
        let mut draft = self.first_draft(relaxations, Quality::Full)?;
        let relaxations = draft.relaxations();
        let resumed = earlier.and_then(|earlier| self.resume(&draft, earlier));
        let safety_cost = self.cost_of_safety(&draft);
        draft.improve(self.effort, Stint::First);
        let kept = resumed.and_then(|resumed| resumed.unless_outdone(&draft, self.effort));
        let advice = self.advise(&draft);
        let mut plan = match kept {
            Some(plan) => plan,
            None => {
                let rival = self.better_pod_by_pod(&draft);
                rival.unwrap_or_else(|| {
                    draft.improve(self.effort, Stint::Last);
                    draft.plan(self.effort)
                })
            }
        };
        advice.add_to(&mut plan);
        plan.safety.cost = safety_cost;
        Ok((plan, relaxations))
    }

    fn first_draft(self, relaxations: Relaxations, quality: Quality) -> Result<Draft<'a>, Error> {
        self.draft(relaxations, quality, None, false)?
            .ok_or_else(|| Error::Internal("no plan was drafted".into()))
    }

    /// What a plan would have to relax, found quickly.
    pub fn relaxations(self) -> Result<Relaxations, Error> {
        Ok(self.first_draft(Relaxations::none(self.request), Quality::Greedy)?.relaxations())
    }
}
