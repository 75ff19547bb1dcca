//! Advice that takes a second, quicker plan. It is left out when time is up.

use itertools::Itertools;
use spotwright_solver::Quality;

use super::Planner;
use crate::model::{LabelKind, Relaxations};
use crate::{InstanceType, Objective, Plan, Totals, Workload, label, prose};

/// Allowing `arm64` is reported when it improves the objective by more than this.
const NOTABLE_GAIN: f64 = 0.005;
/// Preferred rules are reported when they raise the cost by more than this.
const NOTABLE_COST: f64 = 0.1;
const ARM64: &str = "arm64";

impl Planner<'_> {
    /// What honouring preferred rules costs, as Karpenter does by default.
    pub(super) fn cost_of_preferences(
        self,
        plan: &Plan,
        relaxations: &Relaxations,
    ) -> Option<String> {
        let choosy = self
            .request
            .workloads
            .iter()
            .filter(|workload| workload.count > 0 && workload.pod.has_preferences());
        let ids = prose::list(choosy.map(|workload| &workload.id).sorted())?;
        if plan.nodes.is_empty() || self.effort.must_stop() {
            return None;
        }
        let mut request = self.request.clone();
        request.policy.objective = Objective::Cost;
        request.workloads.iter_mut().for_each(|workload| workload.pod.drop_preferences());
        // A greedy plan is quick, and can only understate the difference.
        let relaxations = Relaxations { attempts: 0, ..relaxations.clone() };
        let (other, _) =
            Planner { request: &request, ..self }.search(relaxations, Quality::Greedy).ok()?;
        let [(nodes, cost), (fewer, less)] =
            [plan.cheapest.as_ref()?, &other.totals].map(|t| (t.nodes, t.cost.0));
        (cost > less * (1.0 + NOTABLE_COST) && !self.effort.was_stopped()).then(|| {
            format!(
                "the preferred rules of {ids} cost at least ${:.4} an hour: with preferred affinity, anti-affinity and spread honoured, the cheapest plan has {nodes} nodes at ${cost:.4}, and without them {fewer} at ${less:.4}",
                cost - less
            )
        })
    }

    pub(super) fn with_arm64(self, plan: &Plan) -> Option<Totals> {
        let Self { market, request, effort } = self;
        let names_arch = |workload: &Workload| {
            workload.pod.required_on_node().any(|r| LabelKind::Arch.is_read_by(r, market))
        };
        let is_sold =
            |sold: &InstanceType| sold.offerings.iter().any(|offering| offering.cap != Some(0));
        let is_worth_asking = !request.policy.architectures.iter().any(|arch| arch == ARM64)
            && !plan.nodes.is_empty()
            && !request.workloads.iter().all(names_arch)
            && market.instance_types.iter().any(|sold| sold.arch == ARM64 && is_sold(sold));
        if !is_worth_asking || effort.must_stop() {
            return None;
        }
        let mut wider = request.clone();
        wider.policy.architectures.push(ARM64.into());
        // Types that the plan passed over are unlikely to be wanted once there is more choice.
        let shortlist = Some(plan.nodes.iter().map(|group| group.instance_type.clone()).collect());
        let relaxations =
            Relaxations { unknown_cap: plan.unknown_cap, shortlist, ..Default::default() };
        let (other, _) =
            Planner { request: &wider, ..self }.search(relaxations, Quality::Rough).ok()?;
        let gain = other.objective_value / plan.objective_value - 1.0;
        let helps = if plan.objective == Objective::Cost { -gain } else { gain } > NOTABLE_GAIN;
        let uses_it = other
            .nodes
            .iter()
            .filter_map(|group| group.labels.get(label::ARCH))
            .any(|arch| arch == ARM64);
        (helps && uses_it && other.unplaced == plan.unplaced && !effort.was_stopped())
            .then_some(other.totals)
    }
}
