//! The controller's round, around its own decisions. It has no referee, and the hold always works.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use spotwright_control::Expectations;
use spotwright_control::nodes::anticipation::{ForecastPods, ShortfallQueue, purchase, to_release};
use spotwright_control::nodes::guard::{self, Kind};
use spotwright_control::nodes::learning::{History, Loss};
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::provisioning::{Allowance, Batch, Decision, Nominations, decide};
use spotwright_control::nodes::rebalancing::progress::{Step, step};
use spotwright_control::nodes::rebalancing::{Keeper, Look, Pace, Proposed};
use spotwright_control::nodes::view::PolicyPods;
use spotwright_control::nodes::{
    Planner, Pods, ReconcileContext, ResolvedPolicy, resolve_policies,
};
use spotwright_control::referee::Rules;
use spotwright_controllers::cpu_timer;
use spotwright_core::cluster::{LivePod, Order, Owner, Phase, StateNode, allowances};
use spotwright_core::time::Time;
use spotwright_core::{Catalog, names};
use spotwright_k8s::crds::spot_policy::SpotPolicySpec;
use spotwright_optimizer::{Error, Market, Pod, PodAffinity, Score};

use super::cluster::Cluster;
use super::{Part, Scenario};

/// A fresh plan has every pod, and gets at least this long.
const FRESH_PLAN_TIME: Duration = Duration::from_millis(500);
/// Seconds by which each hour's fresh plan comes later than the last, since traffic has bursts on the hour.
const FRESH_PLAN_STRIDE: u64 = 37 * 60;
/// How often the nodes that the safety rules need are worked out.
const NEEDS_INTERVAL: Duration = Duration::from_mins(2);

/// Of CPU time, so that other threads do not cut a search short.
fn timer(timeout: Duration) -> Box<dyn Fn() -> bool> {
    cpu_timer(timeout, Duration::MAX)
}

/// What decisions are made from, apart from the cluster.
struct Knowledge {
    policies: [Arc<LivePolicy>; 1],
    history: History,
    /// The cloud's market, and the same as Spotwright sees it.
    markets: [Arc<Market>; 2],
}

impl Knowledge {
    fn decide<T>(
        &self,
        cluster: &Cluster,
        decide: impl FnOnce(&ReconcileContext, &ResolvedPolicy) -> T,
    ) -> Result<T, Error> {
        let (catalog, Self { policies, history, .. }) = (&Catalog::new(&self.markets[1]), self);
        let context = ReconcileContext {
            cluster: &cluster.snapshot,
            policies,
            catalog,
            history,
            timer,
            now: cluster.now,
        };
        let (able, unable) = resolve_policies(&context, None);
        let blocker = able
            .iter()
            .flat_map(|own| &own.blocker)
            .chain(unable.iter().map(|(_, why)| why))
            .next();
        match (able.first(), blocker) {
            (Some(resolved), None) => Ok(decide(&context, resolved)),
            _ => {
                let why = blocker.map_or("", |blocker| &blocker.message);
                Err(Error::invalid(
                    "the cluster",
                    format!("Spotwright would only observe it: {why}"),
                ))
            }
        }
    }
}

pub(super) struct Spotwright<'a> {
    scenario: &'a Scenario,
    known: Knowledge,
    resolved: ResolvedPolicy,
    nominations: Nominations,
    batch: Batch,
    queue: ShortfallQueue,
    pace: Pace,
    keeper: Keeper,
    next_look: Time,
    pub waves: u64,
}

