//! Other ways to choose nodes, run under the same rules and valued by the same objective.

pub(crate) mod karpenter;
mod paper;
mod spotverse;

use spotwright_solver::{Mix, Quality};

use crate::model::{Candidate, Model, Relaxations, Subproblem};
use crate::planner::{Planner, Provisioner, Solution, assemble, exceeds_budget};
use crate::{Comparison, Error, Plan, Strategy};

pub(crate) const BASELINES: [Strategy; 6] = [
    Strategy::Paper,
    Strategy::Cheapest,
    Strategy::PriceOnly,
    Strategy::SpotVerseNode,
    Strategy::SpotVersePod,
    Strategy::KarpenterModel,
];

/// `relaxations` are those of Spotwright's own plan, so that every strategy faces the same rules and caps.
pub(crate) fn run(
    planner: Planner,
    strategy: Strategy,
    relaxations: &Relaxations,
) -> Result<Comparison, Error> {
    let mut comparison = match strategy {
        Strategy::KarpenterModel => karpenter::run(planner, relaxations)?,
        _ => run_by_class(planner, strategy, relaxations)?,
    };
    let plan = &mut comparison.plan;
    plan.over_budget = exceeds_budget(&planner.request.policy, plan.totals.cost.0);
    plan.search.stopped = planner.effort.was_stopped();
    Ok(comparison)
}

/// The strategies that buy nodes for classes of pods.
fn run_by_class(
    planner: Planner,
    strategy: Strategy,
    relaxations: &Relaxations,
) -> Result<Comparison, Error> {
    let ignore_caps = !matches!(strategy, Strategy::Paper | Strategy::Cheapest);
    let model = &planner.model(&Relaxations { ignore_caps, ..relaxations.clone() })?;
    let provisioner = &Provisioner::new(model, planner.effort, Quality::Full);
    let (solution, warnings) = match strategy {
        Strategy::Paper => {
            shape_by_shape(provisioner, |new| new.is_spot(), |sub| paper::choose(model, sub))
        }
        Strategy::SpotVerseNode | Strategy::SpotVersePod => {
            let per_pod = strategy == Strategy::SpotVersePod;
            shape_by_shape(provisioner, spotverse::qualifies, |sub| spotverse::choose(sub, per_pod))
        }
        _ => (provisioner.cheapest_solution(), Vec::new()),
    };
    let plan = Plan { warnings, ..assemble(model, &solution.packing(model)) };
    Ok(Comparison {
        within_caps: is_within_caps(model, &solution),
        ..Comparison::of(strategy, plan)
    })
}

/// For methods that know one pod shape. What they leave goes on the cheapest mix, so that they lose nothing unfairly.
fn shape_by_shape(
    provisioner: &Provisioner,
    usable: impl Fn(&Candidate) -> bool,
    choose: impl Fn(&Subproblem) -> Mix,
) -> (Solution, Vec<String>) {
    let (mut solution, mut warnings) = (provisioner.use_prepaid(), Vec::new());
    let (classes, usable) =
        (provisioner.model.classes.len(), provisioner.model.candidates.select_new(usable));
    for class in (0..classes).take_while(|_| classes == 1 || !provisioner.effort.must_stop()) {
        provisioner.buy_with(&mut solution, &[class], Some(&usable), &choose);
    }
    if classes > 1 {
        warnings.push("the method knows one pod shape, so each shape gets nodes of its own".into());
    }
    let (chosen, solution) = (solution.purchases.len(), provisioner.cheapest(solution));
    if solution.purchases.len() > chosen {
        let rest =
            "pods for which the method found no pool, or had no time, are on the cheapest mix";
        warnings.push(rest.into());
    }
    (solution, warnings)
}

fn is_within_caps(Model { candidates, supply, .. }: &Model, solution: &Solution) -> bool {
    let mut caps = supply.caps.clone();
    solution.purchases.iter().all(|purchase| {
        let Some(candidate) = candidates.new.get(purchase.candidate) else { return true };
        let cap = &mut caps[supply.offering(candidate)];
        cap.checked_sub(purchase.nodes).map(|left| *cap = left).is_some()
    })
}
