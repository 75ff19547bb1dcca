//! Solves the relaxation over all node patterns by generating only those that pay.
//!
//! For any duals, every mix is charged at least the units' value at those duals, less the quotas' and the
//! budget's, less what its nodes earn beyond their charge. Each machine's knapsack bounds what any of its
//! patterns can earn, so the resulting bound covers the patterns that were never generated too.

use super::effort::Allowance;
use super::knapsack::Knapsack;
use super::master::{Duals, Master};
use super::problem::{Fit, Pattern, Problem};

/// Share of the best duals so far in those that are priced. It stops them from swinging between rounds.
const SMOOTHING: f64 = 0.8;
/// Branches that a knapsack gets to prove that nothing better fits. It gets more in later rounds.
const PATIENCE: usize = 8_000;
/// The most branches that later rounds share out among their knapsacks.
const ROUND_PATIENCE: usize = 8_000_000;

/// A lower bound on the charge of every mix, with what it was derived from.
#[derive(Debug, Clone)]
pub(super) struct Proof {
    pub bound: f64,
    pub duals: Duals,
    /// By machine: the most that any pattern earns.
    pub earnings: Vec<f64>,
}

/// Machines to price, in order of price.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    /// All of them, which proves a bound on mixes whose charge is at most this.
    Everything { ceiling: f64 },
    /// Only these, which proves nothing.
    Shortlist(&'a [usize]),
}

pub(super) struct Generator<'a> {
    pub problem: &'a Problem,
    pub knapsack: Knapsack<'a>,
}

/// What one unit earns on a machine.
pub(super) fn profit<'a>(
    problem: &'a Problem,
    master: &'a Master,
    duals: &'a Duals,
    machine: usize,
) -> impl Fn(&Fit) -> f64 + 'a {
    let machine = &problem.machines[machine];
    move |fit| {
        let mut profit = duals.units[fit.shape as usize] - problem.loss(fit, master.weights);
        if machine.share.is_some() || !problem.shapes[fit.shape as usize].quotas.is_empty() {
            profit -= problem
                .pod_draws(machine, fit.shape)
                .map(|(quota, draw)| duals.quotas[quota] * f64::from(draw))
                .sum::<f64>();
        }
        profit
    }
}

/// What an empty node of `offer` is charged.
pub(super) fn break_even(problem: &Problem, master: &Master, duals: &Duals, offer: usize) -> f64 {
    let offer = &problem.offers[offer];
    (master.weights.price + duals.budget) * offer.price
        + offer.draws.iter().map(|&(quota, draw)| duals.quotas[quota] * draw).sum::<f64>()
}

/// A machine whose patterns may improve the relaxation.
struct PricedMachine {
    machine: usize,
    offer: usize,
    /// What a pattern must earn.
    threshold: f64,
    /// What it must earn to count in the bound.
    least_break_even: f64,
    promise: f64,
}

