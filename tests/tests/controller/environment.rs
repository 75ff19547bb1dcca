//! Two control planes, which the tests use in turn and leave empty.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, TryLockError, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_optimizer::Market;
use spotwright_tests::cluster::objects::{
    daemon_set, deployment, is_bound, name, provisioning_policy, with_pod_annotations,
    with_pod_spec,
};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, wait_for, wait_until,
};
use spotwright_tests::{Json, Server, flag, load_market, small_offers};

/// The chart runs no replica here, so its namespace has no other pods.
pub const GUARDS: &str = "/api/v1/namespaces/spotwright/pods";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/spotwright/leases";

/// A window that a busy machine does not make us miss.
pub fn long_window() -> KarpenterSettings {
    KarpenterSettings::patient()
}

/// For tests that wait on Karpenter's own provisioning.
pub fn short_window() -> KarpenterSettings {
    KarpenterSettings { batch_idle: Duration::from_secs(4), ..long_window() }
}

/// Karpenter's defaults, but for a window of 3 s, so that a busy machine does not make the hold late.
///
/// With [`held`], the window still closes before we claim.
pub fn held_window() -> KarpenterSettings {
    KarpenterSettings { batch_idle: Duration::from_secs(3), ..KarpenterSettings::default() }
}

/// A policy's spec under which only the hold keeps Karpenter from claiming first.
pub fn held() -> Value {
    json!({"provisioning": {"batchIdle": "5s"}})
}

pub struct Environment<'a> {
    pub cluster: &'a mut ControlPlane,
    pub api: Api,
    pub karpenter: Karpenter,
    pub market: Market,
    pub market_file: PathBuf,
}

/// Runs `test` with a fresh Karpenter that sells [`small_offers`].
pub fn with_karpenter(settings: KarpenterSettings, test: impl FnOnce(&mut Environment)) {
    with_karpenter_selling(&small_offers(), settings, test);
}

/// Likewise for other offers.
pub fn with_karpenter_selling(
    market_file: &Path,
    settings: KarpenterSettings,
    test: impl FnOnce(&mut Environment),
) {
    // They live for as long as some test uses one or waits for one. Tests mostly wait, so two halve the time.
    type Shared = [Mutex<Option<ControlPlane>>; 2];
    static SHARED: Mutex<Weak<Shared>> = Mutex::new(Weak::new());
    let shared = {
        let mut known = SHARED.lock().unwrap();
        let shared = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&shared);
        shared
    };
    let mut turn = wait_for("a free control plane", Duration::from_hours(1), || {
        shared.iter().find_map(|own| match own.try_lock() {
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Poisoned(failed)) => Some(failed.into_inner()),
            Ok(turn) => Some(turn),
        })
    });
    // Taken out, so that a test that fails stops it and keeps its logs.
    let mut cluster = turn.take().filter(|_| !settings.on_ec2).unwrap_or_else(|| {
        let cluster = ControlPlane::start_with_nodes();
        Chart::install(&cluster, &[]);
        cluster
    });
    // Its CRDs differ, so the AWS provider gets a control plane that is not kept.
    let is_kept = !settings.on_ec2;
    let market = load_market(market_file);
    let karpenter = Karpenter::start(&cluster, &market, settings);
    let (api, market_file) = (cluster.api().clone(), market_file.to_owned());
    let mut env = Environment { cluster: &mut cluster, api, karpenter, market, market_file };
    test(&mut env);
    if is_kept {
        env.clear();
        *turn = Some(cluster);
    }
}

