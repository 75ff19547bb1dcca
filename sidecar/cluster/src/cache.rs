//! The cluster as the watches last showed it. A clone is a cheap snapshot.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};
use spotwright_manifests::{ClusterSettings, ContainerSizes, Context, ConvertedPool, Overlay};
use spotwright_optimizer::{NodeOverlay, NodePool, NodeSelector, Resources, Workload};

use crate::objects::{
    Claim, DaemonSet, DisruptionBudget, Interruption, Karpenter, LivePod, LivePolicy, Node, Pool,
    VolumeObject,
};
use crate::time::Time;

pub(crate) type Rows<T> = BTreeMap<Arc<str>, Arc<T>>;

/// Objects of one kind, by `name` or `namespace/name`.
#[derive(Debug)]
pub(crate) struct Table<T> {
    pub rows: Arc<Rows<T>>,
    /// False until the first full list.
    pub listed: bool,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: Arc::default(), listed: false }
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), listed: self.listed }
    }
}

impl<T> Table<T> {
    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.rows.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.rows.values()
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Cache {
    pub policies: Table<LivePolicy>,
    pub node_pools: Table<Pool>,
    pub node_classes: Table<Value>,
    pub auto_mode_classes: Table<Value>,
    /// `Err` for one that cannot be read.
    pub overlays: Table<Result<Overlay, String>>,
    pub claims: Table<Claim>,
    pub nodes: Table<Node>,
    pub pods: Table<LivePod>,
    pub daemon_sets: Table<DaemonSet>,
    /// The pod templates of ReplicaSets and of StatefulSets.
    pub replica_sets: Table<ContainerSizes>,
    pub stateful_sets: Table<ContainerSizes>,
    /// The volumes that each node can attach, from its CSINode.
    pub volume_slots: Table<u32>,
    pub namespaces: Table<Value>,
    pub volume_claims: Table<VolumeObject>,
    pub volumes: Table<VolumeObject>,
    pub storage_classes: Table<VolumeObject>,
    pub disruption_budgets: Table<DisruptionBudget>,
    pub interruptions: Table<Interruption>,
    pub karpenters: Table<Karpenter>,
    /// The latest claims to go. One with no capacity can come and go between two rounds.
    pub departed_claims: Arc<VecDeque<Arc<Claim>>>,
    /// When the watch of a kind that deletions depend on last failed.
    pub watch_failed: Option<Time>,
    /// Goes up whenever a pod is refused or a claim changes, which calls for a round at once.
    pub alarms: u64,
}

impl Cache {
    /// The kinds that a plan depends on and that have never been listed.
    pub fn unread(&self) -> Vec<&'static str> {
        let needs_class = self.node_pools.iter().any(|pool| pool.node_class.kind == "EC2NodeClass");
        let tables = [
            ("NodePools", self.node_pools.listed),
            ("EC2NodeClasses", self.node_classes.listed || !needs_class),
            ("NodeOverlays", self.overlays.listed),
            ("CSINodes", self.volume_slots.listed),
            ("ReplicaSets", self.replica_sets.listed),
            ("StatefulSets", self.stateful_sets.listed),
            ("NodeClaims", self.claims.listed),
            ("Nodes", self.nodes.listed),
            ("Namespaces", self.namespaces.listed),
            ("Pods", self.pods.listed),
            ("DaemonSets", self.daemon_sets.listed),
            ("Deployments", self.karpenters.listed),
            ("PersistentVolumeClaims", self.volume_claims.listed),
            ("PersistentVolumes", self.volumes.listed),
            ("StorageClasses", self.storage_classes.listed),
            ("PodDisruptionBudgets", self.disruption_budgets.listed),
        ];
        tables.into_iter().filter(|(_, listed)| !listed).map(|(kind, _)| kind).collect()
    }

    pub fn daemons(&self) -> impl Iterator<Item = &Workload> {
        self.daemon_sets.iter().map(|daemon_set| &daemon_set.workload)
    }

    pub fn settings(&self) -> ClusterSettings {
        let mut all = ClusterSettings::default();
        self.karpenters.iter().for_each(|karpenter| all.merge(&karpenter.settings));
        self.daemon_sets.iter().for_each(|daemon_set| all.merge(&daemon_set.settings));
        all
    }

    /// The NodeOverlays that Karpenter applies.
    pub fn overlays(&self) -> Vec<NodeOverlay> {
        let applied = !self.settings().ignores_overlays;
        Overlay::in_force(self.overlays.iter().flat_map(|own| own.iter()).filter(|_| applied))
    }