impl<'a> Spotwright<'a> {
    pub fn new(scenario: &'a Scenario, cluster: &Cluster) -> Result<Self, Error> {
        let node_pools =
            Vec::from_iter(cluster.snapshot.node_pools.iter().map(|pool| pool.name.clone()));
        let spec = json!({"nodePools": node_pools, "mode": "Provision", "provisioning": {"maxPriceAge": "Never"}});
        let spec =
            serde_json::from_value::<SpotPolicySpec>(spec).map_err(|error| error.to_string());
        let mut settings = spec.and_then(|spec| spec.settings()).map_err(Error::Internal)?;
        (settings.plan, settings.timeout) = (scenario.policy.clone(), scenario.timeout);
        settings.plan.omits_what_ifs = true;
        settings.rebalancing.take_if(|_| !scenario.has(Part::Rebalancing));
        settings.launch_ahead_budget = scenario.launch_ahead_budget;
        let (name, settings) = (String::from("default"), Ok(settings.into()));
        let policy = LivePolicy {
            uid: name.clone(),
            name,
            generation: None,
            created: None,
            node_pools,
            settings,
        };
        let markets = [cluster.cloud.market.clone(), cluster.cloud.market.clone()];
        let known = Knowledge { policies: [policy.into()], history: History::default(), markets };
        Ok(Self {
            scenario,
            resolved: known.decide(cluster, |_, resolved| resolved.clone())?,
            known,
            nominations: Nominations::default(),
            batch: Batch::default(),
            queue: ShortfallQueue::default(),
            pace: Pace::default(),
            keeper: Keeper::default(),
            next_look: cluster.now,
            waves: 0,
        })
    }

    /// Binds pods too, since it steers some. Returns the pods that it leaves to Karpenter.
    pub fn round(
        &mut self,
        cluster: &mut Cluster,
        lost: Vec<Loss>,
        expected: &Expectations,
    ) -> Result<Pods, Error> {
        self.follow_market(cluster);
        lost.into_iter().for_each(|loss| _ = self.known.history.interrupt(loss, &cluster.fleet));
        self.known.history.forget_old(cluster.now);
        self.nominate(cluster);
        cluster.bind();
        let mut pending = self.nominate(cluster);
        if self.scenario.has(Part::Packing) {
            pending = self.provision(cluster, pending)?;
        }
        let forecast_pods = self.anticipate(cluster, expected)?;
        self.advance_waves(cluster)?;
        self.look(cluster, &forecast_pods)?;
        self.guard(cluster, &forecast_pods)?;
        let seconds = cluster.elapsed().as_secs();
        if self.scenario.fresh_plans
            && seconds % 3600 == (seconds / 3600 + 1) * FRESH_PLAN_STRIDE % 3600
        {
            let cost = self.fresh_plan(cluster)?;
            cluster.outcome.fresh_plans_usd.push(cost);
        }
        Ok(pending)
    }

    /// Dollars an hour if the pods were planned anew, beside the nodes of no NodePool.
    fn fresh_plan(&self, cluster: &Cluster) -> Result<f64, Error> {
        let mut fleet = cluster.fleet.clone();
        // Each pod counts once: where it is bound, or else on any node.
        fleet.iter_mut().for_each(|node| node.nominated.clear());
        if let Some(node) = fleet.iter_mut().find(|node| self.resolved.policy.covers(node)) {
            node.nominated.extend(cluster.waiting.values().cloned());
        }
        let PolicyPods { market, request, .. } =
            self.known.decide(cluster, |context, resolved| {
                Planner::new(context, resolved, &fleet).policy_pods(&fleet)
            })?;
        let stop = timer(self.scenario.timeout.max(FRESH_PLAN_TIME));
        let plan = spotwright_optimizer::plan(&market, &request, &stop)?;
        Ok(plan.running_cost.0 + plan.totals.bill().0)
    }

    fn follow_market(&mut self, cluster: &Cluster) {
        let market = &cluster.cloud.market;
        if Arc::ptr_eq(market, &self.known.markets[0]) && !cluster.elapsed().is_zero() {
            return;
        }
        self.known.markets = [market.clone(), market.clone()];
        if !self.scenario.has(Part::Speed) {
            let seen = Arc::make_mut(&mut self.known.markets[1]);
            let same = Some(Score::measured(seen.reference.cpu.map_or(1.0, |score| score.value)));
            seen.instance_types.iter_mut().for_each(|sold| sold.scores.cpu = same);
        }
    }

    fn nominate(&mut self, cluster: &mut Cluster) -> Pods {
        let Cluster { snapshot, fleet, waiting, now, .. } = cluster;
        fleet.iter_mut().for_each(|node| node.nominated.clear());
        if waiting.is_empty() && fleet.iter().all(|node| node.phase != Phase::Deleting) {
            return Pods::new();
        }
        self.nominations.fill(snapshot, fleet, &self.known.history, *now)
    }

