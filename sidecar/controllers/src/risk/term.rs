//! One spell as leader. What the next leader needs is in the cluster, so all of this may be lost.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use spotwright_control::referee;
use spotwright_control::risk::assessment::{Assessment, Memory};
use spotwright_control::risk::{PoolAdvice, Record, Recorder, advice};
use spotwright_core::OfferingKey;
use tokio::task::spawn_blocking;

use super::acting::Actor;
use super::scorer::ModelFile;
use super::{Agent, records, usage};

/// The controller posts one each second, unless it cannot read the cluster.
const STALE_VIEW: TimeDelta = TimeDelta::seconds(60);

pub(super) struct Term<'a> {
    agent: &'a Agent,
    models: &'a mut ModelFile,
    /// The UID of the namespace `kube-system`, which is as near as a cluster comes to having a name.
    cluster: Option<String>,
    memory: Memory,
    recorder: Recorder,
    pools: PoolAdvice<OfferingKey>,
    /// The risks last logged.
    advised: HashMap<OfferingKey, f64>,
    actor: Actor<'a>,
}

impl<'a> Term<'a> {
    pub fn new(agent: &'a Agent, models: &'a mut ModelFile) -> Self {
        Self {
            agent,
            models,
            cluster: None,
            memory: Memory::default(),
            recorder: Recorder::default(),
            pools: PoolAdvice::default(),
            advised: HashMap::new(),
            actor: Actor::new(agent),
        }
    }

    /// `None` if the cluster has yet to be read.
    pub async fn round(&mut self) -> Option<()> {
        let Agent { config, state, metrics, .. } = self.agent;
        let cluster = self.identify().await?;
        self.models.refresh(self.agent, &cluster).await;
        let uses = match &config.prometheus {
            Some(prometheus) => {
                usage::read(prometheus).await.inspect_err(|e| metrics.errors.add("usage", e)).ok()
            }
            None => None,
        };
        let view = state.view.borrow().clone().filter(|s| Utc::now() - s.at < STALE_VIEW)?;
        let sight = self.agent.pods.look()?;
        let (now, failures) = (sight.at, sight.failures.clone());
        let (scorer, mut memory) = (self.models.scorer.clone(), std::mem::take(&mut self.memory));
        let assessing = spawn_blocking(move || {
            (Assessment::new(view, sight, uses, scorer, &mut memory), memory)
        });
        let (assessment, memory) =
            assessing.await.inspect_err(|e| metrics.errors.add("round", e)).ok()?;
        self.memory = memory;

        if config.records.is_some() {
            let complete = self.recorder.round(&assessment.sightings(), &failures, now);
            self.record(complete).await;
        }
        self.advise(&assessment);
        if let Err(problem) = self.actor.act(&assessment).await {
            metrics.errors.add("act", problem);
        }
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

    async fn identify(&mut self) -> Option<String> {
        if self.cluster.is_none() {
            let listed =
                self.agent.api.list("/api/v1/namespaces?fieldSelector=metadata.name%3Dkube-system");
            let listed =
                listed.await.inspect_err(|e| self.agent.metrics.errors.add("round", e)).ok()?;
            let uid = listed.first().and_then(|namespace| namespace["metadata"]["uid"].as_str());
            self.cluster = Some(uid.unwrap_or("unknown").into());
        }
        self.cluster.clone()
    }

    async fn record(&self, rows: Vec<Record>) {
        let Agent { config, metrics, .. } = self.agent;
        let place = config.records.clone().zip(self.cluster.clone());
        let (Some((folder, cluster)), count @ 1..) = (place, rows.len()) else { return };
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
                state.referee.observe(
                    referee::Agent::Risk,
                    format!("{} in {}", pool.instance_type, pool.zone),
                    text,
                );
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
