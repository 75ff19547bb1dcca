//! A trial's objects in one cluster, from their creation to their removal.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::json;
use spotwright_optimizer::label;
use tokio::time::{Instant, sleep};

use super::ledger::{Claim, Ledger};
use super::manifests::{self, USAGE, WORKLOAD};
use super::measure::Scene;
use crate::experiment::cluster::{
    CONFIG_MAPS, Cluster, DEPLOYMENTS, HPAS, NAMESPACES, NODE_CLAIMS, NODE_POOLS, Objects,
    Resource, SCALERS, SPOT_POLICIES, condition, holds,
};
use crate::experiment::design::Arm;
use crate::experiment::record::{Agent, Kind, Side};
use crate::experiment::stimulus::{Script, Window};
use crate::experiment::template::Template;
use crate::experiment::{Design, Error};

const POLL: Duration = Duration::from_secs(1);
/// Controllers answer a new object within seconds, if they run at all.
const CONTROLLER_PATIENCE: Duration = Duration::from_mins(2);
/// Real machines take minutes to boot, and to drain and end.
const MACHINE_PATIENCE: Duration = Duration::from_mins(10);
/// Cleaning up outlasts a restart of the API server.
const MOST_FAILURES_IN_A_ROW: u32 = 30;

pub(super) struct Site<'a> {
    /// Of the namespace, the NodePool and the SpotPolicy.
    pub name: String,
    pub design: &'a Design,
    pub cluster: &'a Cluster,
    pub template: &'a Template,
    pub script: Script,
    /// Set when the warm-up ends.
    pub start: OnceLock<Instant>,
    ledger: Mutex<Ledger>,
}

