//! A buyer with a constant demand, which it plans afresh at each review on the prices of earlier days.
//!
//! - A node that the new plan also has is kept, unless it would outlive Karpenter's default `expireAfter`.
//! - A node pays each day's own price, and the unused part of a commitment is paid too.
//! - A pool with a recording loses nodes when the recording does. It is then set aside until the next
//!   review, and the strategy plans for the displaced pods.
//! - Any other spot node is interrupted `−ln(1 − risk)` times a month, and replaced by its like. That is
//!   counted as an expected value, so no random number is drawn.
//! - Each launch is paid for `node_startup` without doing work, and each pod that it starts costs `POD_MOVE_COST`.

mod demand;
mod outcome;
#[cfg(test)]
mod tests;

use std::time::Instant;

use spotwright_optimizer::{
    CapacityType, Error, Market, NodeGroup, Objective, Plan, Policy, Request, Strategy, Workload,
    plan_with,
};

use self::demand::Demand;
pub use self::outcome::Outcome;
use self::outcome::Purchase;
use super::billing::{Machine, Pools, pool_of};
use super::cluster::Cluster;
use super::{DAY, Scenario};

/// Karpenter's default `expireAfter` is 720 hours.
pub const NODE_LIFETIME_DAYS: u32 = 30;
/// Dollars that restarting a pod is taken to cost, as in the controller's rebalancing.
pub const POD_MOVE_COST: f64 = 0.001;
const HOURS_A_DAY: f64 = 24.0;

pub(super) struct Reviewer<'a> {
    scenario: &'a Scenario,
    strategy: Strategy,
    request: Request,
    demand: Demand<'a>,
    /// As the strategy last saw it.
    market: Market,
    /// Recorded pools that failed since the last review.
    set_aside: Pools,
    placed_pod_days: f64,
    /// Until the end, its means and shares are sums over the days.
    outcome: Outcome,
}

impl<'a> Reviewer<'a> {
    pub fn new(scenario: &'a Scenario, given: &'a Request, strategy: Strategy) -> Self {
        Self {
            scenario,
            strategy,
            request: request_of(strategy, given),
            demand: Demand::new(given, &scenario.market),
            market: scenario.market.clone(),
            set_aside: Pools::new(),
            placed_pod_days: 0.0,
            outcome: Outcome { name: strategy.as_str(), ..Outcome::default() },
        }
    }

    /// For a tick of one day.
    pub fn advance(&mut self, cluster: &mut Cluster) -> Result<(), Error> {
        let day = cluster.cloud.day();
        let pause = (self.scenario.look_pause.as_secs() / DAY.as_secs()) as u32;
        if day.is_multiple_of(pause) {
            self.review(cluster, day + pause)?;
        }
        self.follow_recordings(cluster)?;
        cluster.machines.values().for_each(|machine| self.count_day(machine));
        Ok(())
    }

    fn review(&mut self, cluster: &mut Cluster, next_review: u32) -> Result<(), Error> {
        self.set_aside.clear();
        let plan = self.plan(cluster, &self.request.clone())?;
        self.outcome.ever_complete |= plan.unplaced.is_empty() && !plan.over_budget;

        let mut old = std::mem::take(&mut cluster.machines);
        old.retain(|_, machine| next_review - machine.since <= NODE_LIFETIME_DAYS);
        for mut wanted in plan.nodes {
            for Machine { nodes, since, .. } in old.values_mut() {
                let count = nodes.count.min(wanted.count);
                if count > 0 && serves_as(nodes, &wanted) {
                    let kept = cluster.cloud.machine(split_off(&mut wanted, count));
                    let name = cluster.next_id();
                    cluster.machines.insert(name, Machine { since: *since, ..kept });
                    nodes.count -= count;
                }
            }
            self.launch(cluster, wanted);
        }
        Ok(())
    }

    /// A replacement can be lost on the same day, so this repeats until none is. Each round sets a pool aside.
    fn follow_recordings(&mut self, cluster: &mut Cluster) -> Result<(), Error> {
        let mut checked = 0;
        loop {
            let mut lost = Vec::new();
            for machine in cluster.machines.values_mut().skip(checked) {
                let Some(recording) = cluster.cloud.recording(&machine.nodes) else { continue };
                let count = recording.lost(cluster.cloud.day(), machine.nodes.count);
                if count > 0 {
                    let gone = cluster.cloud.machine(split_off(&mut machine.nodes, count));
                    self.outcome.node_interruptions += gone.count();
                    self.outcome.recorded_interruptions += gone.pods();
                    self.set_aside.insert(pool_of(&gone.nodes));
                    lost.push(gone.nodes);
                }
            }
            if lost.is_empty() {
                return Ok(());
            }
            cluster.machines.retain(|_, machine| machine.nodes.count > 0);
            checked = cluster.machines.len();
            let request = self.demand.displaced(self.request.clone(), &lost, &cluster.machines);
            let plan = self.plan(cluster, &request)?;
            plan.nodes.into_iter().for_each(|nodes| self.launch(cluster, nodes));
        }
    }