impl Environment<'_> {
    /// Does without Karpenter's draining, which would take longer than most tests.
    fn clear(self) {
        let Self { api, karpenter, .. } = self;
        drop(karpenter);
        api.remove_finalizers(Api::NODE_CLAIMS);
        api.remove_finalizers(Api::NODES);
        for collection in [
            Api::SPOT_POLICIES,
            Api::DISRUPTION_BUDGETS,
            Api::DEPLOYMENTS,
            Api::DAEMON_SETS,
            Api::NODE_POOLS,
        ] {
            api.delete_all(collection);
        }
        wait_until("the cluster to empty", || {
            let left = [Api::PODS, GUARDS, Api::NODE_CLAIMS, Api::NODES].map(|collection| {
                api.delete_all(collection);
                api.list(collection).len()
            });
            left == [0; 4]
        });
        for collection in [Api::CONFIG_MAPS, LEASES, "/api/v1/namespaces/default/events"] {
            api.delete_all(collection);
        }
    }

    pub fn replica(&self, name: &str) -> Server {
        self.cluster.serve(name, &[&flag("market", &self.market_file)])
    }

    /// Creates the NodePool and the policy `default`, and starts a replica that is ready to act on them.
    pub fn start_provisioner(&self, pool: Value, spec: Value) -> Server {
        self.api.create(Api::NODE_POOLS, pool);
        // A second of quiet, since a busy machine pauses in the middle of a scale-up.
        let policy = provisioning_policy("default", json!({"batchIdle": "1s"}));
        self.api.create(Api::SPOT_POLICIES, policy);
        self.api.patch(Api::SPOT_POLICIES, "default", json!({"spec": spec}));
        let replica = self.replica("spotwright-0");
        self.await_condition("Ready", "Planning");
        replica
    }

    pub fn patch_pool(&self, spec: Value) {
        self.api.patch(Api::NODE_POOLS, "default", json!({"spec": spec}));
    }

    pub fn claims(&self) -> Vec<Value> {
        self.api.list(Api::NODE_CLAIMS)
    }

    #[track_caller]
    pub fn await_claims(&self, count: usize) {
        wait_until(&format!("{count} claims"), || self.claims().len() == count);
    }

    /// Patches the policy's spec, and waits until the leader has seen that.
    pub fn patch_policy(&self, spec: Value) {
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
        let ours =
            self.api.events(reason).filter(|event| event["reportingComponent"] == "spotwright");
        ours.map(|event| event["message"].text().into()).collect()
    }

    /// A Deployment of 3-vCPU pods: one fills an `xlarge`, and five a `4xlarge`.
    pub fn create_web(&self, replicas: u32) {
        self.api.create(Api::DEPLOYMENTS, deployment("web", replicas, "3", "1Gi"));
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
        let (pods, nodes) = (self.api.pods_of(app), self.api.list(Api::NODES));
        let node_of = |pod: &Value| nodes.iter().find(|node| pod["spec"]["nodeName"] == name(node));
        let label_of = |pod| Some(node_of(pod)?["metadata"]["labels"][label].as_str()?.into());
        pods.iter().filter_map(label_of).collect()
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

    /// The number of instances ever sold for our claims, and for Karpenter's.
    pub fn sold(&self) -> (usize, usize) {
        self.karpenter.sold()
    }

    /// The last plan's nodes, in the form of [`mix`](Self::mix).
    pub fn planned_mix(&self) -> BTreeMap<String, u64> {
        let plan = self.await_value("a plan", || self.status().get("lastPlan").cloned());
        mix_of(&plan)
    }

    /// Ends the guards as a kubelet would, since kwok ignores a pod's deadline.
    pub fn expire_guards(&self) {
        for guard in self.api.list(GUARDS) {
            assert_eq!(guard["spec"]["activeDeadlineSeconds"], 180);
        }
        self.api.delete_all(GUARDS);
    }

    /// Waits until no node has a taint or a gate of ours.
    pub fn await_no_reservation(&self) {
        let is_reserved =
            |node: &Value| node["spec"]["taints"].to_string().contains("spotwright.io");
        wait_until("our taints to go", || self.api.count(Api::NODES, is_reserved) == 0);
        let is_gate = |pod: &Value| pod["metadata"]["labels"]["spotwright.io/guard"] == "gate";
        wait_until("our gates to go", || self.api.count(GUARDS, is_gate) == 0);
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
    for nodes in plan["nodes"].items() {
        let key = ["instanceType", "zone", "capacityType"].map(|field| nodes[field].text());
        *mix.entry(key.join(" ")).or_default() += nodes["count"].as_u64().unwrap();
    }
    mix
}

pub fn mix<const N: usize>(entries: [(&str, u64); N]) -> BTreeMap<String, u64> {
    entries.into_iter().map(|(key, count)| (key.into(), count)).collect()
}

/// Eight pods that each fill a node, and that must be steered to get the type that they prefer.
pub fn opposite_preferences() -> [Value; 2] {
    [("proxy", "network"), ("store", "local-disk")].map(|(app, prefer)| {
        with_pod_annotations(
            deployment(app, 4, "3", "1Gi"),
            json!({"spotwright.io/prefer": prefer}),
        )
    })
}

/// A DaemonSet whose pods are labelled `app: agent`.
pub fn agent(tolerations: Value) -> Value {
    with_pod_spec(daemon_set("agent", "200m", "128Mi"), json!({"tolerations": tolerations}))
}
