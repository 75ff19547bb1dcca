//! One control plane, which the tests use in turn and leave empty.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_optimizer::Market;
use spotwright_tests::cluster::objects::{deployment, is_bound, name, node_pool, spot_policy};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Spotwright, wait_for, wait_until,
};
use spotwright_tests::repository;

pub const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/default/daemonsets";
pub const OURS: &str = "spotwright.io/policy";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/spotwright/leases";

/// Made-up prices for real types. `m5a.xlarge` is the cheapest, and `c7a` does the most for its price.
pub fn small_market() -> PathBuf {
    repository().join("tests/tests/controller/offers.csv")
}

/// A NodePool in which each pod of [`Stage::web`] needs a node of its own.
pub fn small_nodes() -> Value {
    let key = "node.kubernetes.io/instance-type";
    node_pool("default", json!([{"key": key, "operator": "NotIn", "values": ["c7a.4xlarge"]}]))
}

/// A window that a busy machine does not make us miss.
pub fn patient() -> KarpenterSettings {
    KarpenterSettings::recommended()
}

/// For tests that wait on Karpenter's own provisioning.
pub fn brisk() -> KarpenterSettings {
    KarpenterSettings { batch_idle: Duration::from_secs(4), ..patient() }
}

pub struct Stage<'a> {
    pub cluster: &'a mut ControlPlane,
    chart: &'a Chart,
    pub api: Api,
    pub karpenter: Karpenter,
    pub market: Market,
    pub market_file: PathBuf,
}

/// Runs `test` with a fresh Karpenter that sells `market_file`.
pub fn perform(market_file: &Path, settings: KarpenterSettings, test: impl FnOnce(&mut Stage)) {
    // The control plane lives for as long as some test uses it or waits for it.
    type House = Mutex<Option<(ControlPlane, Chart)>>;
    static HOUSE: Mutex<Weak<House>> = Mutex::new(Weak::new());
    let house = {
        let mut known = HOUSE.lock().unwrap();
        let house = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&house);
        house
    };
    let mut turn = house.lock().unwrap_or_else(PoisonError::into_inner);
    // Taken out, so that a test that fails stops it and keeps its logs.
    let (mut cluster, chart) = turn.take().unwrap_or_else(|| {
        let cluster = ControlPlane::start_with_nodes();
        let chart = Chart::install(&cluster, &[]);
        (cluster, chart)
    });
    let market = spotwright_market::load(Some(market_file), None).unwrap();
    let karpenter = Karpenter::start(&cluster, &market, settings);
    let (api, market_file) = (cluster.api().clone(), market_file.to_owned());
    let mut stage =
        Stage { cluster: &mut cluster, chart: &chart, api, karpenter, market, market_file };
    test(&mut stage);
    stage.clear();
    *turn = Some((cluster, chart));
}

