//! The cluster, Prometheus, and what Prometheus is told.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::has_condition;
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Prometheus, Ramp, Spotwright, wait_for,
    wait_until,
};

use crate::guards;

pub const TOKEN: &str = "a-token-for-tests";

/// The ramp's load, in replicas.
pub type Load = Box<dyn Fn() -> f64 + Send>;

pub struct Stage {
    pub karpenter: Karpenter,
    pub prometheus: Prometheus,
    pub load: Arc<Mutex<Load>>,
    pub api: Api,
    chart: Chart,
    pub cluster: ControlPlane,
}

impl Stage {
    /// Starts a leader that lacks the CRD and the rights, sees it provision, and then gives it both.
    pub fn after_an_upgrade_without_the_crd() -> (Self, Spotwright) {
        let (prometheus, began) = (Prometheus::start(), Instant::now());
        let load: Arc<Mutex<Load>> = Arc::new(Mutex::new(Box::new(|| 0.0)));
        let read = load.clone();
        prometheus.export_with(move || {
            Ramp::page(read.lock().unwrap()()) + &guards::page(began.elapsed().as_secs_f64())
        });
        let cluster = ControlPlane::start_with_nodes();
        let (api, chart) = (cluster.api().clone(), Chart::install(&cluster, &[]));
        let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        api.delete(crds, "predictivescalers.spotwright.io");
        let rules = json!({"metadata": {"name": "spotwright-referee"}, "data": {"dwell": "1s"}});
        api.create(Api::CONFIG_MAPS, rules);
        let market = spotwright_market::load(Some(&Ramp::market()), None).unwrap();
        let boot_delay = Duration::from_secs(5);
        let settings = KarpenterSettings { boot_delay, ..KarpenterSettings::recommended() };
        let karpenter = Karpenter::start(&cluster, &market, settings);
        let stage = Self { karpenter, prometheus, load, api, chart, cluster };

        let (ramp, leader) = (Ramp(stage.api.clone()), stage.replica("spotwright-0"));
        ramp.open();
        wait_until("the policies to provision", || {
            let policies = stage.api.list(Api::SPOT_POLICIES);
            policies.iter().all(|policy| has_condition(policy, "Provisioning", "True"))
        });
        ramp.deploy();
        wait_until("two claims", || {
            leader.metric("spotwright_node_claims_created_total", "") >= 2.0
        });
        assert!(leader.process.log().contains("set the chart's scaling.enabled"));

        let crd = std::fs::read_to_string(Chart::path().join("crds/predictivescalers.yaml"));
        stage.cluster.apply(&crd.unwrap());
        let values =
            "scaling.enabled=true,scaling.namespaces={default},prometheus.url=http://unused";
        Chart::install(&stage.cluster, &[values]);
        (stage, leader)
    }

    pub fn replica(&self, name: &str) -> Spotwright {
        Spotwright::start(&self.cluster, &self.chart, name, |serve| {
            serve.args(["--scaling", "--prometheus-url", &self.prometheus.url(), "--market"]);
            serve.arg(Ramp::market()).env("SPOTWRIGHT_TOKEN", TOKEN);
        })
    }

    pub fn status(&self, scaler: &str) -> Value {
        self.api.get(Api::PREDICTIVE_SCALERS, scaler)["status"].take()
    }

    pub fn replicas(&self, deployment: &str) -> u64 {
        self.api.get(Api::DEPLOYMENTS, deployment)["spec"]["replicas"].as_u64().unwrap()
    }

    /// Returns the condition's message.
    pub fn await_condition(&self, scaler: &str, kind: &str, reason: &str) -> String {
        self.api.await_condition(Api::PREDICTIVE_SCALERS, scaler, kind, reason)
    }

    /// Returns the message of the first such Event on the object of that name.
    pub fn await_event(&self, object: &str, reason: &str) -> String {
        wait_for(&format!("an Event {reason} on {object}"), Duration::from_secs(120), || {
            let all = self.api.list(Api::EVENTS);
            let event = all
                .iter()
                .find(|e| e["involvedObject"]["name"] == object && e["reason"] == reason)?;
            Some(event["message"].as_str()?.into())
        })
    }
}
