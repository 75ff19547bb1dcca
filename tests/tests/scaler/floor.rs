//! A scaler beside the real HPA controller, with Karpenter and its NodePool on their defaults.
//!
//! A morning's rise is played in a minute, so the HPA's timers and the scaler's interval are shortened to match.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_optimizer::label;
use spotwright_tests::cluster::objects::{
    deployment, has_condition, hpa, name, node_pool, provisioning_policy, requirement,
};
use spotwright_tests::cluster::{
    Api, Arrival, Chart, ControlPlane, Karpenter, KarpenterSettings, PATIENCE, Prometheus, Ramp,
    free_port, wait_for,
};
use spotwright_tests::{Background, Json, Server, flag, load_market, merged, small_offers};

const CRD: &str = "predictivescalers.spotwright.io";
const USER_CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
/// What a pod uses at the HPA's target, which is not the scaler's default. It requests 3 vCPUs, and fills a node.
const VCPUS_PER_REPLICA: f64 = 3.0 * 0.6;
const SECONDS_PER_REPLICA: f64 = 10.0;

/// In replicas at the HPA's target.
#[derive(Clone, Copy)]
enum Load {
    /// Prometheus tells of it, and the pods are idle: demand that is yet to come.
    Announced(f64),
    Steady(f64),
    RisingSince(Instant),
}

impl Load {
    fn replicas(self) -> f64 {
        match self {
            Self::Announced(replicas) | Self::Steady(replicas) => replicas,
            Self::RisingSince(began) => 0.5 + began.elapsed().as_secs_f64() / SECONDS_PER_REPLICA,
        }
    }
}

struct Shop {
    _karpenter: Karpenter,
    prometheus: Prometheus,
    load: Arc<Mutex<Load>>,
    /// Where the chart's Service leads.
    webhook_port: u16,
    api: Api,
    cluster: ControlPlane,
    _pod_metrics: Background,
}

#[test]
fn a_floor_leads_the_hpa_and_goes_with_spotwright_or_prometheus() {
    let mut shop = Shop::open();
    let in_git = shop.api.get(Api::HPAS, "web")["spec"].take();
    a_follower_holds_the_floor_and_killing_spotwright_lifts_it(&shop);

    let replica = shop.replica("spotwright-0", shop.webhook_port);
    a_ramp_finds_its_nodes_ready(&shop);
    shop.prometheus.stop();
    the_hpa_scales_both_ways_without_prometheus(&shop);
    assert!(replica.leads());
    assert_eq!(shop.api.get(Api::HPAS, "web")["spec"], in_git);
}

