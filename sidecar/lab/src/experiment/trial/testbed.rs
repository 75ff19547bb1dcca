//! A trial's objects in one cluster, from their creation to their removal.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::ApiResource;
use serde_json::json;
use spotwright_core::Catalog;
use spotwright_k8s::crds::karpenter::{NodeClaim, NodePool};
use spotwright_k8s::crds::{UncheckedScaler, UncheckedSpotPolicy};
use spotwright_k8s::informers;
use spotwright_optimizer::label;
use spotwright_server::failure::Failure;
use tokio::time::{Instant, sleep};

use super::history::{ClaimHistory, History};
use super::manifests::{self, USAGE, WORKLOAD};
use super::measure::Measurement;
use crate::experiment::Experiment;
use crate::experiment::arm::Arm;
use crate::experiment::cluster::Collection;
use crate::experiment::record::{Agent, Kind, Side};
use crate::experiment::stimulus::{Script, Window};

const POLL: Duration = Duration::from_secs(1);
/// Controllers answer a new object within seconds, if they run at all.
const CONTROLLER_TIMEOUT: Duration = Duration::from_mins(2);
/// Real machines take minutes to boot, and to drain and end.
const NODE_TIMEOUT: Duration = Duration::from_mins(10);
/// Cleaning up outlasts a restart of the API server.
const MOST_FAILURES_IN_A_ROW: u32 = 30;

pub(super) struct Testbed<'a> {
    /// Of the namespace, the NodePool and the SpotPolicy.
    pub name: String,
    /// The pods' image.
    pub image: &'a str,
    pub catalog: Catalog<'a>,
    pub arm: &'a Arm,
    pub script: Script,
    /// Set when the warm-up ends.
    pub start: OnceLock<Instant>,
    pub history: Arc<Mutex<History>>,
}

impl<'a> Testbed<'a> {
    pub fn new(name: String, experiment: &'a Experiment, arm: &'a Arm, script: Script) -> Self {
        let (image, catalog) = (&experiment.design.image, Catalog::new(&experiment.market));
        let (start, history) = Default::default();
        Self { name, image, catalog, arm, script, start, history }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Objects in the trial's namespace.
    pub fn own<K: informers::Kind>(&self) -> Collection<'a> {
        self.arm.cluster.collection(ApiResource::erase::<K>(&()), Some(&self.name))
    }

    /// Selects the trial's NodeClaims, whoever made them.
    pub fn claim_selector(&self) -> String {
        format!("{}={}", label::NODE_POOL, self.name)
    }

    /// Creates everything but pods and autoscalers.
    pub async fn set_up(&self) -> Result<(), Failure> {
        let cluster = &self.arm.cluster;
        let (pools, policies) = (cluster.all::<NodePool>(), cluster.all::<UncheckedSpotPolicy>());
        cluster.all::<Namespace>().create(manifests::object(self, &self.name)).await?;
        pools.create(manifests::node_pool(self)).await?;
        self.own::<Deployment>().create(manifests::deployment(self)).await?;
        if self.arm.simulated() {
            self.own::<ConfigMap>().create(manifests::object(self, USAGE)).await?;
        }
        self.await_condition(&pools, &self.name, "Ready", "Karpenter").await?;
        if let Some(spec) = &self.arm.policy {
            policies.create(manifests::spot_policy(self, spec)).await?;
            self.await_condition(&policies, &self.name, "Provisioning", "Spotwright").await?;
        }
        Ok(())
    }

    async fn await_condition(
        &self,
        objects: &Collection<'_>,
        name: &str,
        kind: &str,
        who: &str,
    ) -> Result<(), Failure> {
        let began = Instant::now();
        loop {
            let condition = objects.condition(name, kind).await?;
            if condition.status == "True" {
                return Ok(());
            }
            if began.elapsed() > CONTROLLER_TIMEOUT {
                return Err(Failure::Failed(format!(
                    "{who} in the {} cluster did not report {name} as {kind}: {}",
                    self.arm.cluster.role,
                    condition.message.as_deref().unwrap_or("is it running?")
                )));
            }
            sleep(POLL).await;
        }
    }

