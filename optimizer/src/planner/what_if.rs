//! Advice that takes a second, quicker plan. It is left out when time is up.

use itertools::Itertools;
use spotwright_solver::Quality;

use super::provisioner::suits_patterns;
use super::{Draft, Planner, Provisioner, Stint, assembly};
use crate::model::{LabelKind, Relaxations};
use crate::{InstanceType, Objective, Plan, Totals, UsdPerHour, Workload, prose};

/// Allowing `arm64` is reported when it improves the objective by more than this.
const NOTABLE_GAIN: f64 = 0.005;
/// Preferred rules are reported when they raise the cost by more than this.
const NOTABLE_COST: f64 = 0.1;
const ARM64: &str = "arm64";

#[derive(Default)]
pub(super) struct Advice {
    of_preferences: Option<String>,
    with_arm64: Option<Totals>,
}

impl Advice {
    pub fn add_to(self, plan: &mut Plan) {
        plan.with_arm64 = self.with_arm64;
        plan.warnings.extend(self.of_preferences);
    }
}

impl Planner<'_> {
    pub(super) fn advise(self, draft: &Draft) -> Advice {
        if draft.packing.new.is_empty() {
            return Advice::default();
        }
        Advice {
            of_preferences: self.cost_of_preferences(draft),
            with_arm64: self.with_arm64(draft),
        }
    }

    /// The cheapest plan with the safety rules against the one without.
    pub(super) fn cost_of_safety(self, draft @ Draft { model, .. }: &Draft) -> Option<UsdPerHour> {
        let keeps_apart =
            model.sizes.iter().flat_map(|size| &size.rules).any(|rule| rule.if_interruptible);
        let applies = keeps_apart || model.relaxations.pool_share.is_some();
        let is_asked = applies && !self.request.policy.omits_what_ifs;
        if !is_asked || draft.packing.new.is_empty() || self.effort.must_stop() {
            return None;
        }
        let free = self.model(&draft.relaxations().without_safety_rules()).ok()?;
        let safe = Provisioner::new(model, self.effort, Quality::Rough);
        let free = Provisioner::new(&free, self.effort, Quality::Rough);
        // Two short searches of a large cluster differ by more than the rules cost, but its relaxations do not.
        let (safe, free) = if suits_patterns(model, &safe.all_classes()) {
            (
                draft.cheapest.bill().0,
                free.cheapest_solution().packing(free.model).whole_sums(free.model).cost,
            )
        } else {
            (safe.relaxed_cost()?, free.relaxed_cost()?)
        };
        (!self.effort.was_stopped()).then(|| UsdPerHour((safe - free).max(0.0)))
    }

    /// What honouring preferred rules costs, as Karpenter does by default.
    fn cost_of_preferences(self, draft: &Draft) -> Option<String> {
        let choosy = self
            .request
            .workloads
            .iter()
            .filter(|workload| workload.count > 0 && workload.pod.has_preferences());
        let ids = prose::list(choosy.map(|workload| &workload.id).sorted())?;
        if self.effort.must_stop() {
            return None;
        }
        let mut request = self.request.clone();
        request.policy.objective = Objective::Cost;
        request.workloads.iter_mut().for_each(|workload| workload.pod.drop_preferences());
        // A greedy plan is quick, and can only understate the difference.
        let other = Planner { request: &request, ..self }
            .draft(draft.relaxations(), Quality::Greedy, None, true)
            .ok()??;
        let [(nodes, cost), (fewer, less)] =
            [&draft.cheapest, &other.cheapest].map(|t| (t.nodes, t.bill().0));
        (cost > less * (1.0 + NOTABLE_COST) && !self.effort.was_stopped()).then(|| {
            format!(
                "the preferred rules of {ids} cost at least ${:.4} an hour: with preferred affinity, anti-affinity and spread honoured, the cheapest plan has {nodes} nodes at ${cost:.4}, and without them {fewer} at ${less:.4}",
                cost - less
            )
        })
    }

    fn with_arm64(self, draft @ Draft { model, packing, .. }: &Draft) -> Option<Totals> {
        let Self { market, request, effort } = self;
        let names_arch = |workload: &Workload| {
            workload.pod.required_on_node().any(|r| LabelKind::Arch.is_read_by(r, market))
        };
        let is_sold =
            |sold: &InstanceType| sold.offerings.iter().any(|offering| offering.cap != Some(0));
        let is_worth_asking = !request.policy.omits_what_ifs
            && !request.policy.architectures.iter().any(|arch| arch == ARM64)
            && !request.workloads.iter().all(names_arch)
            && market.instance_types.iter().any(|sold| sold.arch == ARM64 && is_sold(sold));
        if !is_worth_asking || effort.must_stop() {
            return None;
        }
        let mut wider = request.clone();
        wider.policy.architectures.push(ARM64.into());
        // Types that the plan passed over are unlikely to be wanted once there is more choice.
        let shortlist =
            Some(packing.bought(model).map(|(_, new)| new.instance_type.name.clone()).collect());
        let (given_up, fewer) = Default::default();
        let relaxations = Relaxations { shortlist, given_up, fewer, ..draft.relaxations() };
        let mut other = Planner { request: &wider, ..self }
            .draft(relaxations, Quality::Rough, None, true)
            .ok()??;
        other.improve(effort, Stint::Brief);
        let new = assembly::objective_value(&other.model, &other.packing);
        let old = assembly::objective_value(model, packing);
        let gain = if request.policy.objective == Objective::Cost {
            1.0 - new / old
        } else {
            new / old - 1.0
        };
        let uses_it =
            other.packing.bought(&other.model).any(|(_, new)| new.instance_type.arch == ARM64);
        let places_the_same =
            assembly::unplaced(&other.model, &other.packing) == assembly::unplaced(model, packing);
        (gain > NOTABLE_GAIN && uses_it && places_the_same && !effort.was_stopped())
            .then(|| assembly::totals(&other.model, &other.packing))
    }
}