fn a_follower_holds_the_floor_and_killing_spotwright_lifts_it(shop: &Shop) {
    let mut leader = shop.replica("spotwright-0", free_port());
    shop.add_scaler();
    let unreached = shop.await_scaling("ControlledByHPA");
    assert!(unreached.contains("does not reach the webhook"), "{unreached}");
    shop.until("a decision for more replicas", || {
        shop.status()["lastDecision"]["desiredReplicas"].as_u64() >= Some(3)
    });

    // As after a `helm upgrade` that left the CRD as it was.
    let versions = shop.api.get(Api::CRDS, CRD)["spec"]["versions"].take();
    let mut earlier = versions.clone();
    let status = &mut earlier[0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    status["properties"].as_object_mut().unwrap().remove("floor").unwrap();
    shop.api.patch(Api::CRDS, CRD, json!({"spec": {"versions": earlier}}));
    let mut follower = shop.replica("spotwright-1", shop.webhook_port);
    shop.until("the advice", || shop.status()["conditions"].to_string().contains("crds folder"));
    assert_eq!(shop.replicas(), 1, "the HPA would have taken them back");

    shop.api.patch(Api::CRDS, CRD, json!({"spec": {"versions": versions}}));
    shop.await_scaling("HoldingFloor");
    shop.until("the floor", || shop.replicas() >= 3);
    // When the HPA, by its own account, last scaled down.
    let attempt = || {
        let status = shop.api.get(Api::HPAS, "web")["status"].take();
        let at = status["lastScaleTime"].as_str().map(String::from);
        at.filter(|_| status["desiredReplicas"] == 1)
    };
    // The edit of the CRD has ended the follower's watch, so it may not know the floor at once.
    let earlier = attempt();
    shop.until("the floor to hold", || attempt() > earlier && shop.replicas() >= 3);
    let mut attempts = std::collections::BTreeSet::new();
    shop.until("the HPA to try three times", || {
        assert!(shop.replicas() >= 3);
        attempts.extend(attempt());
        attempts.len() >= 3
    });
    assert!(leader.leads() && !follower.leads());

    leader.process.kill();
    follower.process.kill();
    shop.until("the HPA to have its way", || shop.replicas() == 1);
    assert!(shop.status()["floor"]["replicas"].as_u64() >= Some(3), "nothing cleaned up");
    shop.api.delete(Api::PREDICTIVE_SCALERS, "web");
    shop.set(Load::Steady(0.5));
}

fn a_ramp_finds_its_nodes_ready(shop: &Shop) {
    shop.add_scaler();
    shop.await_scaling("HoldingFloor");
    shop.api.await_provisioning();
    let older = shop.api.list(Api::NODE_CLAIMS);
    shop.set(Load::RisingSince(Instant::now()));
    shop.until("two pods whose nodes were launched ahead, and ready before them", || {
        let (claims, nodes) = (shop.api.list(Api::NODE_CLAIMS), shop.api.list(Api::NODES));
        let found_ready = |pod: &&Value| {
            let on = &pod["spec"]["nodeName"];
            let is_ahead = |claim: &Value| {
                let order = claim["metadata"]["annotations"]["spotwright.io/order"].as_str();
                claim["status"]["nodeName"] == *on
                    && order.is_some_and(|o| o.contains("ahead"))
                    && older.iter().all(|old| name(old) != name(claim))
            };
            let node = nodes.iter().find(|node| node["metadata"]["name"] == *on);
            let conditions = node.and_then(|node| node["status"]["conditions"].as_array());
            let ready = conditions.into_iter().flatten().find(|c| c["type"] == "Ready");
            let created = pod["metadata"]["creationTimestamp"].text();
            claims.iter().any(is_ahead)
                && ready.is_some_and(|ready| ready["lastTransitionTime"].text() <= created)
        };
        shop.api.pods_of("web").iter().filter(found_ready).count() >= 2
    });
    let arrivals = Ramp(shop.api.clone()).arrivals("web");
    println!(
        "each pod's wait in seconds: {:?}",
        Vec::from_iter(arrivals.iter().map(Arrival::wait))
    );
}

fn the_hpa_scales_both_ways_without_prometheus(shop: &Shop) {
    let is_blind = || shop.status()["conditions"].to_string().contains("cannot be reached");
    shop.until("the scaler to miss Prometheus", is_blind);
    let (before, last_scaled) = (shop.replicas(), shop.status()["lastScaleTime"].take());
    shop.until("the HPA to follow the ramp", || shop.ready_pods().len() as u64 > before);
    assert_eq!(shop.status()["lastScaleTime"], last_scaled);

    shop.set(Load::Steady(0.5));
    shop.until("the floor to lapse", || shop.replicas() == 1);
}

impl Shop {
    fn open() -> Self {
        let (prometheus, load) = (Prometheus::start(), Arc::new(Mutex::new(Load::Announced(2.8))));
        let read = load.clone();
        prometheus.export_with(move || {
            let replicas = read.lock().unwrap().replicas();
            format!("requests {}\ncpu {}", 100.0 * replicas, VCPUS_PER_REPLICA * replicas)
        });
        let (cluster, _pod_metrics) = ControlPlane::start_with_hpa(Duration::from_secs(1));
        let (api, webhook_port) = (cluster.api().clone(), free_port());
        let values = format!("scaling.enabled=true,scaling.webhookPort={webhook_port}");
        Chart::install(&cluster, &[&values, &format!("prometheus.url={}", prometheus.url())]);
        // Endpoints may not be on loopback, but an external name may.
        let local = json!({"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}});
        api.patch("/api/v1/namespaces/spotwright/services", "spotwright", local);
        api.create_referee_rules(json!({"dwell": "1s"}));

        let settings = KarpenterSettings::default().booting_in(5);
        let _karpenter = Karpenter::start(&cluster, &load_market(&small_offers()), settings);
        let only = [(label::INSTANCE_TYPE, "c7a.xlarge"), (label::CAPACITY_TYPE, "spot")];
        let only = only.map(|(key, value)| requirement(key, "In", &[value]));
        let mut pool = node_pool("default", json!(only));
        pool["spec"].as_object_mut().unwrap().remove("disruption");
        api.create(Api::NODE_POOLS, pool);
        let policy = provisioning_policy("default", json!({"launchAheadBudget": 0.2}));
        api.create(Api::SPOT_POLICIES, policy);

        api.create(Api::DEPLOYMENTS, deployment("web", 1, "3", "1Gi"));
        let target = json!({"type": "Utilization", "averageUtilization": 60});
        let metrics = json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]);
        api.create(Api::HPAS, merged(hpa("web", "web", 40), json!({"spec": {"metrics": metrics}})));
        api.create(USER_CONFIG_MAPS, json!({"metadata": {"name": "usage"}}));
        Self { _karpenter, prometheus, load, webhook_port, api, cluster, _pod_metrics }
    }

    fn replica(&self, name: &str, port: u16) -> Server {
        let (webhook, market) =
            (format!("--floor-webhook=127.0.0.1:{port}"), flag("market", small_offers()));
        self.cluster.serve(name, &["--scaling", &self.prometheus.flag(), &webhook, &market])
    }

    /// Its limits and its CPU target are the HPA's.
    fn add_scaler(&self) {
        let scaler = json!({
            "apiVersion": "spotwright.io/v1alpha1", "kind": "PredictiveScaler", "metadata": {"name": "web"},
            "spec": {
                "scaleTargetRef": {"name": "web"}, "mode": "Scale", "interval": "1s", "podStartup": "1s",
                "queries": {"requests": "requests", "cpu": "cpu"},
            },
        });
        self.api.create(Api::PREDICTIVE_SCALERS, scaler);
    }

    fn set(&self, load: Load) {
        *self.load.lock().unwrap() = load;
    }

    fn status(&self) -> Value {
        self.api.get(Api::PREDICTIVE_SCALERS, "web")["status"].take()
    }

    fn await_scaling(&self, reason: &str) -> String {
        self.api.await_condition(Api::PREDICTIVE_SCALERS, "web", "Scaling", reason)
    }

    fn replicas(&self) -> u64 {
        self.api.get(Api::DEPLOYMENTS, "web")["spec"]["replicas"].as_u64().unwrap()
    }

    fn ready_pods(&self) -> Vec<Value> {
        let pods = self.api.pods_of("web").into_iter();
        pods.filter(|pod| has_condition(pod, "Ready", "True")).collect()
    }

    /// Meanwhile it shares the load among the ready pods, for the HPA to read.
    #[track_caller]
    fn until(&self, what: &str, mut done: impl FnMut() -> bool) {
        wait_for(what, PATIENCE, || {
            let (pods, load) = (self.ready_pods(), *self.load.lock().unwrap());
            let replicas = if let Load::Announced(_) = load { 0.1 } else { load.replicas() };
            let millicores = (1000.0 * VCPUS_PER_REPLICA * replicas / pods.len() as f64) as u32;
            let used = |pod| json!({"name": name(pod), "millicores": millicores, "bytes": 0, "requestsPerSecond": 0});
            let usage = pods.iter().map(used).collect::<Value>().to_string();
            self.api.patch(USER_CONFIG_MAPS, "usage", json!({"data": {"pods": usage}}));
            done().then_some(())
        });
    }
}
