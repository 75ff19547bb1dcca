//! From a request to a checked plan: use what is paid for, buy the rest, and concede what must be conceded.

mod advice;
mod assembly;
mod budgets;
mod buyer;
mod conceding;
mod draft;
mod head_start;
mod outer_bound;
mod pod_by_pod;

pub(crate) use assembly::assemble;
pub(crate) use buyer::Buyer;
pub(crate) use draft::{Draft, Group, Layout};
pub(crate) use head_start::head_start;
pub(crate) use pod_by_pod::{Binding, Runs};
use spotwright_solver::{Care, Effort};

use self::budgets::Choice;
use crate::model::{Concessions, Facet, Model};
use crate::{Error, Market, Objective, Plan, Request, Totals};

/// From this many pods, a greedy pass looks for assumed caps that must give way before a full search does.
const MANY_PODS: u64 = 2_000;
/// Allowing `arm64` is reported when it improves the objective by more than this.
const NOTABLE_GAIN: f64 = 0.005;

/// Preferred rules are reported when they raise the cost by more than this.
const NOTABLE_COST: f64 = 0.1;

/// A plan, and what had to be conceded for it.
pub(crate) struct Settled {
    pub plan: Plan,
    pub concessions: Concessions,
}

pub(crate) fn plan(market: &Market, request: &Request, effort: &Effort) -> Result<Settled, Error> {
    let mut settled = settle(market, request, effort, Care::Full)?;
    if let Some(better) = pod_by_pod::improve(market, request, &settled, effort) {
        settled.plan = better;
    }
    if let Err(violations) = crate::check(market, request, &settled.plan) {
        let violations: Vec<String> = violations.iter().map(ToString::to_string).collect();
        return Err(Error::Internal(format!(
            "the plan failed its check: {}",
            crate::prose::list(&violations)
        )));
    }
    settled.plan.warnings.extend(cost_of_preferences(market, request, &settled, effort));
    settled.plan.with_arm64 = with_arm64(market, request, &settled.plan, effort);
    Ok(settled)
}

/// Plans, conceding and starting again for as long as a concession could place more pods.
pub(crate) fn settle(
    market: &Market,
    request: &Request,
    effort: &Effort,
    care: Care,
) -> Result<Settled, Error> {
    let concessions =
        Concessions { unknown_cap: request.policy.unknown_cap, ..Concessions::default() };
    settle_from(market, request, concessions, effort, care)
}

fn settle_from(
    market: &Market,
    request: &Request,
    mut concessions: Concessions,
    effort: &Effort,
    care: Care,
) -> Result<Settled, Error> {
    let mut round = 0;
    loop {
        if let Some(plan) = attempt(market, request, &mut concessions, round, effort, care)? {
            return Ok(Settled { plan, concessions });
        }
        round += 1;
    }
}

/// `None` after making a further concession.
fn attempt(
    market: &Market,
    request: &Request,
    concessions: &mut Concessions,
    round: usize,
    effort: &Effort,
    care: Care,
) -> Result<Option<Plan>, Error> {
    let model = &Model::new(market, request, concessions)?;
    let refused: Vec<usize> = model.refusals.iter().map(|refusal| refusal.member).collect();
    if conceding::give_up_preferences(model, &refused, concessions) {
        return Ok(None);
    }
    let buyer = Buyer::new(model, effort, care);
    let start = head_start(&buyer);
    let cheapest_by = |buyer: &Buyer| {
        let mut draft = start.clone();
        buyer.buy(&mut draft, &buyer.all_classes(), Objective::Cost, None);
        draft
    };
    let many = model.classes.len() > 1
        && model.members.iter().map(|member| u64::from(member.count)).sum::<u64>() >= MANY_PODS;
    let assumed_caps = || {
        model
            .candidates
            .new
            .iter()
            .any(|candidate| candidate.is_spot() && candidate.offering.cap.is_none())
    };
    if many
        && assumed_caps()
        && conceding::relax_caps(
            model,
            &cheapest_by(&Buyer::new(model, effort, Care::Greedy)),
            concessions,
        )
    {
        return Ok(None);
    }

    let cheapest = cheapest_by(&buyer);
    let cheapest_layout = cheapest.layout(model);
    let stranded: Vec<usize> =
        cheapest_layout.leftover.iter().map(|(_, member, _)| *member).collect();
    if conceding::relax_caps(model, &cheapest, concessions)
        || conceding::give_up_preferences(model, &stranded, concessions)
        || conceding::shed_pods(model, &cheapest_layout.leftover, round, concessions)
    {
        return Ok(None);
    }
    let Choice { draft, over_budget } = budgets::choose(&buyer, &start, &cheapest);
    if conceding::relax_caps(model, &draft, concessions) {
        return Ok(None);
    }

    let layout = draft.layout(model);
    let mut plan = Plan {
        over_budget,
        gap: draft.gap,
        search: draft.search,
        ..assemble(model, concessions, &layout)
    };
    let least = assembly::totals(model, &cheapest_layout);
    if (model.narrowed || draft.piecemeal) && care == Care::Full {
        let budget = budgets::ceiling(&request.policy, least.cost.0);
        plan.gap = outer_bound::outer_gap(model, concessions, &layout, budget, effort)?;
    }
    // A search for work can come upon a cheaper mix than the search for the cheapest did.
    plan.cheapest = Some(if plan.totals.cost < least.cost { plan.totals.clone() } else { least });
    plan.search.stopped = effort.was_stopped();
    plan.warnings = advice::advise(model, concessions, &layout, &plan);
    Ok(Some(plan))
}

