//! One scaler's task on the leader. Each interval it measures, decides, scales, posts and reports.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_control::referee::{Action, Agent, Proposal};
use spotwright_control::scaling::judgement::{Judge, Pods};
use spotwright_control::scaling::measurement::Target;
use spotwright_control::scaling::{Decision, Method, Reason, Scaler, Settings};
use spotwright_control::{Expectation, Finding, Obstacle};
use spotwright_k8s::conditions::{conditions, stamp};
use spotwright_k8s::crds::predictive_scaler::{
    LastDecision, PredictiveScaler, PredictiveScalerStatus,
};
use spotwright_k8s::events::Notice;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::scaling::directory::LiveScaler;
use crate::scaling::measurement::measure;
use crate::scaling::report::{QUIET_INTERVALS, rounded};
use crate::scaling::supervisor::Means;
use crate::scaling::{queries, report};
use crate::state::{ForecastPoint, Outlook};

/// How often a scaler that cannot work, such as for want of its target, looks again.
const RECHECK: Duration = Duration::from_secs(5);
/// Karpenter gives up on a node that has not registered by then.
const LONGEST_BOOT: Duration = Duration::from_mins(15);

pub(crate) struct Runner {
    means: Arc<Means>,
    /// `namespace/name`.
    key: String,
    judge: Judge,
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
    /// Takes up where the status leaves off.
    pub fn new(means: Arc<Means>, key: String, scaler: &LiveScaler) -> Self {
        let mut status = scaler.status.clone();
        let learned = match status.learned.take().map(|text| Scaler::restore(&text)) {
            Some(Ok(learned)) => {
                tracing::info!(scaler = key, "restored what was learned");
                learned
            }
            Some(Err(error)) => {
                tracing::warn!(scaler = key, "learning anew, since {error}");
                Scaler::default()
            }
            None => Scaler::default(),
        };
        let (judge, written, forecasts) = (Judge::new(learned), status.clone(), VecDeque::new());
        Self {
            means,
            key,
            judge,
            status,
            written,
            unwritten: QUIET_INTERVALS,
            forecasts,
            expecting: None,
        }
    }