    fn plan(&mut self, cluster: &mut Cluster, request: &Request) -> Result<Plan, Error> {
        let (Scenario { recordings, timeout, .. }, cloud) = (self.scenario, &cluster.cloud);
        // A launch into an empty pool fails at once, so knowing of it is no look ahead.
        let empty = recordings.iter().filter(|(_, pool)| !pool.is_open(cloud.day()));
        self.set_aside.extend(empty.map(|(pool, _)| pool.clone()));
        // Rivals go by the last price alone, since smoothing is part of Spotwright.
        cloud.show_past(&mut self.market, self.strategy == Strategy::Spotwright, &self.set_aside);
        let started = Instant::now();
        let stop = || started.elapsed() >= *timeout;
        let plan = plan_with(&self.market, request, self.strategy, &stop)?.plan;
        cluster.committed = plan.totals.unused_commitment.0;
        self.outcome.stopped_plans += u32::from(plan.search.stopped);
        if let Some(pods) = plan.unplaced.first() {
            self.outcome.unplaced_reason = Some(format!("{}: {}", pods.workload, pods.reason));
        }
        Ok(plan)
    }

    fn launch(&mut self, cluster: &mut Cluster, nodes: NodeGroup) {
        if nodes.count == 0 {
            return;
        }
        self.outcome.purchases.push(Purchase {
            date: cluster.cloud.date(),
            instance_type: nodes.instance_type.clone(),
            zone: nodes.zone.0.clone(),
            capacity_type: nodes.capacity_type.as_str(),
            count: nodes.count,
        });
        let (name, machine) = (cluster.next_id(), cluster.cloud.machine(nodes));
        self.count_launches(&machine, 1.0);
        cluster.machines.insert(name, machine);
    }

    fn count_launches(&mut self, machine: &Machine, times: f64) {
        let hours = self.scenario.model.node_startup.as_secs_f64() / 3600.0;
        let idle = machine.count() * machine.price * hours;
        self.outcome.node_launches += times * machine.count();
        self.outcome.churn_cost_usd += times * (idle + machine.pods() * POD_MOVE_COST);
    }

    fn count_day(&mut self, machine: &Machine) {
        self.count_launches(machine, machine.interruptions_a_day());
        let (outcome, nodes, pods) = (&mut self.outcome, machine.count(), machine.pods());
        let (work, gpu_work) = self.demand.work(&machine.nodes);
        let pods_if = |is_so: bool| if is_so { pods } else { 0.0 };
        outcome.work += nodes * work * HOURS_A_DAY;
        outcome.gpu_work += nodes * gpu_work * HOURS_A_DAY;
        outcome.mean_nodes += nodes;
        outcome.node_interruptions += nodes * machine.interruptions_a_day();
        outcome.on_demand_share += pods_if(machine.nodes.capacity_type != CapacityType::Spot);
        outcome.recorded_share += pods_if(machine.hazard.is_none());
        outcome.assumed_risk_share += pods_if(machine.hazard.is_some_and(|own| own.assumed));
        self.placed_pod_days += pods;
    }

    pub fn finish(self, cluster: &Cluster) -> Outcome {
        let Self { outcome, placed_pod_days: placed, request, .. } = self;
        let over = |amount: f64, base: f64| if base > 0.0 { amount / base } else { 0.0 };
        let (days, billed) = (cluster.elapsed().div_duration_f64(DAY), &cluster.outcome);
        let cost_usd = billed.cost_usd + outcome.churn_cost_usd;
        let wanted = Workload::total(&request.workloads) as f64 * days;
        Outcome {
            cost_usd,
            interruptions: billed.expected_pods_interrupted + outcome.recorded_interruptions,
            work_per_dollar: over(outcome.work, cost_usd),
            gpu_work_per_dollar: over(outcome.gpu_work, cost_usd),
            mean_nodes: over(outcome.mean_nodes, days),
            unplaced_pod_days: (wanted - placed).max(0.0),
            on_demand_share: over(outcome.on_demand_share, placed),
            recorded_share: over(outcome.recorded_share, placed),
            assumed_risk_share: over(outcome.assumed_risk_share, placed),
            ..outcome
        }
    }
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

/// Whether one of `own` can stand for one of `wanted` with no pod moving.
fn serves_as(own: &NodeGroup, wanted: &NodeGroup) -> bool {
    (&own.instance_type, &own.zone, own.capacity_type)
        == (&wanted.instance_type, &wanted.zone, wanted.capacity_type)
        && (&own.node_pool, &own.commitment, &own.pods)
            == (&wanted.node_pool, &wanted.commitment, &wanted.pods)
}

fn split_off(nodes: &mut NodeGroup, count: u32) -> NodeGroup {
    let mut part = nodes.clone();
    (part.count, nodes.count) = (count, nodes.count - count);
    part
}
