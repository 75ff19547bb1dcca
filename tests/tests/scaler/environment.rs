//! The cluster, Prometheus, and what Prometheus is told.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Prometheus, Ramp, wait_for, wait_until,
};
use spotwright_tests::{Server, flag, load_market, read_text, small_offers};

use crate::guards;

pub const TOKEN: &str = "a-token-for-tests";

/// The ramp's load, in replicas.
pub type Load = Box<dyn Fn() -> f64 + Send>;

pub struct Environment {
    pub karpenter: Karpenter,
    pub prometheus: Prometheus,
    pub load: Arc<Mutex<Load>>,
    pub api: Api,
    pub cluster: ControlPlane,
}

impl Environment {
    /// Starts a leader that lacks the CRD and the rights, sees it provision, and then gives it both.
    pub fn after_an_upgrade_without_the_crd() -> (Self, Server) {
        let (prometheus, began) = (Prometheus::start(), Instant::now());
        let load: Arc<Mutex<Load>> = Arc::new(Mutex::new(Box::new(|| 0.0)));
        let read = load.clone();
        prometheus.export_with(move || {
            Ramp::page(read.lock().unwrap()()) + &guards::page(began.elapsed().as_secs_f64())
        });
        let cluster = ControlPlane::start_with_nodes();
        let api = cluster.api().clone();
        Chart::install(&cluster, &[]);
        api.delete(Api::CRDS, "predictivescalers.spotwright.io");
        api.create_referee_rules(json!({"dwell": "1s"}));
        let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
        let rules = api.get(role, "spotwright")["rules"].take();
        let mut fewer = rules.as_array().unwrap().clone();
        fewer.retain(|rule| rule["apiGroups"][0] != "autoscaling");
        api.patch(role, "spotwright", json!({"rules": fewer}));
        let settings = KarpenterSettings::patient().booting_in(5);
        let karpenter = Karpenter::start(&cluster, &load_market(&small_offers()), settings);
        let env = Self { karpenter, prometheus, load, api, cluster };

        let (ramp, leader) = (Ramp(env.api.clone()), env.replica("spotwright-0"));
        ramp.create_policies();
        ramp.deploy();
        wait_until("two claims", || {
            leader.metric("spotwright_node_claims_created_total", "") >= 2.0
        });
        assert!(leader.has_logged("apply the chart's crds folder"));
        assert!(leader.has_logged("cannot watch horizontalpodautoscalers"));

        env.api.patch(role, "spotwright", json!({"rules": rules}));
        env.cluster.apply(&read_text(Chart::path().join("crds/predictivescalers.yaml")));
        let values =
            "scaling.enabled=true,scaling.namespaces={default},prometheus.url=http://unused";
        Chart::install(&env.cluster, &[values]);
        (env, leader)
    }

    pub fn replica(&self, name: &str) -> Server {
        self.cluster.serve_with(name, |serve| {
            serve.args(["--scaling", &self.prometheus.flag(), &flag("market", small_offers())]);
            serve.env("SPOTWRIGHT_TOKEN", TOKEN)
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
            let event = self.api.events(reason).find(|e| e["involvedObject"]["name"] == object)?;
            Some(event["message"].as_str()?.into())
        })
    }
}