impl<'a> Generator<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self { problem, knapsack: Knapsack::new(problem) }
    }

    /// Adds patterns until the relaxation is within `tolerance` of its bound, or for at most `rounds`.
    ///
    /// `guess` is the best known estimate of the optimal duals.
    pub fn run(
        &mut self,
        master: &mut Master,
        guess: &Duals,
        scope: Scope,
        tolerance: f64,
        rounds: usize,
        allowance: Allowance,
    ) -> Option<Proof> {
        let (mut best, mut centre): (Option<Proof>, _) = (None, guess.clone());
        let (mut smoothing, mut stalls, mut last_gap) = (1.0, 0usize, f64::INFINITY);
        master.solve(allowance);
        let is_exact = tolerance <= 1e-5 * master.objective();
        for round in 0..rounds {
            let objective = master.objective();
            let thorough =
                (smoothing == 0.0 || round % 3 == 1) && matches!(scope, Scope::Everything { .. });
            let duals = if smoothing > 0.0 {
                centre.blend(&master.duals(), smoothing)
            } else {
                master.duals()
            };

            let (mut earnings, priced_machines) = self.survey(master, &duals, scope);
            let added = if thorough {
                let patience = if is_exact {
                    PATIENCE
                } else {
                    (PATIENCE << (round / 2).min(7))
                        .min(ROUND_PATIENCE / priced_machines.len().max(1))
                        .max(PATIENCE)
                };
                self.search_all(
                    master,
                    &duals,
                    &priced_machines,
                    &mut earnings,
                    patience,
                    allowance,
                )
            } else {
                self.search_varied(master, &duals, &priced_machines)
            };
            allowance.spend(self.knapsack.take_steps());
            match scope {
                Scope::Everything { ceiling } => {
                    let bound = self.bound(master, &duals, &earnings, ceiling);
                    if best.as_ref().is_none_or(|best| bound > best.bound) {
                        centre.clone_from(&duals);
                        best = Some(Proof { bound, duals, earnings });
                    }
                }
                Scope::Shortlist(_) => centre = duals,
            }
            let gap = objective - best.as_ref().map_or(0.0, |best| best.bound);
            stalls = if last_gap - gap > tolerance / 8.0 { 0 } else { stalls + 1 };
            last_gap = gap;
            // An exact search, or one that is still far off, must outlast long runs of degenerate rounds.
            let max_stalls = if is_exact || gap > 2.0 * tolerance { 20 } else { 6 };
            if gap <= tolerance
                || (smoothing == 0.0 && added == 0)
                || stalls > max_stalls
                || allowance.is_spent()
            {
                break;
            }
            // The less that smoothed duals achieve, the more the master's own must count.
            let trust = if added == 0 { smoothing - 0.3 } else { SMOOTHING - 0.1 * stalls as f64 };
            smoothing =
                if round == 0 && best.is_some() { 1.0 } else { trust.clamp(0.0, SMOOTHING) };
            master.solve(allowance);
        }
        best
    }

    /// Bounds each machine's earnings, and lists those that might beat their charge, most promising first.
    fn survey(
        &mut self,
        master: &Master,
        duals: &Duals,
        scope: Scope,
    ) -> (Vec<f64>, Vec<PricedMachine>) {
        let problem = self.problem;
        let cap_duals = master.cap_duals();
        let mut earnings = vec![0.0; problem.machines.len()];
        let mut priced_machines = Vec::new();
        let machines = match scope {
            Scope::Everything { .. } => (0..problem.machines.len()).collect(),
            Scope::Shortlist(machines) => machines.to_vec(),
        };
        for machine in machines {
            let open = problem.machines[machine]
                .offers
                .clone()
                .filter(|offer| master.stock.supply(problem, *offer) > 0);
            let least_break_even = open
                .clone()
                .map(|offer| break_even(problem, master, duals, offer))
                .fold(f64::INFINITY, f64::min);
            let thresholds = open
                .map(|offer| (break_even(problem, master, duals, offer) + cap_duals[offer], offer));
            let Some((threshold, offer)) = thresholds.min_by(|a, b| a.0.total_cmp(&b.0)) else {
                continue;
            };
            // A sold-out offer's exact earnings count in the bound, so its cap's dual must not excuse it here.

            earnings[machine] = self.knapsack.bound(
                machine,
                &master.stock,
                profit(problem, master, duals, machine),
                least_break_even,
            );
            if earnings[machine] > least_break_even * (1.0 + 1e-9) {
                priced_machines.push(PricedMachine {
                    machine,
                    offer,
                    threshold,
                    least_break_even,
                    promise: earnings[machine] / threshold,
                });
            }
        }
        priced_machines.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        (earnings, priced_machines)
    }

    /// Finds patterns that complement each other: each one found lowers the dual price of its shapes for the next.
    fn search_varied(
        &mut self,
        master: &mut Master,
        duals: &Duals,
        priced_machines: &[PricedMachine],
    ) -> usize {
        let wanted = 10 + master.solution().count();
        let mut duals = duals.clone();
        let mut queue: std::collections::VecDeque<&PricedMachine> = priced_machines
            .iter()
            .take_while(|priced| priced.promise > 1.0)
            .take(3 * wanted)
            .collect();
        let (mut added, mut tries) = (0, 0);
        while let Some(priced) = queue.pop_front() {
            let profit = profit(self.problem, master, &duals, priced.machine);
            let filling =
                self.knapsack.fill(priced.machine, &master.stock, profit, priced.threshold, 0);
            if filling.profit > priced.threshold * (1.0 + 1e-9) {
                let dual_value: f64 = filling
                    .units
                    .iter()
                    .map(|&(shape, units)| duals.units[shape as usize] * f64::from(units))
                    .sum();
                let factor = 1.0 - (filling.profit - priced.threshold) / dual_value;
                filling.units.iter().for_each(|(shape, _)| duals.units[*shape as usize] *= factor);
                added +=
                    usize::from(master.add(&Pattern { offer: priced.offer, units: filling.units }));
                queue.push_back(priced);
            }
            tries += 1;
            if added >= wanted || tries >= 4 * wanted {
                break;
            }
        }
        added
    }

    /// Searches every prospect in whole units, which also tightens its earnings.
    fn search_all(
        &mut self,
        master: &mut Master,
        duals: &Duals,
        priced_machines: &[PricedMachine],
        earnings: &mut [f64],
        patience: usize,
        allowance: Allowance,
    ) -> usize {
        let mut added = 0;
        for priced in priced_machines {
            let profit = profit(self.problem, master, duals, priced.machine);

            let filling = self.knapsack.fill(
                priced.machine,
                &master.stock,
                profit,
                priced.least_break_even,
                patience,
            );
            earnings[priced.machine] = earnings[priced.machine].min(filling.bound);
            if filling.profit > priced.threshold * (1.0 + 1e-9) {
                added +=
                    usize::from(master.add(&Pattern { offer: priced.offer, units: filling.units }));
            }
            allowance.spend(self.knapsack.take_steps());
            if allowance.is_spent() {
                break;
            }
        }
        added
    }

    /// Nodes that earn more than their break-even are counted up to their supply, as far as `ceiling` could pay for them.
    fn bound(&self, master: &Master, duals: &Duals, earnings: &[f64], ceiling: f64) -> f64 {
        let (problem, stock) = (self.problem, &master.stock);
        let dual_value: f64 = duals
            .units
            .iter()
            .zip(&stock.units)
            .map(|(dual, units)| dual * f64::from(*units))
            .sum();
        let quotas: f64 = duals
            .quotas
            .iter()
            .zip(&stock.quotas)
            .filter(|(dual, _)| **dual > 0.0)
            .map(|(dual, left)| dual * left.max(0.0))
            .sum();
        let mut bound = dual_value - quotas - duals.budget * master.budget.unwrap_or(0.0);

        let excess = |offer: usize| {
            earnings[problem.offers[offer].machine] - break_even(problem, master, duals, offer)
        };
        let by_dollar = (0..problem.offers.len())
            .map(|offer| (excess(offer) / problem.offers[offer].price, offer));
        let mut bargains: Vec<(f64, usize)> =
            by_dollar.filter(|(excess, _)| *excess > 0.0).collect();
        bargains.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut dollars =
            (ceiling / master.weights.price).min(master.budget.unwrap_or(f64::INFINITY));
        let most_nodes = stock.total_units() as f64;
        for (excess, offer) in bargains {
            let spent = dollars.min(
                problem.offers[offer].price * most_nodes.min(stock.supply(problem, offer).into()),
            );
            bound -= excess * spent;
            dollars -= spent;
        }
        bound
    }
}
