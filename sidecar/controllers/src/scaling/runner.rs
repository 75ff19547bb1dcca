//! One scaler's task on the leader. Each interval it measures, decides, scales, posts and reports.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_control::referee::{Action, Agent, Proposal};
use spotwright_control::scaling::{
    Floor, GuardedScaler, Method, Reason, Scaler, Settings, Target, TargetPods,
};
use spotwright_control::{Blocker, Condition, Expectation};
use spotwright_k8s::cache::Cache;
use spotwright_k8s::conditions::{conditions, stamp};
use spotwright_k8s::crds::predictive_scaler::{
    HeldFloor, Kind, LastDecision, PredictiveScalerStatus, WatchedScaler,
};
use spotwright_k8s::events::Notice;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

use super::measurement::measure;
use super::report::{QUIET_INTERVALS, rounded};
use super::{Scalers, queries, report, writes};
use crate::state::{ForecastPoint, Outlook};

/// How often a scaler that cannot work, such as for want of its target, looks again.
const RECHECK: Duration = Duration::from_secs(5);
/// Karpenter gives up on a node that has not registered by then.
const LONGEST_BOOT: Duration = Duration::from_mins(15);

pub(crate) struct Runner {
    shared: Arc<Scalers>,
    /// `namespace/name`.
    key: String,
    guarded: GuardedScaler,
    status: PredictiveScalerStatus,
    /// The status as the API server has it, without what was learned.
    written: PredictiveScalerStatus,
    /// Decisions since that write.
    unwritten: u32,
    /// Forecasts whose time has not come, oldest first.
    forecasts: VecDeque<Option<f64>>,
    /// The workload for which it has an expectation in the shared state.
    expecting: Option<Arc<str>>,
}

impl Runner {
    /// Takes up where the status leaves off, and runs until it is aborted. `edited` calls for a decision at once.
    pub async fn run(
        shared: Arc<Scalers>,
        key: String,
        mut status: PredictiveScalerStatus,
        edited: Arc<Notify>,
    ) {
        let learned = status.learned.take().and_then(|text| {
            Scaler::restore(&text)
                .inspect(|_| tracing::info!(scaler = key, "restored what was learned"))
                .inspect_err(|error| tracing::warn!(scaler = key, "learning anew, since {error}"))
                .ok()
        });
        let (mut due, errors) = (Instant::now(), shared.metrics.errors.clone());
        let mut runner = Self {
            shared,
            key,
            guarded: GuardedScaler::new(learned.unwrap_or_default()),
            written: status.clone(),
            status,
            unwritten: QUIET_INTERVALS,
            forecasts: VecDeque::new(),
            expecting: None,
        };
        loop {
            let pause = errors.survive("decide", runner.tick()).await.unwrap_or_else(|| {
                tracing::warn!(scaler = runner.key, "learning anew, after an internal error");
                runner.guarded = GuardedScaler::default();
                RECHECK
            });
            // Each keeps to its own phase, which spreads the work. A decision may be half an interval late.
            due += pause;
            while due + pause / 2 < Instant::now() {
                due += pause;
            }
            if timeout_at(due, edited.notified()).await.is_ok() {
                due = Instant::now();
            }
        }
    }

    /// Returns the time until the next.
    async fn tick(&mut self) -> Duration {
        let scaler = self.shared.cache.borrow().scalers.get(&self.key).cloned();
        let Some(scaler) = scaler else { return RECHECK };
        let (conditions, pause) = self.work(&scaler).await.unwrap_or_else(|blocker| {
            self.withdraw();
            (self.status.last_decision, self.status.floor) = (None, None);
            (Condition::not_ready("Scaling", &blocker), RECHECK)
        });
        self.report(&scaler, &conditions).await;
        pause
    }