    pub fn node_class(&self, pool: &Pool) -> Option<&Value> {
        let classes = match pool.node_class.kind.as_str() {
            "EC2NodeClass" => &self.node_classes,
            _ if pool.node_class.is_auto_mode() => &self.auto_mode_classes,
            _ => return None,
        };
        classes.get(&pool.node_class.name).map(|class| &**class)
    }

    /// A NodePool with its node class and the cluster's settings, and all that plans cannot model about it.
    pub fn modelled(&self, pool: &Pool) -> (NodePool, Vec<String>) {
        let (mut value, mut unmodelled) =
            match spotwright_manifests::node_pool(&pool.object, self.node_class(pool)) {
                Ok(ConvertedPool { value, unmodelled, .. }) => (value, unmodelled),
                Err(error) => (pool.plan.clone(), vec![error.to_string()]),
            };
        let settings = self.settings();
        settings.apply_to_pool(&mut value);
        let unread = self.overlays.iter().filter_map(|overlay| overlay.as_ref().clone().err());
        unmodelled.extend(unread.filter(|_| !settings.ignores_overlays));
        unmodelled.extend(settings.unmodelled);
        (value, unmodelled)
    }

    /// A NodePool as plans take it.
    pub fn node_pool(&self, name: &str) -> Option<NodePool> {
        Some(self.modelled(self.node_pools.get(name)?).0)
    }

    /// The pod that takes the place of `pod` when it is evicted: one that was shrunk in place comes back at its template's size.
    pub fn successor(&self, pod: &Arc<LivePod>) -> Arc<LivePod> {
        let template = pod.controller.as_ref().and_then(|key| {
            let (namespace, rest) = key.split_once('/')?;
            match rest.split_once('/')? {
                ("ReplicaSet", name) => self.replica_sets.get(&format!("{namespace}/{name}")),
                ("StatefulSet", name) => self.stateful_sets.get(&format!("{namespace}/{name}")),
                _ => None,
            }
        });
        let Some(more) = pod.sizes.regrowth(template.map(|sizes| &**sizes)) else {
            return pod.clone();
        };
        let mut requests = pod.shape.requests.clone();
        requests.grow(&more);
        Arc::new(pod.requesting(requests))
    }

    /// A pod is read as if each of its claims were for block storage. This corrects those whose claims are not.
    pub fn with_attachments_counted(mut self) -> Self {
        let corrected = |(key, pod): (&Arc<str>, &Arc<LivePod>)| {
            let is_unattached = |name: &&String| {
                let claim = self.volume_claims.get(&format!("{}/{name}", pod.shape.namespace));
                claim.and_then(|claim| self.source_of(claim)).is_some_and(|source| !source.attaches)
            };
            let fewer = pod.volumes.iter().filter(is_unattached).count() as u32;
            let counted = pod.shape.requests.volumes.filter(|_| fewer > 0)?;
            let mut requests: Resources = pod.shape.requests.clone();
            requests.volumes = Some(counted.saturating_sub(fewer)).filter(|left| *left > 0);
            Some((key.clone(), Arc::new(pod.requesting(requests))))
        };
        let pods: Vec<_> = self.pods.rows.iter().filter_map(corrected).collect();
        if !pods.is_empty() {
            Arc::make_mut(&mut self.pods.rows).extend(pods);
        }
        self
    }

    /// A claim's volume, or else the class that will make one.
    fn source_of(&self, claim: &VolumeObject) -> Option<&Arc<VolumeObject>> {
        match &claim.volume {
            Some(volume) => self.volumes.get(volume),
            None => self.storage_classes.get(claim.class.as_ref()?),
        }
    }

    /// Where a pod's volumes let it run. `None` if it waits for a volume, which no node would cure.
    pub fn volume_selectors(&self, pod: &LivePod) -> Option<Vec<NodeSelector>> {
        if pod.volumes.is_empty() {
            return Some(Vec::new());
        }
        let (namespace, mut context) = (&pod.shape.namespace, Context::default());
        for name in &pod.volumes {
            let claim = self.volume_claims.get(&format!("{namespace}/{name}"))?;
            let source =
                self.source_of(claim).filter(|s| claim.volume.is_some() || s.waits_for_pod)?;
            context.add(&claim.to_json()).and(context.add(&source.to_json())).ok()?;
        }
        // Volumes go by number, so that the pods of a StatefulSet in one zone come out alike.
        let volumes = pod.volumes.iter().enumerate().map(|(number, claim)| {
            json!({"name": number.to_string(), "persistentVolumeClaim": {"claimName": claim}})
        });
        let holder = json!({
            "metadata": {"name": pod.name, "namespace": namespace},
            "spec": {"containers": [{"name": "main"}], "volumes": volumes.collect::<Vec<_>>()},
        });
        Some(context.pod(&holder).ok()?.value.pod.node_selectors)
    }
}
