//! Karpenter's way to place pods, one at a time, after the scheduler of its v1.14.
//!
//! It is the model of Karpenter's choice, and a second opinion where our own search had to fix
//! each pod's zone beforehand. Karpenter breaks ties at random, so it is run with several seeds.

mod scheduler;
mod topology;

use std::cmp::Reverse;

use itertools::Itertools;
use spotwright_core::fit::TopologyRule;
use spotwright_solver::Effort;

pub(crate) use self::scheduler::Binding;
use self::scheduler::Scheduler;
use super::packing::Packing;
use super::{Draft, Planner, assemble};
use crate::model::{Model, Relaxations};
use crate::{Error, NodeGroup, Objective, Plan, Pod, Unplaced};

/// Enough runs for a median, and to notice a cost that varies.
const RUNS: u64 = 9;
/// Over this many pods one run is made. Their cost is a sum over many nodes, and varies little.
const MOST_PODS_TO_REPEAT: u64 = 2_000;
/// Up to this many, the runs take no time to speak of.
const FEW_PODS: u64 = 200;
/// Over this many, placing them one at a time takes too long.
const MOST_PODS: u64 = 100_000;

/// The runs whose plans keep every rule of the request.
pub(crate) struct Runs<'a> {
    pub model: Model<'a>,
    /// From the cheapest up.
    pub found: Vec<(Plan, Packing)>,
    /// False if a run was stopped, broke a rule or was not made.
    pub complete: bool,
}

impl Runs<'_> {
    /// One run in which the pods arrive `batch` at a time. `None` if it was stopped.
    pub fn in_batches(&self, batch: usize, effort: &Effort) -> Option<Plan> {
        let packing = Scheduler::new(&self.model, 0).run(Binding::AsPlanned, batch, effort)?;
        Some(assemble(&self.model, &packing))
    }
}

/// Whether the pod has a rule over zones or other domains wider than a host.
fn has_domain_rules(pod: &Pod) -> bool {
    TopologyRule::all_of(pod).any(|rule| !rule.is_over_hosts())
}

fn run_count(model: &Model) -> u64 {
    let has_ties = model.workloads.len() > 1
        || model.workloads.iter().any(|workload| has_domain_rules(workload.pod));
    // Pods that must share a host are not followed.
    let shares_hosts =
        model.workloads.iter().any(|workload| workload.host_affinity().next().is_some());
    match model.pod_count() {
        pods if pods > MOST_PODS || shares_hosts => 0,
        ..=MOST_PODS_TO_REPEAT if has_ties => RUNS,
        _ => 1,
    }
}

impl<'a> Planner<'a> {
    /// Karpenter learns of a cap only by running into it.
    pub fn model_by_pod(self, relaxations: &Relaxations) -> Result<Model<'a>, Error> {
        self.model(&Relaxations { ignore_caps: true, pod_by_pod: true, ..relaxations.clone() })
    }

    /// The new nodes of one run, with no pod bound yet.
    pub fn one_run(self, relaxations: &Relaxations, seed: u64) -> Result<Vec<NodeGroup>, Error> {
        let model = self.model_by_pod(relaxations)?;
        let run = Scheduler::new(&model, seed).run(Binding::AsPlanned, usize::MAX, self.effort);
        Ok(run.map_or_else(Vec::new, |packing| assemble(&model, &packing).nodes))
    }

    pub fn pod_by_pod(
        self,
        relaxations: &Relaxations,
        binding: Binding,
    ) -> Result<Runs<'a>, Error> {
        let model = self.model_by_pod(relaxations)?;
        let mut found = self.unchecked_runs(&model, binding);
        found.retain(|(plan, _)| self.keeps_every_rule(plan));
        let complete = !found.is_empty() && found.len() as u64 == run_count(&model);
        Ok(Runs { complete, model, found })
    }

    /// From the cheapest up.
    fn unchecked_runs(self, model: &Model, binding: Binding) -> Vec<(Plan, Packing)> {
        let runs = run_count(model);
        // One run could not tell a stranding that is likely from one that is not.
        let binding = if runs == RUNS { binding } else { Binding::AsPlanned };
        (0..runs)
            .map_while(|seed| Scheduler::new(model, seed).run(binding, usize::MAX, self.effort))
            .map(|packing| (assemble(model, &packing), packing))
            .sorted_by(|(a, _), (b, _)| a.totals.cost.0.total_cmp(&b.totals.cost.0))
            .collect()
    }

    fn keeps_every_rule(self, plan: &Plan) -> bool {
        crate::check(self.market, self.request, plan).is_ok()
    }

    /// A plan of these runs that is better than the draft.
    pub(super) fn better_pod_by_pod(self, draft: &Draft) -> Option<Plan> {
        let (request, policy) = (self.request, &self.request.policy);
        // The runs know neither of these, and use a lighter NodePool's claim where one is open.
        let is_plain = policy.commitments.is_empty()
            && policy.max_premium.is_none()
            && request.node_pools.iter().map(|pool| pool.weight).all_equal();
        let has_domains = request.workloads.iter().any(|workload| has_domain_rules(&workload.pod));
        // The whole-cluster search does better than any run, given pods enough to choose from.
        let most_pods = if draft.has_whole_search() { FEW_PODS } else { MOST_PODS_TO_REPEAT };
        if !(is_plain && has_domains && draft.model.pod_count() <= most_pods) {
            return None;
        }
        let (old, relaxations) = (&assemble(&draft.model, &draft.packing), &draft.relaxations());
        let is_best =
            old.unplaced.is_empty() && draft.proof.gap(&draft.model, &draft.packing) == 0.0;
        if is_best {
            return None;
        }
        let model = self.model_by_pod(relaxations).ok()?;
        // The second are the runs that a plan is compared with, and under caps one may be lucky.
        let found = [Binding::AsPlanned, Binding::KubeScheduler]
            .into_iter()
            .flat_map(|binding| self.unchecked_runs(&model, binding));
        // Over 1 for a better plan. A ratio over pods with and without GPUs is not one figure.
        let gain = |plan: &Plan| match (policy.objective, old.demand.gpus) {
            (Objective::Cost, _) => old.objective_value / plan.objective_value.abs(),
            (Objective::Auto, _) | (_, 0) => plan.objective_value / old.objective_value,
            _ => 0.0,
        };
        let was_unplaced = |pods: &Unplaced| {
            old.unplaced.iter().any(|o| o.workload == pods.workload && o.count >= pods.count)
        };
        let places = |plan: &Plan| {
            plan.unplaced.iter().all(was_unplaced).then(|| Reverse(plan.unplaced_pods()))
        };
        let merit = |plan: &Plan| (places(plan), gain(plan));
        let (_, packing) = found
            .filter(|(plan, _)| merit(plan) > (places(old), 1.0 + 1e-9))
            .sorted_by(|(a, _), (b, _)| places(b).cmp(&places(a)).then(gain(b).total_cmp(&gain(a))))
            .find(|(plan, _)| self.keeps_every_rule(plan))?;
        let proof = self.prove_outer(&model, &packing, draft.goal, None).ok()?;
        let mut plan = draft.plan_of(&model, &packing, &proof, self.effort);
        if plan.unplaced != old.unplaced {
            plan.cheapest = Some(plan.totals.clone());
        }
        Some(plan)
    }
}