    async fn work(
        &mut self,
        scaler: &WatchedScaler,
    ) -> Result<(Vec<Condition>, Duration), Blocker> {
        let shared = self.shared.clone();
        let hpas = shared.cache.borrow().hpas.clone();
        let hpa = scaler.hpa(&hpas);
        let settings = scaler.spec.settings(hpa.map(|(_, hpa)| hpa));
        let mut settings = settings.map_err(|e| Blocker::new("InvalidSettings", e))?;
        let nodes = shared.fleet_stats();
        self.status.node_startup_seconds = nodes.startup_seconds(self.status.node_startup_seconds);
        if let Some(seconds) = self.status.node_startup_seconds {
            settings.node_startup = Duration::from_secs(seconds.unsigned_abs()).min(LONGEST_BOOT);
        }
        let stats = nodes.of(&scaler.workload);
        let queries = queries::effective(scaler, settings.interval);
        let read_target = || {
            let target = target(&shared.cache.borrow(), scaler)?;
            let cpu_request = stats.cpu_request.unwrap_or(target.cpu_request);
            if cpu_request <= 0.0 && queries.cpu.is_some() {
                let advice = "its pods request no CPU; give them a request, or set podCapacity and no CPU query";
                return Err(Blocker::new("NoCpuRequest", advice));
            }
            Ok(Target { cpu_request, ..target })
        };
        read_target()?;
        let now = Utc::now();
        let measured = measure(&shared.prometheus, &queries).await;
        // Again, since the queries may have taken seconds.
        let target = read_target()?;
        let stored = self.status.queries.replace(queries.clone());
        if !stored.is_some_and(|stored| queries::continue_from(&queries, &stored)) {
            self.guarded = GuardedScaler::default();
            self.forecasts.clear();
        }
        // What was learned is in units of this speed, so it must not jump when the fleet view is away.
        self.status.node_speed = stats.speed.map(rounded).or(self.status.node_speed);
        let speed = self.status.node_speed.unwrap_or(1.0);
        let pods = TargetPods { target, speed, planned_speed: stats.planned_speed };
        let (decision, requests) = self.guarded.decide(&measured, pods, &settings, now);

        if let Some(error) = &measured.error {
            shared.metrics.errors.add("query", format!("{}: {error}", self.key));
        }
        let bad_data = decision.reason.unusable().map(|why| {
            let cause = measured.error.as_ref().map(|error| format!(" ({error})"));
            Blocker::new(why.code(), format!("{}{}", decision.reason, cause.unwrap_or_default()))
        });
        let described = report::describe(&decision, target.replicas, requests, now);
        log(&self.key, &described);
        shared.metrics.decided(&self.key, &decision);

        // The HPA again, since one may have come while Prometheus was asked.
        let (mut blocker, hpa) = {
            let cache = shared.cache.borrow();
            let hpa = scaler.hpa(&cache.hpas).or(hpa).map(|(key, _)| key.to_owned());
            (scaler.blocker(&cache.scalers, &cache.hpas, Utc::now()), hpa)
        };
        let paused = shared.state.referee.rules().paused.map(|why| Blocker::new("Paused", why));
        let (from, mut to) = (target.replicas, decision.replicas);
        let last =
            self.status.floor.take().map(|floor| floor.read()).filter(|last| last.until > now);
        if let Some(hpa) = &hpa {
            let floor = Floor::after(last, &decision, &settings, now);
            to = floor.map_or(from, |floor| floor.replicas.max(from));
            if let Some(floor) = floor.filter(|_| blocker.is_none() && paused.is_none()) {
                blocker = self.hold(scaler, floor, last, to > from).await.err().map(|why| {
                    let hpa = format!("the HPA {hpa} has the same target");
                    Blocker::new(
                        "ControlledByHPA",
                        format!("{hpa}, and no floor can be held: {why}"),
                    )
                });
            }
        }
        let observing = blocker.is_some();
        let refusal = self.scale(scaler, from, to, &described, observing).await;
        self.expect(&scaler.workload, Expectation::of(&decision, &settings, observing, now));
        self.chart(scaler, &described, &settings, observing, now);
        self.status.last_decision = Some(described);
        self.unwritten = self.unwritten.saturating_add(1);

        let suspended = (decision.reason == Reason::Suspended)
            .then(|| Blocker::new("Suspended", decision.reason.to_string()));
        let activity = if hpa.is_some() { "HoldingFloor" } else { "Scaling" };
        let conditions = vec![
            Condition::new("Ready", "Deciding", None),
            Condition::new("Scaling", activity, blocker.or(suspended).or(paused).or(refusal)),
            Condition::new("DataUsable", "Measured", bad_data),
        ];
        Ok((conditions, settings.interval))
    }

