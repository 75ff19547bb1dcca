//! One strategy, day by day.

use chrono::NaiveDate;
use spotwright_optimizer::{
    CapacityType, Error, NodeGroup, Objective, Plan, Policy, Request, Strategy, plan_with,
};

use super::daily_market::{DailyMarket, Pools};
use super::fleet::{Demand, Launched};
use super::{NODE_LIFETIME_DAYS, Outcome, POD_MOVE_COST, Purchase, Recording, Replay};
use crate::simulator::models::hazard::Hazards;

const HOURS_A_DAY: f64 = 24.0;

pub(super) fn run<S: Fn() -> bool>(
    replay: &Replay,
    strategy: Strategy,
    timer: &impl Fn() -> S,
) -> Result<Outcome, Error> {
    let request = &request_of(strategy, replay.request);
    let replay = &Replay { request, ..*replay };
    let mut run = Run {
        replay,
        strategy,
        market: DailyMarket::new(replay, strategy),
        demand: Demand::new(replay.request, replay.market),
        hazards: Hazards::new(replay.actual_risk),
        fleet: Vec::new(),
        set_aside: Pools::new(),
        date: NaiveDate::MIN,
        day: 0,
        unused_commitment: 0.0,
        pod_days: PodDays::default(),
        outcome: Outcome { name: strategy.as_str(), ..Outcome::default() },
    };
    let Some((first, last)) = replay.spot.span() else { return Ok(run.outcome) };
    // The first day has no past to decide on.
    for date in first.iter_days().skip(1).take_while(|date| *date <= last) {
        run.date = date;
        if run.day % replay.review_days == 0 {
            run.review(&timer())?;
        }
        run.follow_recordings(timer)?;
        run.pay_and_work();
        run.day += 1;
    }
    Ok(run.finish())
}

/// The default objective and safety rules are part of Spotwright. A rival keeps only the rules that the user gave.
fn request_of(strategy: Strategy, given: &Request) -> Request {
    let mut request = given.clone();
    let policy = &mut request.policy;
    if strategy != Strategy::Spotwright {
        if policy.objective == Objective::Auto {
            policy.objective = Objective::WorkPerDollar;
        }
        if policy.max_pool_share == Policy::DEFAULT_POOL_SHARE {
            policy.max_pool_share = 1.0;
        }
        policy.spread_replicas.get_or_insert(false);
    }
    request
}

struct Run<'a> {
    replay: &'a Replay<'a>,
    strategy: Strategy,
    market: DailyMarket<'a>,
    demand: Demand<'a>,
    hazards: Hazards<'a>,
    fleet: Vec<Launched>,
    /// Recorded pools that failed since the last review.
    set_aside: Pools,
    date: NaiveDate,
    /// Days since the first.
    day: u32,
    /// Dollars an hour that the last plan left committed to nothing.
    unused_commitment: f64,
    pod_days: PodDays,
    outcome: Outcome,
}

#[derive(Default)]
struct PodDays {
    placed: f64,
    on_demand: f64,
    recorded: f64,
    assumed_risk: f64,
}

