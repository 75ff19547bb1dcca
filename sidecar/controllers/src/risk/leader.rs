//! The rounds of the replica that holds the Lease. What the next leader needs is in the cluster, so all of this may be lost.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use spotwright_control::referee;
use spotwright_control::risk::{Assessment, PoolAdvice, Record, Recorder, advice};
use spotwright_core::OfferingKey;
use tokio::task::spawn_blocking;

use super::actor::Actor;
use super::scorer::ModelFile;
use super::{Agent, records, usage};

/// The controller posts one each second, unless it cannot read the cluster.
const STALE_VIEW: TimeDelta = TimeDelta::seconds(60);

pub(super) struct Leader<'a> {
    agent: &'a Agent,
    models: &'a mut ModelFile,
    /// The UID of the namespace `kube-system`, which is as near as a cluster comes to having a name.
    cluster: String,
    recorder: Recorder,
    pools: PoolAdvice<OfferingKey>,
    /// The risks last logged.
    advised: HashMap<OfferingKey, f64>,
    actor: Actor<'a>,
}

impl<'a> Leader<'a> {
    pub fn new(agent: &'a Agent, models: &'a mut ModelFile) -> Self {
        let (cluster, recorder, pools, advised) = Default::default();
        Self { agent, models, cluster, recorder, pools, advised, actor: Actor::new(agent) }
    }

    /// `None` if the cluster has yet to be read.
    pub async fn round(&mut self) -> Option<()> {
        let Agent { config, cache, failures, state, metrics, .. } = self.agent;
        let namespaces = Some(cache.borrow().namespaces.clone()).filter(|all| all.listed)?;
        let system = namespaces.get("kube-system").and_then(|system| system.uid.clone());
        self.cluster = system.unwrap_or("unknown".into());
        self.models.refresh(self.agent, &self.cluster).await;
        let uses = match &config.prometheus {
            Some(prometheus) => metrics.errors.ok("usage", usage::read(prometheus).await),
            None => None,
        };
        let view = state.view.borrow().clone().filter(|s| Utc::now() - s.at < STALE_VIEW)?;
        let (cache, scorer) = (cache.borrow().clone(), self.models.scorer.clone());
        let (failures, now) = (failures.borrow().clone(), Utc::now());
        let failed: Vec<_> =
            failures.recent(now).map(|failure| (failure.uid.clone(), failure.at)).collect();
        let assessing = spawn_blocking(move || {
            Assessment::new(
                view,
                cache.snapshot(),
                &failures,
                &uses.unwrap_or_default(),
                scorer,
                now,
            )
        });
        let assessment = metrics.errors.ok("round", assessing.await)?;

        if config.records.is_some() {
            let complete = self.recorder.round(&assessment.sightings(), &failed, now);
            self.record(complete).await;
        }
        self.advise(&assessment);
        metrics.errors.ok("act", self.actor.act(&assessment).await);
        for uid in std::mem::take(&mut self.actor.disturbed) {
            self.recorder.stop_watching(&uid);
        }
        metrics.assessed(&assessment, &config.thresholds);
        Some(())
    }

    pub async fn end(mut self) {
        self.agent.state.pool_risks.send_replace(Default::default());
        self.agent.state.demand.send_replace(None);
        self.agent.metrics.step_down();
        let open = self.recorder.close();
        self.record(open).await;
    }

    async fn record(&self, rows: Vec<Record>) {
        let Agent { config, metrics, .. } = self.agent;
        let (Some(folder), count @ 1..) = (config.records.clone(), rows.len()) else { return };
        let cluster = self.cluster.clone();
        let shown = folder.display().to_string();
        let written =
            spawn_blocking(move || records::append(&folder, &cluster, &rows, records::LIMITS));
        match written.await.map_err(std::io::Error::other).flatten() {
            Ok(()) => _ = metrics.records.inc_by(count as u64),
            Err(error) => metrics.errors.add("record", format!("cannot write to {shown}: {error}")),
        }
    }

    fn advise(&mut self, assessment: &Assessment) {
        let Agent { config, state, metrics, .. } = self.agent;
        let risks = self.pools.update(&advice::placed_risks(assessment), assessment.at);
        self.advised.retain(|pool, _| risks.contains_key(pool));
        for (pool, risk) in &risks {
            if self.advised.get(pool).is_none_or(|logged| (logged - risk).abs() >= 0.05) {
                self.advised.insert(pool.clone(), *risk);
                let used = if config.acts { "plans take" } else { "plans would take" };
                let text = format!(
                    "its pods are likelier to fail than their peers elsewhere, so {used} its monthly risk as {risk:.2}"
                );
                let subject = format!("{} in {}", pool.instance_type, pool.zone);
                state.referee.observe(referee::Agent::Risk, subject, text);
            }
        }
        let demand = advice::demand(assessment);
        metrics.advised_pools.set(risks.len() as i64);
        metrics.forecast_workloads.set(demand.workloads.len() as i64);
        if config.acts {
            state.pool_risks.send_replace(risks);
            state.demand.send_replace((!demand.workloads.is_empty()).then(|| Arc::new(demand)));
        }
    }
}