    /// Puts `floor` in the status, where the webhook reads it.
    ///
    /// If it `adds` replicas, it must be in force first, or the HPA would remove them and we add them, over and over.
    async fn hold(
        &mut self,
        scaler: &WatchedScaler,
        floor: Floor,
        last: Option<Floor>,
        adds: bool,
    ) -> Result<(), String> {
        self.shared.certificate.as_ref().ok_or("serve runs without --floor-webhook")?;
        // A probe may fail while a replica restarts, so the last floor is then left to lapse.
        self.status.floor = last.map(HeldFloor::of);
        if adds || last.is_none() {
            writes::probe(&self.shared.writer, scaler).await?;
        }
        self.status.floor = Some(HeldFloor::of(floor));
        if !adds {
            return Ok(());
        }
        self.write_status(scaler).await;
        let mut cache = self.shared.cache.clone();
        let stored = cache.wait_for(|cache| {
            let held = cache.scalers.get(&self.key).and_then(|own| own.status.floor.as_ref());
            held.is_some_and(|held| held.read().replicas >= floor.replicas)
        });
        // The API server drops the field in silence if the CRD is an earlier release's.
        let stored = timeout(RECHECK, stored).await.map(drop);
        stored.map_err(|_| "status.floor is not stored; apply the chart's crds folder".into())
    }

    /// Returns why the target does not have the decision's replicas.
    async fn scale(
        &mut self,
        scaler: &WatchedScaler,
        from: u32,
        to: u32,
        described: &LastDecision,
        observing: bool,
    ) -> Option<Blocker> {
        let Scalers { state, writer, metrics, .. } = &*self.shared;
        let (action, event) = match to.cmp(&from) {
            std::cmp::Ordering::Equal => return None,
            std::cmp::Ordering::Greater => (Action::ScaleUp, "ScaledUp"),
            std::cmp::Ordering::Less => (Action::ScaleDown, "ScaledDown"),
        };
        let LastDecision { message, forecast, target_cpu_percent, cooldown, .. } = described;
        let forecast = forecast.map_or("none".into(), |rate| format!("{rate} a second"));
        let note = format!(
            "{from} to {to} replicas: {message} (forecast {forecast}, CPU target {target_cpu_percent}%, cooldown {cooldown})"
        );
        let proposal = Proposal { observing, ..Proposal::new(action, &*scaler.workload, &note) };
        let grant = match state.referee.propose(proposal.touching([&*scaler.workload], [])) {
            Ok(grant) => grant,
            Err(refusal) => return Some(Blocker::new("RefusedByReferee", refusal.to_string())),
        };
        let scaled = writes::scale(writer, scaler, from, to).await;
        grant.finish(scaled.clone().map(|()| format!("scaled from {from} to {to} replicas")));
        if let Err(error) = scaled {
            metrics.errors.add("scale", &error);
            return Some(Blocker::new("ScaleFailed", error));
        }
        self.status.last_scale_time = Some(stamp(Utc::now()));
        self.publish(Notice::on_scaler(scaler, event, &note));
        None
    }

    /// Tells the node controller of replicas that are still to come.
    fn expect(&mut self, workload: &Arc<str>, expectation: Option<Expectation>) {
        self.clear_expectation();
        let Some(expectation) = expectation else { return };
        self.shared.state.expected.send_modify(|all| {
            // Of several scalers of one workload, only the one that acts may displace another.
            if !expectation.observing || !all.contains_key(workload) {
                all.insert(workload.clone(), expectation);
                self.expecting = (!expectation.observing).then(|| workload.clone());
            }
        });
    }

    /// Leaves an expectation that is only observed to expire, since another scaler's may have displaced it.
    fn clear_expectation(&mut self) {
        let (ours, now) = (self.expecting.take(), Utc::now());
        self.shared.state.expected.send_modify(|all| {
            all.retain(|workload, other| other.expires > now && Some(workload) != ours.as_ref());
        });
    }