impl Run<'_> {
    fn review(&mut self, stop: &dyn Fn() -> bool) -> Result<(), Error> {
        self.set_aside.clear();
        let plan = self.plan(self.replay.request, stop)?;
        self.outcome.ever_complete |= plan.unplaced.is_empty() && !plan.over_budget;

        let next_review = self.day.saturating_add(self.replay.review_days.get());
        let mut old = std::mem::take(&mut self.fleet);
        old.retain(|launched| next_review - launched.since <= NODE_LIFETIME_DAYS);
        for mut wanted in plan.nodes {
            for launched in &mut old {
                let count = launched.nodes.count.min(wanted.count);
                if count > 0 && launched.serves_as(&wanted) {
                    let mut kept = launched.clone();
                    (kept.nodes.count, kept.nodes.uncovered_share) =
                        (count, wanted.uncovered_share);
                    self.fleet.push(kept);
                    launched.nodes.count -= count;
                    wanted.count -= count;
                }
            }
            self.launch(wanted);
        }
        Ok(())
    }

    /// A replacement can be lost on the same day, so this repeats until none is. Each round sets a pool aside.
    fn follow_recordings<S: Fn() -> bool>(&mut self, timer: &impl Fn() -> S) -> Result<(), Error> {
        let mut checked = 0;
        loop {
            let mut lost = Vec::new();
            for launched in self.fleet.iter_mut().skip(checked) {
                let Some(recording) = recording(self.replay, &launched.nodes) else { continue };
                let count = recording.lost(self.day, launched.nodes.count);
                if count > 0 {
                    let mut nodes = launched.nodes.clone();
                    (nodes.count, launched.nodes.count) = (count, launched.nodes.count - count);
                    self.outcome.node_interruptions += f64::from(count);
                    self.outcome.recorded_interruptions += f64::from(count) * launched.each.pods;
                    self.set_aside.insert((nodes.instance_type.clone(), nodes.zone.clone()));
                    lost.push(nodes);
                }
            }
            if lost.is_empty() {
                return Ok(());
            }
            self.fleet.retain(|launched| launched.nodes.count > 0);
            checked = self.fleet.len();
            let request = self.demand.displaced(&lost, &self.fleet);
            self.plan(&request, &timer())?.nodes.into_iter().for_each(|nodes| self.launch(nodes));
        }
    }

    fn plan(&mut self, request: &Request, stop: &dyn Fn() -> bool) -> Result<Plan, Error> {
        // A launch into an empty pool fails at once, so knowing of it is no look ahead.
        let empty = self.replay.recordings.iter().filter(|(_, pool)| !pool.is_open(self.day));
        self.set_aside.extend(empty.map(|(pool, _)| pool.clone()));
        let market = self.market.on(self.date, &self.set_aside);
        let plan = plan_with(market, request, self.strategy, stop)?.plan;
        self.unused_commitment = plan.totals.unused_commitment.0;
        self.outcome.stopped_plans += u32::from(plan.search.stopped);
        if let Some(pods) = plan.unplaced.first() {
            self.outcome.unplaced_reason = Some(format!("{}: {}", pods.workload, pods.reason));
        }
        Ok(plan)
    }

    fn launch(&mut self, nodes: NodeGroup) {
        if nodes.count == 0 {
            return;
        }
        self.outcome.purchases.push(Purchase {
            date: self.date,
            instance_type: nodes.instance_type.clone(),
            zone: nodes.zone.0.clone(),
            capacity_type: nodes.capacity_type.as_str(),
            count: nodes.count,
        });
        let hazard =
            recording(self.replay, &nodes).is_none().then(|| self.hazards.of(&(&nodes).into()));
        let launched = Launched { each: self.demand.load(&nodes), since: self.day, hazard, nodes };
        let hourly = self.market.bill(self.date, &launched.nodes).0;
        self.outcome.node_launches += launched.count();
        self.outcome.churn_cost_usd += launch_cost(self.replay, &launched, hourly);
        self.fleet.push(launched);
    }

    fn pay_and_work(&mut self) {
        let (outcome, pod_days) = (&mut self.outcome, &mut self.pod_days);
        outcome.cost_usd += self.unused_commitment * HOURS_A_DAY;
        for launched in &self.fleet {
            let hourly = self.market.bill(self.date, &launched.nodes).0;
            let (nodes, pods) = (launched.count(), launched.count() * launched.each.pods);
            outcome.cost_usd += hourly * HOURS_A_DAY;
            outcome.work += nodes * launched.each.work * HOURS_A_DAY;
            outcome.gpu_work += nodes * launched.each.gpu_work * HOURS_A_DAY;
            outcome.mean_nodes += nodes;
            pod_days.placed += pods;
            if launched.nodes.capacity_type != CapacityType::Spot {
                pod_days.on_demand += pods;
            }
            let Some(hazard) = launched.hazard else {
                pod_days.recorded += pods;
                continue;
            };
            if hazard.assumed {
                pod_days.assumed_risk += pods;
            }
            outcome.interruptions += pods * hazard.per_day;
            outcome.node_interruptions += nodes * hazard.per_day;
            outcome.node_launches += nodes * hazard.per_day;
            outcome.churn_cost_usd += launch_cost(self.replay, launched, hourly) * hazard.per_day;
        }
    }

    fn finish(self) -> Outcome {
        let Self { outcome, pod_days, day, replay, .. } = self;
        let over = |amount: f64, base: f64| if base > 0.0 { amount / base } else { 0.0 };
        let pods: f64 = replay.request.workloads.iter().map(|w| f64::from(w.count)).sum();
        let cost_usd = outcome.cost_usd + outcome.churn_cost_usd;
        Outcome {
            cost_usd,
            interruptions: outcome.interruptions + outcome.recorded_interruptions,
            work_per_dollar: over(outcome.work, cost_usd),
            gpu_work_per_dollar: over(outcome.gpu_work, cost_usd),
            mean_nodes: over(outcome.mean_nodes, day.into()),
            unplaced_pod_days: (pods * f64::from(day) - pod_days.placed).max(0.0),
            on_demand_share: over(pod_days.on_demand, pod_days.placed),
            recorded_share: over(pod_days.recorded, pod_days.placed),
            assumed_risk_share: over(pod_days.assumed_risk, pod_days.placed),
            ..outcome
        }
    }
}

fn recording<'a>(replay: &Replay<'a>, nodes: &NodeGroup) -> Option<&'a Recording> {
    let pool = (nodes.instance_type.clone(), nodes.zone.clone());
    replay.recordings.get(&pool).filter(|_| nodes.capacity_type == CapacityType::Spot)
}

/// Of launching all of `launched` once, when together they cost `hourly`.
fn launch_cost(replay: &Replay, launched: &Launched, hourly: f64) -> f64 {
    let hours = replay.launch_time.as_secs_f64() / 3600.0;
    hourly * hours + launched.count() * launched.each.pods * POD_MOVE_COST
}
