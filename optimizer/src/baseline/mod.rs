//! Other ways to choose nodes, run under the same rules and valued by the same objective.

pub(crate) mod karpenter;
mod paper;
mod spotverse;

use std::collections::HashMap;

use spotwright_solver::{Care, Effort, Mix};

use crate::model::{Candidate, Concessions, Model, Stage};
use crate::planner::{Buyer, Draft, assemble, head_start};
use crate::{Comparison, Error, Market, Objective, Plan, Request, Strategy};

pub(crate) const BASELINES: [Strategy; 6] = [
    Strategy::Paper,
    Strategy::Cheapest,
    Strategy::PriceOnly,
    Strategy::SpotVerseNode,
    Strategy::SpotVersePod,
    Strategy::KarpenterModel,
];

/// `concessions` are those of Spotwright's own plan, so that every strategy faces the same rules and caps.
pub(crate) fn run(
    market: &Market,
    request: &Request,
    strategy: Strategy,
    concessions: &Concessions,
    effort: &Effort,
) -> Result<Comparison, Error> {
    let mut comparison = match strategy {
        Strategy::KarpenterModel => karpenter::run(market, request, concessions, effort)?,
        _ => run_by_shape(market, request, strategy, concessions, effort)?,
    };
    let plan = &mut comparison.plan;
    plan.over_budget =
        request.policy.budget.is_some_and(|budget| plan.totals.cost.0 > budget.0 + 1e-9);
    plan.search.stopped = effort.was_stopped();
    Ok(comparison)
}

/// The strategies that buy nodes for classes of pods.
fn run_by_shape(
    market: &Market,
    request: &Request,
    strategy: Strategy,
    concessions: &Concessions,
    effort: &Effort,
) -> Result<Comparison, Error> {
    let ignore_caps =
        matches!(strategy, Strategy::PriceOnly | Strategy::SpotVerseNode | Strategy::SpotVersePod);
    let model = &Model::new(market, request, &Concessions { ignore_caps, ..concessions.clone() })?;
    let buyer = Buyer::new(model, effort, Care::Full);
    let (mut draft, classes) = (head_start(&buyer), buyer.all_classes());
    let mut warnings = Vec::new();

    match strategy {
        Strategy::Paper => shape_by_shape(
            &buyer,
            &mut draft,
            |candidate| candidate.is_spot(),
            |stage| paper::choose(model, stage),
            &mut warnings,
        ),
        Strategy::SpotVerseNode | Strategy::SpotVersePod => {
            let choose =
                |stage: &Stage| spotverse::choose(stage, strategy == Strategy::SpotVersePod);
            shape_by_shape(&buyer, &mut draft, spotverse::qualifies, choose, &mut warnings);
        }
        _ => _ = buyer.buy(&mut draft, &classes, Objective::Cost, None),
    }

    let plan = Plan { warnings, ..assemble(model, concessions, &draft.layout(model)) };
    let within_caps =
        !ignore_caps || within_caps(&Model::new(market, request, concessions)?, model, &draft);
    Ok(Comparison { within_caps, ..Comparison::of(strategy, plan) })
}

/// For methods that know one pod shape. What they leave goes on the cheapest mix, so that they lose nothing unfairly.
fn shape_by_shape(
    buyer: &Buyer,
    draft: &mut Draft,
    usable: impl Fn(&Candidate) -> bool,
    choose: impl Fn(&Stage) -> Mix,
    warnings: &mut Vec<String>,
) {
    let (classes, candidates) = (buyer.all_classes(), buyer.model.new_sites(usable));
    for class in classes.iter().take_while(|_| classes.len() == 1 || !buyer.effort.must_stop()) {
        buyer.buy_with(draft, &[*class], Some(&candidates), &choose);
    }
    if classes.len() > 1 {
        warnings.push("the method knows one pod shape, so each shape gets nodes of its own".into());
    }
    let chosen = draft.purchases.len();
    buyer.buy(draft, &classes, Objective::Cost, None);
    if draft.purchases.len() > chosen {
        warnings.push(
            "pods for which the method found no pool, or had no time, are on the cheapest mix"
                .into(),
        );
    }
}

fn within_caps(capped: &Model, uncapped: &Model, draft: &Draft) -> bool {
    let mut bought: HashMap<usize, u32> = HashMap::new();
    for purchase in &draft.purchases {
        if let Some(candidate) = uncapped.candidates.new.get(purchase.candidate) {
            *bought.entry(uncapped.supply.offering(candidate)).or_default() += purchase.nodes;
        }
    }
    bought.into_iter().all(|(offering, nodes)| nodes <= capped.ledger.caps[offering])
}
