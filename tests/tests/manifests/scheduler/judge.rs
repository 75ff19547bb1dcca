//! Puts a layout before a real API server and scheduler, and returns their verdict.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_optimizer::label;
use spotwright_tests::cluster::objects::{is_bound, name};
use spotwright_tests::cluster::{Api, ControlPlane};
use spotwright_tests::{Background, Json};

use super::extender::{self, PLANNED_NODE};
use super::layout::{Layout, Pinned, stand_in};

/// Spread and affinity depend on the order in which pods arrive, and one order can reach a dead end.
const ORDERS: u64 = 8;

pub struct Scheduler {
    cluster: ControlPlane,
    _extender: Background,
    namespaces: RefCell<BTreeSet<String>>,
    /// Makes each layout's node names its own.
    layouts: Cell<u32>,
}

impl Scheduler {
    pub fn start() -> Self {
        let (extender, config) = extender::start();
        let mut cluster = ControlPlane::start();
        cluster.start_scheduler(Some(config));
        Self { cluster, _extender: extender, namespaces: RefCell::default(), layouts: Cell::new(0) }
    }

    fn api(&self) -> &Api {
        self.cluster.api()
    }

    /// Creates the objects that admission and the scheduler look up.
    pub fn install(&self, objects: &[Value]) {
        let kinds = [
            "Namespace",
            "LimitRange",
            "RuntimeClass",
            "PriorityClass",
            "PersistentVolume",
            "PersistentVolumeClaim",
        ];
        let items: Vec<_> =
            objects.iter().filter(|o| kinds.iter().any(|kind| o["kind"] == *kind)).collect();
        if !items.is_empty() {
            self.cluster
                .apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
        }
    }

    /// Whether the scheduler binds every pod to its node, in some order.
    pub fn judge(&self, layout: &Layout) -> Result<(), String> {
        if layout.pods.is_empty() {
            return Ok(());
        }
        self.create_nodes(&layout.nodes);
        let retry = |verdict: Result<_, _>, order| verdict.or_else(|_| self.fill(layout, order));
        let fill = |()| (1..ORDERS).fold(self.fill(layout, 0), retry);
        let verdict = self.check_absent_daemons(layout).and_then(fill);
        self.delete_pods();
        self.api().delete_all(Api::NODES);
        verdict
    }

    fn node_name(&self, index: usize) -> String {
        format!("layout-{}-node-{index}", self.layouts.get())
    }

    fn create_nodes(&self, nodes: &[Value]) {
        self.layouts.set(self.layouts.get() + 1);
        for (index, node) in nodes.iter().enumerate() {
            let mut node = node.clone();
            node["metadata"]["name"] = json!(self.node_name(index));
            if node["metadata"]["labels"][label::HOSTNAME].is_null() {
                node["metadata"]["labels"][label::HOSTNAME] = json!(self.node_name(index));
            }
            node["status"]["capacity"] = node["status"]["allocatable"].clone();
            self.api().create(Api::NODES, node);
        }
        // The scheduler hears of nodes in order, so once it can use the last it knows them all.
        let probe = self.create(&(stand_in("0"), nodes.len() - 1), false);
        self.wait(|| is_bound(&self.api().get(&collection(&probe), name(&probe))).then_some(()));
        self.delete_pods();
    }

    /// On empty nodes, so that only selectors and taints can keep a DaemonSet's pod off.
    fn check_absent_daemons(&self, layout: &Layout) -> Result<(), String> {
        let refused = self.offer(&layout.absent_daemons);
        let is_bound = |pod: &&Pinned| refused.iter().all(|(other, _)| other != *pod);
        let Some((pod, node)) = layout.absent_daemons.iter().find(is_bound) else { return Ok(()) };
        Err(format!("{} runs on node {node} but is not charged", pod["metadata"]["generateName"]))
    }

    fn fill(&self, layout: &Layout, order: u64) -> Result<(), String> {
        self.delete_pods();
        layout.residents.iter().for_each(|pod| drop(self.create(pod, true)));
        let mut pods = layout.pods.clone();
        fastrand::Rng::with_seed(order).shuffle(&mut pods);
        if order < ORDERS / 2 {
            pods.sort_by_key(|(pod, _)| pod["spec"]["topologySpreadConstraints"].is_null());
        }
        self.offer_until_stuck(layout.daemons.clone())?;
        self.offer_until_stuck(pods)
    }

    fn offer_until_stuck(&self, mut pending: Vec<Pinned>) -> Result<(), String> {
        loop {
            let refused = self.offer(&pending);
            match refused.first() {
                None => return Ok(()),
                Some(((pod, node), why)) if refused.len() == pending.len() => {
                    let name = &pod["metadata"]["generateName"];
                    return Err(format!("{name} is refused on node {node}: {why}"));
                }
                Some(_) => pending = refused.into_iter().map(|(pod, _)| pod).collect(),
            }
        }
    }

    /// Creates the pods in order. Those that the scheduler refuses are deleted, and returned with its reasons.
    fn offer(&self, pods: &[Pinned]) -> Vec<(Pinned, String)> {
        let created: Vec<_> = pods.iter().map(|pod| self.create(pod, false)).collect();
        let pending = self.wait(|| {
            let unbound = kube::core::params::ListParams::default().fields("spec.nodeName=");
            let pending = self.api().list_where("/api/v1/pods", unbound);
            pending
                .iter()
                .all(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
                .then_some(pending)
        });
        let refusal = |(pod, created): (&Pinned, &Value)| {
            let stored = pending.iter().find(|other| name(other) == name(created))?;
            self.api().delete(&collection(stored), name(stored));
            Some((pod.clone(), stored["status"]["conditions"][0]["message"].to_string()))
        };
        pods.iter().zip(&created).filter_map(refusal).collect()
    }

    fn create(&self, (pod, node): &Pinned, bound: bool) -> Value {
        let (mut pod, node) = (pod.clone(), json!(self.node_name(*node)));
        let namespace = pod["metadata"]["namespace"].text().to_owned();
        if self.namespaces.borrow_mut().insert(namespace.clone())
            && self.api().try_get("/api/v1/namespaces", &namespace).is_err()
        {
            self.api().create("/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
        }
        // No kubelet would confirm a graceful deletion.
        pod["spec"]["terminationGracePeriodSeconds"] = json!(0);
        // The harness runs without the admission plugin that would set this.
        pod["spec"]["serviceAccountName"] = json!("default");
        if bound {
            pod["spec"]["nodeName"] = node;
        } else {
            pod["metadata"]["annotations"] = json!({PLANNED_NODE: node});
        }
        self.api().create(&collection(&pod), pod)
    }

    fn delete_pods(&self) {
        let collections: BTreeSet<_> =
            self.api().list("/api/v1/pods").iter().map(collection).collect();
        collections.iter().for_each(|pods| self.api().delete_all(pods));
    }

    /// Polls faster than the harness does: there are hundreds of short waits.
    fn wait<T>(&self, mut probe: impl FnMut() -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            std::thread::sleep(Duration::from_millis(10).max(started.elapsed() / 4));
            if let Some(value) = probe() {
                return value;
            }
            assert!(started.elapsed() < Duration::from_secs(180), "the scheduler gave no verdict");
        }
    }
}

fn collection(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods", pod["metadata"]["namespace"].text())
}