impl Stage<'_> {
    /// Does without Karpenter's draining, which would take longer than most tests.
    fn clear(self) {
        let Self { api, karpenter, .. } = self;
        drop(karpenter);
        for collection in [Api::NODE_CLAIMS, Api::NODES] {
            for object in api.list(collection) {
                api.patch(collection, name(&object), json!({"metadata": {"finalizers": null}}));
            }
        }
        for collection in [
            Api::SPOT_POLICIES,
            Api::DISRUPTION_BUDGETS,
            Api::DEPLOYMENTS,
            DAEMON_SETS,
            Api::NODE_POOLS,
        ] {
            api.delete_all(collection);
        }
        wait_until("the cluster to empty", || {
            let left = [Api::PODS, Api::NODE_CLAIMS, Api::NODES].map(|collection| {
                api.delete_all(collection);
                api.list(collection).len()
            });
            left == [0; 3]
        });
        for collection in [Api::CONFIG_MAPS, LEASES, "/api/v1/namespaces/default/events"] {
            api.delete_all(collection);
        }
    }

    pub fn replica(&self, name: &str) -> Spotwright {
        Spotwright::start(self.cluster, self.chart, name, |serve| {
            serve.arg("--market").arg(&self.market_file);
        })
    }

    /// Creates the NodePool and the policy `default`, and starts a replica that is ready to act on them.
    pub fn open(&self, pool: Value, spec: Value) -> Spotwright {
        self.api.create(Api::NODE_POOLS, pool);
        // A second of quiet, since a busy machine pauses in the middle of a scale-up.
        let provisioning = json!({"maxPriceAge": "Never", "batchIdle": "1s"});
        let base =
            json!({"nodePools": ["default"], "mode": "Provision", "provisioning": provisioning});
        self.api.create(Api::SPOT_POLICIES, spot_policy("default", base));
        self.api.patch(Api::SPOT_POLICIES, "default", json!({"spec": spec}));
        let replica = self.replica("spotwright-0");
        self.await_condition("Ready", "Planning");
        replica
    }

    /// Patches the policy's spec, and waits until the leader has seen that.
    pub fn set(&self, spec: Value) {
        let policy = self.api.patch(Api::SPOT_POLICIES, "default", json!({"spec": spec}));
        wait_until("the new policy to be read", || {
            self.status()["conditions"][0]["observedGeneration"] == policy["metadata"]["generation"]
        });
    }

    pub fn status(&self) -> Value {
        self.api.get(Api::SPOT_POLICIES, "default")["status"].take()
    }

    /// Returns the condition's message.
    pub fn await_condition(&self, kind: &str, reason: &str) -> String {
        self.api.await_condition(Api::SPOT_POLICIES, "default", kind, reason)
    }

    /// Returns the Event's message.
    pub fn await_event(&self, reason: &str) -> String {
        self.await_value(&format!("an Event {reason}"), || self.events(reason).pop())
    }

    pub fn await_value<T>(&self, what: &str, probe: impl FnMut() -> Option<T>) -> T {
        wait_for(what, Duration::from_secs(150), probe)
    }

    pub fn events(&self, reason: &str) -> Vec<String> {
        let all = self.api.list(Api::EVENTS);
        let ours =
            all.iter().filter(|e| e["reason"] == reason && e["reportingComponent"] == "spotwright");
        ours.map(|event| event["message"].as_str().unwrap().into()).collect()
    }

    /// A Deployment of 3-vCPU pods: one fills an `xlarge`, and five a `4xlarge`.
    pub fn web(&self, replicas: u32) {
        self.api.create(Api::DEPLOYMENTS, deployment("web", replicas, "3", "1Gi"));
    }

    pub fn scale(&self, replicas: u32) {
        self.api.patch(Api::DEPLOYMENTS, "web", json!({"spec": {"replicas": replicas}}));
    }

    /// Waits until exactly `count` pods exist, each on a node that is staying, and returns them.
    pub fn await_pods(&self, count: usize) -> Vec<Value> {
        self.await_value(&format!("{count} pods to have a node"), || {
            let (pods, claims) = (self.api.list(Api::PODS), self.api.list(Api::NODE_CLAIMS));
            let stays = |pod: &Value| {
                let mut live =
                    claims.iter().filter(|c| c["metadata"]["deletionTimestamp"].is_null());
                is_bound(pod)
                    && live.any(|claim| claim["status"]["nodeName"] == pod["spec"]["nodeName"])
            };
            (pods.len() == count && pods.iter().all(stays)).then_some(pods)
        })
    }

    /// The label of the node that each pod of `app` runs on.
    pub fn node_labels_of(&self, app: &str, label: &str) -> Vec<String> {
        let (pods, nodes) = (self.api.list(Api::PODS), self.api.list(Api::NODES));
        let of_app = pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == app);
        let node_of = |pod: &Value| nodes.iter().find(|node| pod["spec"]["nodeName"] == name(node));
        of_app
            .filter_map(|pod| Some(node_of(pod)?["metadata"]["labels"][label].as_str()?.into()))
            .collect()
    }

    /// The number of instances ever sold for our claims, and for Karpenter's.
    pub fn sold(&self) -> (usize, usize) {
        let launches = self.karpenter.launches();
        let ours = launches.iter().filter(|launch| launch.labels.contains_key(OURS)).count();
        (ours, launches.len() - ours)
    }

    /// Every instance sold after the first `skip`, by `type zone-id capacity-type`.
    pub fn mix(&self, skip: usize) -> BTreeMap<String, u64> {
        let mut mix = BTreeMap::new();
        for launch in self.karpenter.launches().iter().skip(skip) {
            let zone = &self.market.zones.iter().find(|zone| zone.name == launch.zone).unwrap().id;
            *mix.entry(format!("{} {zone} {}", launch.instance_type, launch.capacity_type))
                .or_default() += 1;
        }
        mix
    }

    /// The last plan's nodes, in the form of [`mix`](Self::mix).
    pub fn planned_mix(&self) -> BTreeMap<String, u64> {
        let plan = self.await_value("a plan", || self.status().get("lastPlan").cloned());
        mix_of(&plan)
    }

    /// Checks that no instance is without pods, none is drifted, and none was sold beyond those that run.
    pub fn assert_no_waste(&self) {
        let (pods, claims) = (self.api.list(Api::PODS), self.api.list(Api::NODE_CLAIMS));
        assert_eq!(claims.len(), self.karpenter.launches().len(), "{:?}", self.mix(0));
        for claim in claims {
            let node = &claim["status"]["nodeName"];
            let used = |pod: &Value| {
                pod["spec"]["nodeName"] == *node && pod["metadata"]["labels"]["app"] != "agent"
            };
            assert!(pods.iter().any(used), "{} has no pod", name(&claim));
            assert!(!claim["status"].to_string().contains("Drifted"), "{claim}");
            assert!(claim["metadata"]["deletionTimestamp"].is_null(), "{claim}");
        }
    }
}

/// The nodes of a status's plan, or of `spotwright plan -o json`.
pub fn mix_of(plan: &Value) -> BTreeMap<String, u64> {
    let mut mix = BTreeMap::new();
    for nodes in plan["nodes"].as_array().unwrap() {
        let key =
            ["instanceType", "zone", "capacityType"].map(|field| nodes[field].as_str().unwrap());
        *mix.entry(key.join(" ")).or_default() += nodes["count"].as_u64().unwrap();
    }
    mix
}

pub fn mix<const N: usize>(entries: [(&str, u64); N]) -> BTreeMap<String, u64> {
    entries.into_iter().map(|(key, count)| (key.into(), count)).collect()
}

pub fn annotated(mut deployment: Value, annotations: Value) -> Value {
    deployment["spec"]["template"]["metadata"]["annotations"] = annotations;
    deployment
}

/// A DaemonSet whose pods are labelled `app: agent`.
pub fn agent(tolerations: Value) -> Value {
    let mut agent = deployment("agent", 0, "200m", "128Mi");
    agent["kind"] = json!("DaemonSet");
    agent["spec"].as_object_mut().unwrap().remove("replicas");
    agent["spec"]["template"]["spec"]["tolerations"] = tolerations;
    agent
}