impl<'a> Site<'a> {
    pub fn new(name: String, design: &'a Design, arm: &'a Arm, script: Script) -> Self {
        let Arm { cluster, template } = arm;
        Self {
            name,
            design,
            cluster,
            template,
            script,
            start: OnceLock::new(),
            ledger: Mutex::default(),
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Objects in the trial's namespace.
    pub fn own(&self, resource: Resource) -> Objects {
        self.cluster.within(&self.name, resource)
    }

    /// Selects the trial's NodeClaims, whoever made them.
    pub fn claim_selector(&self) -> String {
        format!("{}={}", label::NODE_POOL, self.name)
    }

    /// Creates everything but pods and autoscalers.
    pub async fn set_up(&self) -> Result<(), Error> {
        self.cluster.all(NAMESPACES).create(manifests::namespace(self)).await?;
        self.cluster.all(NODE_POOLS).create(manifests::node_pool(self)).await?;
        self.own(DEPLOYMENTS).create(manifests::deployment(self)).await?;
        if self.template.simulated() {
            self.own(CONFIG_MAPS).create(manifests::object(self, "v1", "ConfigMap", USAGE)).await?;
        }
        self.await_condition(self.cluster.all(NODE_POOLS), &self.name, "Ready", "Karpenter")
            .await?;
        if let Some(spec) = &self.template.policy {
            self.cluster.all(SPOT_POLICIES).create(manifests::spot_policy(self, spec)).await?;
            self.await_condition(
                self.cluster.all(SPOT_POLICIES),
                &self.name,
                "Provisioning",
                "Spotwright",
            )
            .await?;
        }
        Ok(())
    }

    async fn await_condition(
        &self,
        objects: Objects,
        name: &str,
        kind: &str,
        who: &str,
    ) -> Result<(), Error> {
        let began = Instant::now();
        loop {
            let object = objects.get(name).await?.unwrap_or_default();
            if holds(&object, kind) {
                return Ok(());
            }
            if began.elapsed() > CONTROLLER_PATIENCE {
                let why = condition(&object, kind).and_then(|found| found["message"].as_str());
                return Err(Error::Failed(format!(
                    "{who} in the {} cluster did not report {name} as {kind}: {}",
                    self.cluster.role,
                    why.unwrap_or("is it running?")
                )));
            }
            sleep(POLL).await;
        }
    }

    pub async fn warm_up(&self) -> Result<(), Error> {
        let (wanted, began) = (self.script.warm_replicas, Instant::now());
        self.scale(wanted).await?;
        while self.ledger().running().count() < wanted as usize {
            if began.elapsed() > MACHINE_PATIENCE {
                let last = self.ledger().notes.last().map(|note| note.text.clone());
                return Err(Error::Failed(format!(
                    "the {} cluster did not start the first {wanted} pods; the last news was: {}",
                    self.cluster.role,
                    last.unwrap_or_default()
                )));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    pub async fn begin(&self, start: Instant) -> Result<(), Error> {
        self.start.get_or_init(|| start);
        match &self.script.window {
            Some(window) => self.hand_over(window).await,
            None if self.script.kind == Kind::Burst => self.scale(self.script.most_replicas).await,
            None => Ok(()),
        }
    }

    /// An autoscaler that is blind or switched off would lose by default, so that fails the run.
    async fn hand_over(&self, window: &Window) -> Result<(), Error> {
        let (resource, object, who, conditions): (_, _, _, &[&str]) = match self.template.policy {
            None => (HPAS, manifests::hpa(self, window), "HPA", &["ScalingActive"]),
            Some(_) => {
                let who = "Spotwright's scaling agent";
                (SCALERS, manifests::scaler(self, window), who, &["Scaling", "DataUsable"])
            }
        };
        self.own(resource).create(object).await?;
        for kind in conditions {
            self.await_condition(self.own(resource), WORKLOAD, kind, who).await?;
        }
        Ok(())
    }

    async fn scale(&self, replicas: u32) -> Result<(), Error> {
        if replicas > 0 {
            self.ledger().note(Agent::Stimulus, format!("Asked for {replicas} pods."));
            self.own(DEPLOYMENTS).patch(WORKLOAD, json!({"spec": {"replicas": replicas}})).await?;
        }
        Ok(())
    }

    /// Every pod runs, and no node is coming or going.
    pub fn is_at_rest(&self) -> bool {
        let ledger = self.ledger();
        let steady = |claim: &Claim| claim.gone || (claim.ready && claim.deleted.is_none());
        ledger.running().count() >= self.script.most_replicas as usize
            && ledger.claims.values().all(steady)
    }

    pub fn measure(&self, start: Instant, now: Instant, side: &mut Side) {
        let (script, market) = (&self.script, &*self.design.market);
        Scene { ledger: &self.ledger(), script, market, start, now }.add_to(side);
    }

    pub async fn clean_up(&self) -> Result<(), Error> {
        let (began, mut failures, mut clean_rounds) = (Instant::now(), 0, 0);
        // A request that was cut short may create its object just after the first look.
        while clean_rounds < 2 {
            let outcome = self.delete_all().await;
            clean_rounds = if matches!(outcome, Ok(0)) { clean_rounds + 1 } else { 0 };
            failures = if outcome.is_err() { failures + 1 } else { 0 };
            if failures > MOST_FAILURES_IN_A_ROW || began.elapsed() > MACHINE_PATIENCE {
                let why = outcome.map_or_else(|e| e.to_string(), |n| format!("{n} objects remain"));
                return Err(Error::Failed(format!(
                    "the {} cluster is not clean: {why}",
                    self.cluster.role
                )));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Returns how many objects were still there. One refusal does not spare the others.
    async fn delete_all(&self) -> Result<usize, Error> {
        let mut doomed = vec![
            (NODE_POOLS, manifests::selector(self)),
            (NAMESPACES, manifests::selector(self)),
            (NODE_CLAIMS, self.claim_selector()),
        ];
        if self.template.policy.is_some() {
            doomed.insert(0, (SPOT_POLICIES, manifests::selector(self)));
        }
        let mut outcomes = Vec::new();
        for (resource, selector) in doomed {
            outcomes.push(delete_selected(self.cluster.all(resource), &selector).await);
        }
        outcomes.into_iter().sum()
    }
}

async fn delete_selected(objects: Objects, selector: &str) -> Result<usize, Error> {
    let found = objects.list(selector).await?.unwrap_or_default();
    let standing =
        found.iter().map(|o| &o["metadata"]).filter(|m| m["deletionTimestamp"].is_null());
    for name in standing.filter_map(|metadata| metadata["name"].as_str()) {
        objects.delete(name).await?;
    }
    Ok(found.len())
}