/// What honouring preferred rules costs, as Karpenter does by default. Left out when time is up.
fn cost_of_preferences(
    market: &Market,
    request: &Request,
    settled: &Settled,
    effort: &Effort,
) -> Option<String> {
    let Settled { plan, concessions } = settled;
    let mut ids: Vec<&str> = (request.workloads.iter())
        .filter(|workload| workload.count > 0 && workload.pod.has_preferences())
        .map(|workload| workload.id.as_str())
        .collect();
    ids.sort_unstable();
    if ids.is_empty() || plan.nodes.is_empty() || effort.must_stop() {
        return None;
    }
    let mut cheapest = request.clone();
    cheapest.policy.objective = Objective::Cost;
    cheapest.workloads.iter_mut().for_each(|workload| workload.pod.drop_preferences());
    let concessions = concessions.clone();
    // A greedy plan is quick, and can only understate the difference.
    let without = settle_from(market, &cheapest, concessions, effort, Care::Greedy).ok()?.plan;
    let (with, without) = (plan.cheapest.as_ref()?, &without.totals);
    (with.cost.0 > without.cost.0 * (1.0 + NOTABLE_COST) && !effort.was_stopped()).then(|| {
        format!(
            "the preferred rules of {} cost at least ${:.4} an hour: with preferred affinity, anti-affinity and spread honoured, the cheapest plan has {} nodes at ${:.4}, and without them {} at ${:.4}",
            crate::prose::list(&ids),
            with.cost.0 - without.cost.0,
            with.nodes,
            with.cost.0,
            without.nodes,
            without.cost.0
        )
    })
}

/// Advice only, so it is left out when time is up.
fn with_arm64(market: &Market, request: &Request, plan: &Plan, effort: &Effort) -> Option<Totals> {
    const ARM64: &str = "arm64";
    let undecided = |pod: &crate::Pod| {
        !pod.required_on_node().any(|rule| Facet::of(&rule.key, market) == Facet::Arch)
    };
    let worth_asking = !request.policy.architectures.iter().any(|arch| arch == ARM64)
        && !plan.nodes.is_empty()
        && request.workloads.iter().any(|workload| undecided(&workload.pod))
        && market.instance_types.iter().any(|kind| {
            kind.arch == ARM64 && kind.offerings.iter().any(|offering| offering.cap != Some(0))
        });
    if !worth_asking || effort.must_stop() {
        return None;
    }
    let mut wider = request.clone();
    wider.policy.architectures.push(ARM64.into());
    // Types that the plan passed over are unlikely to be wanted once there is more choice.
    let shortlist = Some(plan.nodes.iter().map(|group| group.instance_type.clone()).collect());
    let concessions =
        Concessions { unknown_cap: plan.unknown_cap, shortlist, ..Concessions::default() };
    let other = settle_from(market, &wider, concessions, effort, Care::Rough).ok()?.plan;
    let gain = other.objective_value / plan.objective_value - 1.0;
    let helps = if plan.objective == Objective::Cost { -gain } else { gain } > NOTABLE_GAIN;
    let uses_it = other
        .nodes
        .iter()
        .any(|group| group.labels.get(crate::label::ARCH).is_some_and(|arch| arch == ARM64));
    (helps && uses_it && other.unplaced == plan.unplaced && !effort.was_stopped())
        .then_some(other.totals)
}
