//! One scale-up from an empty cluster, and the record of what was bought.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kube::core::params::ListParams;
use serde::{Deserialize, Serialize};
use serde_json::json;
use spotwright_optimizer::Market;
use spotwright_tests::cluster::objects::{daemon_sets, provisioning_policy};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, wait_for, wait_until,
};
use spotwright_tests::paper::ireland_offers;
use spotwright_tests::{Server, flag, repository};

use crate::scenario::Scenario;

/// Long enough for Karpenter to make its passes while our nodes boot, as it would on EC2.
const BOOT_DELAY: Duration = Duration::from_secs(12);

/// Beyond this many pods, a new control plane is quicker than emptying the old one.
const MOST_PODS_TO_CLEAR: u32 = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Half {
    /// Karpenter with its default batch window.
    Alone,
    /// The same, and Spotwright.
    Spotwright,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Every instance that was launched, whether or not it got a pod.
    pub nodes: Vec<Node>,
    /// From creating the Deployment until its last pod had a node.
    pub seconds_to_bind: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub instance_type: String,
    pub zone: String,
    pub price: f64,
    pub pods: u32,
    pub claimed_by_spotwright: bool,
}

impl Half {
    pub fn load(self, scenario: &Scenario) -> Option<Outcome> {
        let text = fs::read_to_string(self.path(scenario)).ok()?;
        serde_json::from_str(&text).ok()
    }

    pub fn save(self, scenario: &Scenario, outcome: &Outcome) {
        let path = self.path(scenario);
        fs::create_dir_all(path.parent().expect("it is in a folder"))
            .and_then(|()| fs::write(&path, json!(outcome).to_string()))
            .expect("target/ is writable");
    }

    fn path(self, scenario: &Scenario) -> PathBuf {
        let file = format!("{self:?}-{}.json", scenario.name()).to_lowercase();
        repository().join("target/karpenter-comparison").join(file)
    }
}

pub struct Runner<'a> {
    pub market: &'a Market,
    /// The last run's cluster, if it was emptied.
    pub empty: Option<ControlPlane>,
}

impl Runner<'_> {
    /// Karpenter and Spotwright start afresh, so that neither remembers a pool that was full in another run.
    pub fn run(&mut self, half: Half, scenario: &Scenario) -> Outcome {
        let cluster = self.empty.take().unwrap_or_else(start_cluster);
        let api = cluster.api();
        let settings = KarpenterSettings { boot_delay: BOOT_DELAY, ..KarpenterSettings::default() };
        let karpenter = Karpenter::start(&cluster, self.market, settings);
        api.create(Api::NODE_POOLS, scenario.node_pool());
        wait_until("the NodePool", || api.holds(Api::NODE_POOLS, "default", "Ready"));
        let spotwright = (half == Half::Spotwright).then(|| start_spotwright(&cluster));

        let started = Instant::now();
        api.create(Api::DEPLOYMENTS, scenario.deployment());
        wait_for("every pod to bind", Duration::from_secs(900), || {
            let unbound = ListParams::default().fields("spec.nodeName=").match_any().limit(1);
            let made =
                api.get(Api::DEPLOYMENTS, "work")["status"]["replicas"] == scenario.demand.pods;
            (made && api.list_where(Api::PODS, unbound).is_empty()).then_some(())
        });
        let seconds_to_bind = started.elapsed().as_secs_f64();
        let outcome = Outcome { nodes: bought(api, &karpenter), seconds_to_bind };
        assert_eq!(outcome.nodes.iter().map(|node| node.pods).sum::<u32>(), scenario.demand.pods);

        drop((karpenter, spotwright));
        if scenario.demand.pods <= MOST_PODS_TO_CLEAR {
            clear(api, half);
            self.empty = Some(cluster);
        }
        outcome
    }
}

fn start_spotwright(cluster: &ControlPlane) -> Server {
    // A scenario is to be one plan, which no rate limit holds back.
    let settings = json!({"batchIdle": "3s", "batchMax": "50s", "maxNodesPerMinute": 2000});
    cluster.api().create(Api::SPOT_POLICIES, provisioning_policy("default", settings));
    let spotwright = cluster.serve("spotwright-0", &[&flag("market", ireland_offers())]);
    cluster.api().await_provisioning();
    spotwright
}

fn start_cluster() -> ControlPlane {
    let cluster = ControlPlane::start_with_nodes();
    cluster.api().create_all(Api::SYSTEM_DAEMON_SETS, daemon_sets());
    Chart::install(&cluster, &[]);
    cluster
}

fn bought(api: &Api, karpenter: &Karpenter) -> Vec<Node> {
    let mut pods_on: HashMap<String, u32> = HashMap::new();
    for pod in api.list(Api::PODS) {
        *pods_on.entry(pod["spec"]["nodeName"].to_string()).or_default() += 1;
    }
    // The kwok provider gives a node its claim's name as host name.
    let pods_of_claim: HashMap<String, u32> = api
        .list(Api::NODES)
        .iter()
        .filter_map(|node| {
            let claim = node["metadata"]["labels"]["kubernetes.io/hostname"].as_str()?;
            Some((claim.to_owned(), *pods_on.get(&node["metadata"]["name"].to_string())?))
        })
        .collect();
    let launches = karpenter.launches().into_iter();
    launches
        .map(|launch| Node {
            pods: pods_of_claim.get(&launch.claim).copied().unwrap_or(0),
            claimed_by_spotwright: launch.is_ours(),
            instance_type: launch.instance_type,
            zone: launch.zone,
            price: launch.price,
        })
        .collect()
}

/// Empties the cluster without draining, which needs Karpenter to be stopped.
fn clear(api: &Api, half: Half) {
    api.delete_all(Api::DEPLOYMENTS);
    api.delete_all("/apis/apps/v1/namespaces/default/replicasets");
    for collection in [Api::NODE_CLAIMS, Api::NODES] {
        api.remove_finalizers(collection);
        api.delete_all(collection);
    }
    for collection in [Api::NODE_POOLS, "/api/v1/namespaces/default/events"] {
        api.delete_all(collection);
    }
    if half == Half::Spotwright {
        api.delete_all(Api::SPOT_POLICIES);
        api.delete_all(Api::CONFIG_MAPS);
    }
    wait_until("the pods to go", || {
        api.delete_all(Api::PODS);
        api.delete_all("/api/v1/namespaces/kube-system/pods");
        api.list("/api/v1/pods").is_empty()
    });
}