    pub async fn warm_up(&self) -> Result<(), Failure> {
        let (wanted, began) = (self.script.warm_replicas, Instant::now());
        self.scale(wanted).await?;
        while self.history().running().count() < wanted as usize {
            if began.elapsed() > NODE_TIMEOUT {
                let last = self.history().notes.last().map(|note| note.text.clone());
                return Err(Failure::Failed(format!(
                    "the {} cluster did not start the first {wanted} pods; the last news was: {}",
                    self.arm.cluster.role,
                    last.unwrap_or_default()
                )));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    pub async fn begin(&self, start: Instant) -> Result<(), Failure> {
        self.start.get_or_init(|| start);
        match &self.script.window {
            Some(window) => self.start_autoscaler(window).await,
            None if self.script.kind == Kind::Burst => self.scale(self.script.most_replicas).await,
            None => Ok(()),
        }
    }

    /// An autoscaler that has no metrics or is switched off would lose unfairly, so that fails the run.
    async fn start_autoscaler(&self, window: &Window) -> Result<(), Failure> {
        let (objects, object, who, conditions): (_, _, _, &[&str]) = match self.arm.policy {
            None => {
                let hpas = self.own::<HorizontalPodAutoscaler>();
                (hpas, manifests::hpa(self, window), "HPA", &["ScalingActive"])
            }
            Some(_) => {
                let (scalers, who) = (self.own::<UncheckedScaler>(), "Spotwright's scaling agent");
                (scalers, manifests::scaler(self, window), who, &["Scaling", "DataUsable"])
            }
        };
        objects.create(object).await?;
        for kind in conditions {
            self.await_condition(&objects, WORKLOAD, kind, who).await?;
        }
        Ok(())
    }

    async fn scale(&self, replicas: u32) -> Result<(), Failure> {
        if replicas > 0 {
            self.history().note(Agent::Stimulus, format!("Asked for {replicas} pods."));
            let patch = json!({"spec": {"replicas": replicas}});
            self.own::<Deployment>().patch(WORKLOAD, patch).await?;
        }
        Ok(())
    }

    /// Every pod runs, and no node is coming or going.
    pub fn is_at_rest(&self) -> bool {
        let history = self.history();
        let steady = |claim: &ClaimHistory| claim.gone || claim.is_ready();
        history.running().count() >= self.script.most_replicas as usize
            && history.claims.values().all(steady)
    }

    pub fn measure(&self, start: Instant, now: Instant, side: &mut Side) {
        let (script, catalog) = (&self.script, &self.catalog);
        Measurement { history: &self.history(), script, catalog, start, now }.add_to(side);
    }

    pub async fn clean_up(&self) -> Result<(), Failure> {
        let (began, mut failures, mut clean_rounds) = (Instant::now(), 0, 0);
        // A request that was cut short may create its object just after the first look.
        while clean_rounds < 2 {
            let outcome = self.delete_all().await;
            clean_rounds = if matches!(outcome, Ok(0)) { clean_rounds + 1 } else { 0 };
            failures = if outcome.is_err() { failures + 1 } else { 0 };
            if failures > MOST_FAILURES_IN_A_ROW || began.elapsed() > NODE_TIMEOUT {
                let why = outcome.map_or_else(|e| e.to_string(), |n| format!("{n} objects remain"));
                let role = self.arm.cluster.role;
                return Err(Failure::Failed(format!("the {role} cluster is not clean: {why}")));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Returns how many objects were still there. One refusal does not spare the others.
    async fn delete_all(&self) -> Result<usize, Failure> {
        let (cluster, own) = (&self.arm.cluster, manifests::selector(self));
        let mut outcomes = Vec::new();
        if self.arm.policy.is_some() {
            outcomes.push(cluster.all::<UncheckedSpotPolicy>().delete_selected(&own).await);
        }
        outcomes.push(cluster.all::<NodePool>().delete_selected(&own).await);
        outcomes.push(cluster.all::<Namespace>().delete_selected(&own).await);
        outcomes.push(cluster.all::<NodeClaim>().delete_selected(&self.claim_selector()).await);
        outcomes.into_iter().sum()
    }
}