    fn provision(&mut self, cluster: &mut Cluster, mut pending: Pods) -> Result<Pods, Error> {
        self.batch.note(&pending, std::slice::from_ref(&self.resolved), cluster.now);
        if !self.batch.is_due(Default::default(), false, &cluster.fleet, cluster.now) {
            return Ok(Pods::new());
        }
        let (batch, order) = (self.batch.clone(), order(cluster));
        self.batch.close(&cluster.fleet, cluster.now);
        let asked = pending.clone();
        let allowance = Allowance {
            nodes: self.resolved.settings.max_nodes_per_minute,
            may_steer: true,
            is_restless: self.keeper.is_restless(),
        };
        let decision = self.known.decide(cluster, |context, resolved| {
            decide(context, resolved, &cluster.fleet, &mut pending, &batch, &order, allowance)
        })??;
        if let Some(decision) = decision {
            self.claim(cluster, &decision);
            for (node, pods) in &decision.assignment.on_running {
                self.nominations.nominate(pods, node, false);
            }
            self.nominate(cluster);
            pending = decision.ceded(&asked).cloned().collect();
        }
        pending.retain(|pod| pod.node.is_none());
        Ok(pending)
    }

    fn claim(&mut self, cluster: &mut Cluster, Decision { assignment, claims, .. }: &Decision) {
        for claim in claims {
            // A claim's name ends in its node's place in the plan.
            let place = claim.name.rsplit('-').next().and_then(|number| number.parse().ok());
            let planned = place.and_then(|place| assignment.nodes().nth(place));
            let Some(offer) = planned.and_then(|(group, _)| cluster.cloud.offer_like(group)) else {
                continue;
            };
            cluster
                .launch(offer, Some((claim.name.clone(), claim.order.clone(), claim.is_reserved)));
            self.nominations.nominate(&claim.pods, &claim.name, true);
            self.batch.served(&claim.pods);
        }
    }

    fn anticipate(
        &mut self,
        cluster: &mut Cluster,
        expected: &Expectations,
    ) -> Result<ForecastPods, Error> {
        if !self.scenario.forecasts {
            return Ok(ForecastPods::default());
        }
        self.queue.note(&cluster.fleet, Rules::default().dwell, cluster.now);
        let (order, fleet) = (order(cluster), &cluster.fleet);
        let (forecast_pods, decision) = self.known.decide(cluster, |context, resolved| {
            let forecast_pods = ForecastPods::nominate(context, fleet, expected);
            let shortfall = self.queue.next(&forecast_pods.shortfalls, context.now);
            let decision = shortfall.map(|own| {
                purchase(context, resolved, fleet, (&forecast_pods, own), &order, usize::MAX)
            });
            (forecast_pods, decision)
        })?;
        let unused = to_release(fleet, &forecast_pods, cluster.now).into_values().flatten();
        names_of(unused).iter().for_each(|name| cluster.delete(name));
        decision.transpose()?.flatten().inspect(|decision| self.claim(cluster, decision));
        Ok(forecast_pods)
    }

    fn advance_waves(&mut self, cluster: &mut Cluster) -> Result<(), Error> {
        for at in 0..self.known.history.waves.len() {
            let (wave, fleet, now) = (&self.known.history.waves[at], &cluster.fleet, cluster.now);
            if wave.end.is_some() {
                continue;
            }
            let allowed =
                allowances(cluster.snapshot.node_pools.iter().map(|pool| &**pool), fleet, now);
            let step = self.known.decide(cluster, |context, resolved| {
                step(wave, context, Some(resolved), fleet, &allowed)
            })?;
            self.known.history.waves[at].take(&step, now);
            if let Step::Drain(nodes) | Step::End(_, nodes) = step {
                names_of(nodes).iter().for_each(|name| cluster.delete(name));
            }
        }
        Ok(())
    }