    /// Takes back what it has posted, other than its history.
    fn withdraw(&mut self) {
        self.clear_expectation();
        self.shared.metrics.forget(&self.key);
    }

    /// Adds to the dashboard's history.
    fn chart(
        &mut self,
        scaler: &WatchedScaler,
        decision: &LastDecision,
        settings: &Settings,
        observing: bool,
        at: DateTime<Utc>,
    ) {
        let starting = settings.pod_startup.as_secs().div_ceil(settings.interval.as_secs().max(1));
        let lead = if settings.method == Method::Lare { 1 } else { starting as usize + 1 };
        self.forecasts.push_back(decision.forecast);
        let come = self.forecasts.drain(..self.forecasts.len().saturating_sub(lead)).next_back();
        let count = |replicas: i64| replicas.try_into().unwrap_or(0);
        let point = ForecastPoint {
            at,
            actual: decision.requests,
            forecast: come.flatten(),
            replicas: count(decision.replicas),
            desired_replicas: count(decision.desired_replicas),
        };
        let outlook = Outlook {
            workload: scaler.workload.to_string(),
            observing,
            forecast: self.forecasts.front().copied().flatten(),
            reason: decision.message.clone(),
        };
        self.shared.state.forecasts.record(&self.key, point, outlook);
    }

    async fn report(&mut self, scaler: &WatchedScaler, new: &[Condition]) {
        let mut warned = None;
        for Condition { kind, status } in new {
            let Err(Blocker { reason, message }) = status else { continue };
            let known =
                self.status.conditions.iter().any(|c| c.type_ == *kind && c.reason == *reason);
            if !known && *reason != Blocker::OBSERVING && warned.replace(reason) != Some(reason) {
                self.shared.state.referee.observe(Agent::Scaling, &*scaler.workload, message);
                self.publish(Notice::on_scaler(scaler, reason, message).warning());
            }
        }
        let before = &self.status.conditions;
        self.status.conditions = conditions(new, before, scaler.generation, Utc::now());
        if self.unwritten >= QUIET_INTERVALS || report::is_news(&self.written, &self.status) {
            self.write_status(scaler).await;
        }
    }

    async fn write_status(&mut self, scaler: &WatchedScaler) {
        let learned = Some(self.guarded.scaler.save());
        let whole = PredictiveScalerStatus { learned, ..self.status.clone() };
        match writes::set_status(&self.shared.writer, scaler, &whole).await {
            Ok(()) => (self.written, self.unwritten) = (self.status.clone(), 0),
            Err(error) => self.shared.metrics.errors.add("status", error),
        }
    }

    fn publish(&self, notice: Notice) {
        self.shared.events.publish(notice, self.shared.metrics.errors.sink("events"));
    }
}

fn target(cache: &Cache, scaler: &WatchedScaler) -> Result<Target, Blocker> {
    let (reference, now) = (&scaler.spec.scale_target_ref, Utc::now());
    let key = &*format!("{}/{}", scaler.namespace, reference.name);
    let found = match reference.kind {
        Kind::Deployment => cache.deployments.current(now).map(|all| Some(all.get(key)?.target)),
        Kind::StatefulSet => cache.stateful_sets.current(now).map(|all| Some(all.get(key)?.target)),
    };
    found.map_err(|why| Blocker::new("ClusterUnread", why))?.ok_or_else(|| {
        Blocker::new("TargetNotFound", format!("{} does not exist", scaler.workload))
    })
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.withdraw();
        self.shared.state.forecasts.forget(&self.key);
    }
}

fn log(scaler: &str, decision: &LastDecision) {
    tracing::info!(
        scaler,
        replicas = decision.replicas,
        desired = decision.desired_replicas,
        ahead = decision.replicas_ahead,
        requests = decision.requests,
        forecast = decision.forecast,
        target_cpu_percent = decision.target_cpu_percent,
        cooldown = decision.cooldown,
        reason = decision.reason,
        "{}",
        decision.message
    );
}