    /// Runs until it is aborted. `edited` calls for a decision at once.
    pub async fn run(mut self, edited: Arc<Notify>) {
        let (mut due, errors) = (Instant::now(), self.means.metrics.errors.clone());
        loop {
            let pause = errors.survive("decide", self.tick()).await.unwrap_or_else(|| {
                tracing::warn!(scaler = self.key, "learning anew, after an internal error");
                self.judge = Judge::default();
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
        let Some(scaler) = self.means.directory.scaler(&self.key) else { return RECHECK };
        let (findings, pause) = match self.work(&scaler).await {
            Ok(done) => done,
            Err(obstacle) => {
                self.withdraw();
                self.status.last_decision = None;
                (
                    ["Ready", "Scaling"].map(|kind| (kind, "", Some(obstacle.clone()))).into(),
                    RECHECK,
                )
            }
        };
        self.report(&scaler, &findings).await;
        pause
    }

    async fn work(&mut self, scaler: &LiveScaler) -> Result<(Vec<Finding>, Duration), Obstacle> {
        let means = self.means.clone();
        let mut settings =
            scaler.spec.settings().map_err(|e| Obstacle::new("InvalidSettings", e))?;
        let nodes = means.nodes.get(&means.state);
        self.status.node_startup_seconds = nodes.startup_seconds(self.status.node_startup_seconds);
        if let Some(seconds) = self.status.node_startup_seconds {
            settings.node_startup = Duration::from_secs(seconds.unsigned_abs()).min(LONGEST_BOOT);
        }
        let viewed = nodes.of(&scaler.workload);
        let queries = queries::effective(scaler, settings.interval);
        let read_target = || {
            let target = means.directory.lock().target(scaler)?;
            let cpu_request = viewed.cpu_request.get().unwrap_or(target.cpu_request);
            if cpu_request <= 0.0 && queries.cpu.is_some() {
                let advice = "its pods request no CPU; give them a request, or set podCapacity and no CPU query";
                return Err(Obstacle::new("NoCpuRequest", advice));
            }
            Ok(Target { cpu_request, ..target })
        };
        read_target()?;
        let now = Utc::now();
        let measured = measure(&means.prometheus, &queries).await;
        // Again, since the queries may have taken seconds.
        let target = read_target()?;
        let stored = self.status.queries.replace(queries.clone());
        if !stored.is_some_and(|stored| queries::continue_from(&queries, &stored)) {
            self.judge = Judge::default();
            self.forecasts.clear();
        }
        // What was learned is in units of this speed, so it must not jump when the fleet view is away.
        self.status.node_speed = viewed.speed.get().map(rounded).or(self.status.node_speed);
        let speed = self.status.node_speed.unwrap_or(1.0);
        let pods = Pods { target, speed, planned_speed: viewed.planned_speed.get() };
        let (decision, requests) = self.judge.decide(&measured, pods, &settings, now);

        if let Some(error) = &measured.error {
            means.metrics.errors.add("query", format!("{}: {error}", self.key));
        }
        let bad_data = decision.reason.unusable().map(|why| {
            let cause = measured.error.as_ref().map(|error| format!(" ({error})"));
            Obstacle::new(why.code(), format!("{}{}", decision.reason, cause.unwrap_or_default()))
        });
        let described = report::describe(&decision, target.replicas, requests, now);
        log(&self.key, &described);
        means.metrics.decided(&self.key, &decision);

        let obstacle = means.directory.lock().obstacle(scaler);
        let observing = obstacle.is_some();
        let refusal = self.scale(scaler, target.replicas, &decision, &described, observing).await;
        self.expect(scaler, &decision, &settings, observing, now);
        self.chart(scaler, &described, &settings, observing, now);
        self.status.last_decision = Some(described);
        self.unwritten = self.unwritten.saturating_add(1);

        let suspended = (decision.reason == Reason::Suspended)
            .then(|| Obstacle::new("Suspended", decision.reason.to_string()));
        let paused = means.state.referee.rules().paused.map(|why| Obstacle::new("Paused", why));
        let findings = vec![
            ("Ready", "Deciding", None),
            ("Scaling", "Scaling", obstacle.or(suspended).or(paused).or(refusal)),
            ("DataUsable", "Measured", bad_data),
        ];
        Ok((findings, settings.interval))
    }

    /// Returns why the target does not have the decision's replicas.
    async fn scale(
        &mut self,
        scaler: &LiveScaler,
        from: u32,
        decision: &Decision,
        described: &LastDecision,
        observing: bool,
    ) -> Option<Obstacle> {
        let (Means { state, writes, metrics, .. }, to) = (&*self.means, decision.replicas);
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
        let proposal = Proposal {
            workloads: vec![scaler.workload.to_string()],
            observing,
            ..Proposal::new(action, &*scaler.workload, &note)
        };
        let grant = match state.referee.propose(proposal) {
            Ok(grant) => grant,
            Err(refusal) => return Some(Obstacle::new("RefusedByReferee", refusal.to_string())),
        };
        let scaled = writes.scale(scaler, from, to).await;
        grant.finish(scaled.clone().map(|()| format!("scaled from {from} to {to} replicas")));
        if let Err(error) = scaled {
            metrics.errors.add("scale", &error);
            return Some(Obstacle::new("ScaleFailed", error));
        }
        self.status.last_scale_time = Some(stamp(Utc::now()));
        self.tell(notice(scaler, event, &note));
        None
    }

    /// Tells the controller of replicas that are still to come.
    fn expect(
        &mut self,
        scaler: &LiveScaler,
        decision: &Decision,
        settings: &Settings,
        observing: bool,
        now: DateTime<Utc>,
    ) {
        self.unexpect();
        if decision.replicas_ahead <= decision.replicas || decision.forecast.is_none() {
            return;
        }
        let expires = now + 2 * settings.interval;
        let due = expires + settings.node_startup + settings.pod_startup;
        let expectation =
            Expectation { replicas: decision.replicas_ahead, due, expires, observing };
        self.means.state.expected.send_modify(|all| {
            // Of several scalers of one workload, only the one that acts may displace another.
            if !observing || !all.contains_key(&scaler.workload) {
                all.insert(scaler.workload.clone(), expectation);
                self.expecting = (!observing).then(|| scaler.workload.clone());
            }
        });
    }

    /// Leaves an expectation that is only observed to expire, since another scaler's may have displaced it.
    fn unexpect(&mut self) {
        let (ours, now) = (self.expecting.take(), Utc::now());
        self.means.state.expected.send_modify(|all| {
            all.retain(|workload, other| other.expires > now && Some(workload) != ours.as_ref());
        });
    }

    /// Takes back what it has posted, other than its history.
    fn withdraw(&mut self) {
        self.unexpect();
        self.means.metrics.forget(&self.key);
    }

    /// Adds to the dashboard's history.
    fn chart(
        &mut self,
        scaler: &LiveScaler,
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
        self.means.state.forecasts.record(&self.key, point, outlook);
    }

    async fn report(&mut self, scaler: &LiveScaler, findings: &[Finding]) {
        let mut told = None;
        for (kind, _, obstacle) in findings {
            let Some(Obstacle { reason, message }) = obstacle else { continue };
            let known =
                self.status.conditions.iter().any(|c| c.type_ == *kind && c.reason == *reason);
            if !known && *reason != Obstacle::OBSERVING && told.replace(reason) != Some(reason) {
                self.means.state.referee.observe(Agent::Scaling, &*scaler.workload, message);
                self.tell(notice(scaler, reason, message).warning());
            }
        }
        self.status.conditions =
            conditions(findings, &self.status.conditions, scaler.generation, Utc::now());
        if self.unwritten < QUIET_INTERVALS && !report::is_news(&self.written, &self.status) {
            return;
        }
        let learned = Some(self.judge.scaler.save());
        let whole = PredictiveScalerStatus { learned, ..self.status.clone() };
        match self.means.writes.set_status(scaler, &whole).await {
            Ok(()) => (self.written, self.unwritten) = (self.status.clone(), 0),
            Err(error) => self.means.metrics.errors.add("status", error),
        }
    }

    fn tell(&self, notice: Notice) {
        self.means.events.publish(notice, self.means.metrics.errors.sink("events"));
    }
}

fn notice(scaler: &LiveScaler, reason: &'static str, note: &str) -> Notice {
    Notice::on::<PredictiveScaler>(Some(&scaler.namespace), &scaler.name, &scaler.uid, reason, note)
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.withdraw();
        self.means.state.forecasts.forget(&self.key);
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
