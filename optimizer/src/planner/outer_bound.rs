//! A true gap for a plan whose search was narrowed or split.
//!
//! The bound comes from an easier problem: the same pods with no rules between them across nodes, on any NodePool.

use spotwright_solver::{Care, Effort, Goal, Weights, Yield};

use super::buyer::{MAX_SHAPES, chunks};
use super::draft::Layout;
use crate::model::{Concessions, Model, Part, Stage};
use crate::{Error, Objective, Request, label};

pub(crate) fn outer_gap(
    model: &Model,
    concessions: &Concessions,
    layout: &Layout,
    budget: Option<f64>,
    effort: &Effort,
) -> Result<f64, Error> {
    let objective = model.request.policy.objective;
    let concessions = Concessions { fewer: Default::default(), ..concessions.clone() };
    let (with_spread, without) = (easier(model, layout, true), easier(model, layout, false));
    let tighter = (with_spread != without && !effort.must_stop())
        .then(|| Model::new(model.candidates.market, &with_spread, &concessions))
        .transpose()?;
    let exact = |model: &Model| {
        !model.narrowed && model.refusals.is_empty() && model.classes.len() <= MAX_SHAPES
    };
    let easier = tighter
        .filter(exact)
        .map_or_else(|| Model::new(model.candidates.market, &without, &concessions), Ok)?;
    let mut yields = layout.yields(model, |candidate| candidate.commitment.is_none());
    if objective == Objective::Cost {
        yields =
            [(Part::Plain, Yield { cost: yields.values().map(|sum| sum.cost).sum(), work: 0.0 })]
                .into();
    }
    let market = easier.new_sites(|candidate| candidate.commitment.is_none());
    let stage = |classes: &[usize]| {
        let wanted: Vec<_> = classes
            .iter()
            .map(|&class| (class, &easier.classes[class].traits.candidates & &market))
            .collect();
        Stage::new(&easier, &easier.ledger, &wanted, |candidate| candidate.price)
    };
    let gap_of = |(part, sum): (Part, Yield)| {
        let own = |class: &usize| {
            objective == Objective::Cost || easier.classes[*class].traits.part == part
        };
        let classes: Vec<usize> = (0..easier.classes.len()).filter(own).collect();
        let goal = Goal {
            objective,
            budget: budget
                .filter(|_| objective == Objective::Work)
                .map(|budget| budget.max(sum.cost)),
        };
        let solved = (classes.len() <= MAX_SHAPES && !effort.must_stop())
            .then(|| solved_bound(&stage(&classes), goal, effort))
            .flatten();
        let bound = solved.unwrap_or_else(|| {
            resource_bound(chunks(&easier, &classes).iter().map(|chunk| stage(chunk)), goal, sum)
        });
        spotwright_solver::gap(objective, goal.value(sum), bound)
    };
    Ok(yields.into_iter().map(gap_of).fold(0.0, f64::max))
}

/// The pods that `layout` puts on market nodes, keeping only rules that the solver is exact on.
/// `one_spread` keeps each workload's first spread over domains, where all pods are on such nodes.
fn easier(model: &Model, layout: &Layout, one_spread: bool) -> Request {
    let mut counts = vec![0; model.members.len()];
    for group in
        layout.new.iter().filter(|group| model.candidates.new[group.candidate].commitment.is_none())
    {
        group.pods.iter().for_each(|&(member, pods)| counts[member] += pods * group.nodes);
    }
    let whole =
        model.members.iter().zip(&counts).all(|(member, count)| member.workload.count == *count);
    let workloads = model.members.iter().zip(counts).map(|(member, count)| {
        let mut workload = member.workload.clone();
        workload.count = count;
        // Rules over hosts give each workload a class of its own, and too many classes weaken the bound more.
        let keeps = |key: &String| key == label::HOSTNAME && model.members.len() <= MAX_SHAPES;
        workload.pod.affinity.clear();
        workload.pod.anti_affinity.retain(|term| keeps(&term.topology_key));
        let first = member
            .spread()
            .find(|spread| spread.topology_key != label::HOSTNAME)
            .filter(|_| one_spread && whole);
        workload.pod.spread.retain(|spread| keeps(&spread.topology_key) || Some(spread) == first);
        // Shares are of the whole request, of which this may be a part.
        workload.pod.hardware.max_spot_share.take_if(|_| count != member.workload.count);
        workload
    });
    let mut request = model.request.clone();
    request.workloads = workloads.collect();
    if !whole {
        request.policy.max_pool_share = 1.0;
    }
    request
}

/// `None` if the search did not place every pod, so that its bound is for fewer.
fn solved_bound(stage: &Stage, goal: Goal, effort: &Effort) -> Option<f64> {
    let cheapest = spotwright_solver::cheapest(&stage.problem, &stage.stock, effort, Care::Rough);
    stage.stock.after(&stage.problem, &cheapest.mix).filter(|left| left.is_done())?;
    let goal = Goal { budget: goal.budget.map(|budget| budget.max(cheapest.sum.cost)), ..goal };
    Some(match goal.objective {
        Objective::Cost => cheapest.bound,
        _ => {
            spotwright_solver::most_work(
                &stage.problem,
                &stage.stock,
                &cheapest,
                goal,
                effort,
                Care::Rough,
            )
            .bound
        }
    })
}

fn resource_bound(stages: impl Iterator<Item = Stage>, goal: Goal, sum: Yield) -> f64 {
    let weights = if goal.objective == Objective::Cost {
        Weights::COST
    } else {
        Weights::at_ratio(sum.ratio())
    };
    let (mut charges, mut costs, mut best_work) = ([0.0; 3], [0.0; 3], 0.0);
    for stage in stages {
        for (sums, weights) in [(&mut charges, weights), (&mut costs, Weights::COST)] {
            sums.iter_mut()
                .zip(spotwright_solver::resource_bounds(&stage.problem, &stage.stock, weights))
                .for_each(|(sum, bound)| *sum += bound);
        }
        best_work += stage.problem.best_work(&stage.stock.units);
    }
    let most = |bounds: [f64; 3]| bounds.into_iter().fold(0.0, f64::max);
    goal.value_bound(weights, most(charges), best_work, most(costs))
}
