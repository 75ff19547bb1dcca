//! Buys nodes on the market for a set of classes, heaviest NodePools first.

use std::cell::RefCell;
use std::rc::Rc;

use spotwright_solver::{Care, Effort, Goal, Mix, Solved};

use super::draft::Draft;
use crate::Objective;
use crate::model::{CandidateSet, Model, Purchase, Stage};

/// The relaxation's time grows with the cube of its shapes, so more than this are solved in chunks.
pub(crate) const MAX_SHAPES: usize = 500;
const CHUNK: usize = 150;

/// `classes` whole, or in chunks. Those that are confined to one zone go together, since only they can share nodes.
pub(crate) fn chunks(model: &Model, classes: &[usize]) -> Vec<Vec<usize>> {
    if classes.len() <= MAX_SHAPES {
        return Vec::from_iter((!classes.is_empty()).then(|| classes.to_vec()));
    }
    let zones: Vec<CandidateSet> = (0..model.candidates.zones.len())
        .map(|zone| model.new_sites(|candidate| candidate.zone as usize != zone))
        .collect();
    let mut groups = vec![Vec::new(); zones.len() + 1];
    for &class in classes {
        let confined = zones
            .iter()
            .position(|elsewhere| elsewhere.is_disjoint(&model.classes[class].traits.candidates));
        groups[confined.unwrap_or(zones.len())].push(class);
    }
    // Classes are in order of size, so dealing them out gives each chunk pods of all sizes.
    let dealt = groups.iter().flat_map(|group| {
        let count = group.len().div_ceil(CHUNK);
        (0..count).map(move |chunk| group.iter().copied().skip(chunk).step_by(count).collect())
    });
    dealt.collect()
}

/// A stage with its cheapest mix, and what it was cut from.
struct Quote {
    classes: Vec<usize>,
    round: usize,
    after: Vec<Purchase>,
    stage: Stage,
    cheapest: Solved,
}

pub(crate) struct Buyer<'m, 'a> {
    pub model: &'m Model<'a>,
    pub effort: &'m Effort<'m>,
    pub care: Care,
    /// Each NodePool weight's market candidates, heaviest first.
    tiers: Vec<CandidateSet>,
    /// Every search starts from the cheapest mix, so the last few are kept.
    quotes: RefCell<Vec<Rc<Quote>>>,
}

impl<'m, 'a> Buyer<'m, 'a> {
    pub fn new(model: &'m Model<'a>, effort: &'m Effort<'m>, care: Care) -> Self {
        let mut weights: Vec<i32> =
            model.candidates.templates.iter().map(|template| template.weight()).collect();
        weights.dedup();
        let tier = |&weight: &i32| {
            model.new_sites(|candidate| {
                candidate.commitment.is_none()
                    && model.candidates.template_of(candidate).weight() == weight
            })
        };
        Self {
            model,
            effort,
            care,
            tiers: weights.iter().map(tier).collect(),
            quotes: RefCell::default(),
        }
    }

    pub fn all_classes(&self) -> Vec<usize> {
        (0..self.model.classes.len()).collect()
    }

    /// Buys the best mix for `classes` that costs at most `slack` more than the cheapest, and says how much more.
    pub fn buy(
        &self,
        draft: &mut Draft,
        classes: &[usize],
        objective: Objective,
        slack: Option<f64>,
    ) -> f64 {
        let mut premium = 0.0;
        for round in 0..self.tiers.len() {
            let chunks = chunks(self.model, &self.still_wanted(draft, classes));
            let care =
                if chunks.len() > 1 && self.care == Care::Full { Care::Rough } else { self.care };
            draft.piecemeal |= chunks.len() > 1;
            for (at, chunk) in chunks.iter().enumerate() {
                let quote = self.quote(draft, chunk, round, care);
                let (stage, cheapest) = (&quote.stage, &quote.cheapest);
                let budget = slack.map(|slack| {
                    cheapest.sum.cost + (slack - premium).max(0.0) / (chunks.len() - at) as f64
                });
                let goal = Goal { objective, budget };
                let solved = match objective {
                    Objective::Cost => cheapest.clone(),
                    _ => spotwright_solver::most_work(
                        &stage.problem,
                        &stage.stock,
                        cheapest,
                        goal,
                        self.effort,
                        care,
                    ),
                };
                premium += solved.sum.cost - cheapest.sum.cost;
                draft.gap = draft.gap.max(spotwright_solver::gap(
                    objective,
                    goal.value(solved.sum),
                    solved.bound,
                ));
                draft.purchases.extend(stage.buy(self.model, &solved.mix, &mut draft.ledger));
                if round == 0 && at == 0 {
                    (draft.search.weight, draft.search.steps) = (solved.weight, solved.steps);
                }
            }
        }
        premium
    }

    /// Buys whatever `choose` picks for `classes`, on the candidates in `within` if given.
    /// Those may lack the heaviest NodePool, so then no lighter one is tried.
    pub fn buy_with(
        &self,
        draft: &mut Draft,
        classes: &[usize],
        within: Option<&CandidateSet>,
        choose: impl Fn(&Stage) -> Mix,
    ) {
        for round in 0..within.map_or(self.tiers.len(), |_| 1) {
            for chunk in chunks(self.model, &self.still_wanted(draft, classes)) {
                let stage = self.stage(draft, &chunk, round, within);
                draft.purchases.extend(stage.buy(self.model, &choose(&stage), &mut draft.ledger));
            }
        }
    }

    fn still_wanted(&self, draft: &Draft, classes: &[usize]) -> Vec<usize> {
        classes.iter().copied().filter(|class| draft.ledger.units[*class] > 0).collect()
    }

    /// In each round a class may use the next weight that has a candidate for it.
    fn stage(
        &self,
        draft: &Draft,
        classes: &[usize],
        round: usize,
        within: Option<&CandidateSet>,
    ) -> Stage {
        let candidates = |class: usize| {
            let own = &self.model.classes[class].traits.candidates;
            let tier = self.tiers.iter().filter(|tier| !tier.is_disjoint(own)).nth(round)?;
            Some((class, within.map_or_else(|| own & tier, |within| &(own & tier) & within)))
        };
        Stage::new(
            self.model,
            &draft.ledger,
            &classes.iter().copied().filter_map(candidates).collect::<Vec<_>>(),
            |candidate| candidate.price,
        )
    }

    fn quote(&self, draft: &Draft, classes: &[usize], round: usize, care: Care) -> Rc<Quote> {
        let mut quotes = self.quotes.borrow_mut();
        if let Some(quote) = quotes.iter().find(|quote| {
            quote.classes == classes && quote.round == round && quote.after == draft.purchases
        }) {
            return quote.clone();
        }
        let stage = self.stage(draft, classes, round, None);
        // With no limit on cost, the cheapest mix of many shapes is only a figure to compare with.
        let policy = &self.model.request.policy;
        let limited = policy.budget.is_some()
            || policy.max_premium.is_some()
            || !policy.namespace_budgets.is_empty();
        let for_comparison = policy.objective != Objective::Cost
            && !limited
            && classes.len() > spotwright_solver::FEW_SHAPES;
        let cheapest = spotwright_solver::cheapest(
            &stage.problem,
            &stage.stock,
            self.effort,
            if for_comparison { care.lower() } else { care },
        );
        let quote = Rc::new(Quote {
            classes: classes.to_vec(),
            round,
            after: draft.purchases.clone(),
            stage,
            cheapest,
        });
        if quotes.len() < 4 {
            quotes.push(quote.clone());
        }
        quote
    }
}