    fn look(&mut self, cluster: &mut Cluster, forecast_pods: &ForecastPods) -> Result<(), Error> {
        let Some(after) = self.resolved.settings.rebalancing.as_ref().map(|rules| rules.after)
        else {
            return Ok(());
        };
        let (is_moving, now) =
            (self.known.history.is_moving(&self.resolved.policy.name), cluster.now);
        let has_fallen = self.known.decide(cluster, |context, resolved| {
            // It takes no solve, so it is as fresh as in a cluster however seldom we look.
            if cluster.elapsed().as_secs().is_multiple_of(NEEDS_INTERVAL.as_secs()) {
                self.keeper.need(Look::needed(context, resolved, &cluster.fleet), now);
            }
            self.keeper.note(context, resolved)
        })?;
        if has_fallen || (is_moving && self.scenario.look_pause.is_zero()) {
            self.next_look = now;
        }
        if is_moving || now < self.next_look || !self.pace.begin(after, &cluster.fleet, now) {
            return Ok(());
        }
        let (id, fleet) = (cluster.next_id(), forecast_pods.occupy(&cluster.fleet));
        let look = self.known.decide(cluster, |context, resolved| {
            Look::take(context, resolved, &fleet, self.pace.looks, &id)
        })??;
        self.keeper.looked(&look, now);
        let is_restless = self.keeper.is_restless();
        let have_lasted = self.pace.end(&look, after, is_restless, now);
        let left = if is_restless { self.pace.time_left() } else { Duration::ZERO };
        let wait = left.max(after).min(self.scenario.look_pause.max(after));
        self.next_look = now + if look.waves.is_empty() { self.scenario.look_pause } else { wait };
        // Looks that are far apart see only gains that last, so under a steady load no second one confirms the first.
        if have_lasted || (!is_restless && self.scenario.look_pause > after) {
            self.next_look = now + self.scenario.look_pause;
            for Proposed { wave, decision, .. } in look.waves {
                self.claim(cluster, &decision);
                self.known.history.waves.push(wave);
                self.pace.moved();
                self.waves += 1;
            }
        }
        Ok(())
    }

    fn guard(&mut self, cluster: &mut Cluster, forecast_pods: &ForecastPods) -> Result<(), Error> {
        let mut kept =
            BTreeSet::from_iter(self.keeper.kept(&self.resolved, &cluster.fleet, cluster.now));
        kept.extend(forecast_pods.kept(&self.resolved, &cluster.fleet));
        let is_moving = self.known.history.running_waves().next().is_some();
        if kept.is_empty()
            && !is_moving
            && cluster.fleet.iter().all(|node| node.guards.is_empty() && !node.pods.is_empty())
        {
            return Ok(());
        }
        let (create, delete) = self.known.decide(cluster, |context, _| {
            guard::decide(context, &cluster.fleet, &kept, &Default::default())
        })?;
        for node in &mut cluster.fleet {
            node.guards.retain(|guard| !delete.iter().any(|spent| Arc::ptr_eq(spent, guard)));
        }
        cluster.changes += delete.len() as u64;
        for guard in create {
            let Some(at) = cluster.position(&guard.claim) else { continue };
            cluster.fleet[at].guards.push(pause_pod(guard.kind, cluster.now).into());
            let now = cluster.now;
            cluster.edit_claim(at, |claim| claim.last_pod_event = Some(now));
        }
        Ok(())
    }
}

fn order(cluster: &mut Cluster) -> Order {
    Order { plan: cluster.next_id(), ..Order::default() }
}

fn names_of<'a>(nodes: impl IntoIterator<Item = &'a StateNode>) -> Vec<String> {
    nodes.into_iter().map(|node| node.name.clone()).collect()
}

fn pause_pod(kind: Kind, now: Time) -> LivePod {
    let mut shape = Pod::default();
    shape.labels.insert(names::GUARD.into(), <&str>::from(kind).into());
    match kind {
        Kind::Fill(cpu) => shape.requests.cpu = cpu,
        Kind::Gate => shape.anti_affinity.push(PodAffinity::default()),
        Kind::Keep => {}
    }
    let do_not_disrupt = !matches!(kind, Kind::Fill(_));
    LivePod {
        shape: shape.into(),
        owner: Owner::Node,
        created: Some(now),
        do_not_disrupt,
        ..LivePod::default()
    }
}
