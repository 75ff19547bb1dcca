//! The cluster as the watches last showed it. A clone is cheap.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::scaling::{LiveHpa, Target};
use spotwright_core::cluster::{ClusterSnapshot, ContainerSizes, Karpenter, Pool, Table};
use spotwright_core::time::Time;
use spotwright_core::{Elasticity, Labels, Workload};

use crate::crds::predictive_scaler::WatchedScaler;
use crate::objects::{Class, ClusterSettings, Overlay, UnresolvedPool, WatchedPolicy};

#[derive(Debug, Clone, Default)]
pub struct Cache {
    /// The kinds that each stand alone. [`Self::snapshot`] adds those below, which depend on each other.
    pub cluster: ClusterSnapshot,
    pub policies: Table<WatchedPolicy>,
    pub node_pools: Table<UnresolvedPool>,
    pub node_classes: Table<Class>,
    pub auto_mode_classes: Table<Class>,
    /// `Err` for one that cannot be read.
    pub overlays: Table<Result<Overlay, String>>,
    pub daemon_sets: Table<(Workload, ClusterSettings)>,
    /// Only Karpenter's, unless scaling is on.
    pub deployments: Table<WatchedDeployment>,
    pub stateful_sets: Table<WatchedStatefulSet>,
    pub scalers: Table<WatchedScaler>,
    pub hpas: Table<LiveHpa>,
    pub namespaces: Table<WatchedNamespace>,
    /// When the watch of a kind that deletions depend on last failed.
    pub watch_failed: Option<Time>,
    /// Goes up whenever a pod is unschedulable, steering can take its next step, a claim changes or a NodePool
    /// becomes usable, which calls for a round at once.
    pub urgent_changes: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct WatchedDeployment {
    pub target: Target,
    /// If it is Karpenter's own.
    pub karpenter: Option<(Karpenter, ClusterSettings)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WatchedStatefulSet {
    pub target: Target,
    pub template: Option<Arc<ContainerSizes>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WatchedNamespace {
    pub uid: Option<String>,
    pub labels: Labels,
}

impl Cache {
    pub fn policies(&self) -> Vec<Arc<LivePolicy>> {
        self.policies.iter().map(|watched| watched.policy.clone()).collect()
    }

    pub fn snapshot(&self) -> ClusterSnapshot {
        let mut settings = ClusterSettings::default();
        let karpenters = || self.deployments.iter().flat_map(|deployment| &deployment.karpenter);
        karpenters().for_each(|karpenter| settings.merge(&karpenter.1));
        self.daemon_sets.iter().for_each(|daemon_set| settings.merge(&daemon_set.1));
        let overlays = self.overlays.iter().filter(|_| !settings.ignores_overlays);
        let (readable, unreadable): (Vec<_>, Vec<_>) =
            overlays.partition(|overlay| overlay.is_ok());
        settings
            .unmodelled
            .extend(unreadable.into_iter().filter_map(|overlay| overlay.as_ref().clone().err()));

        let pools = self.node_pools.rows.iter();
        let pools = pools.map(|(name, pool)| (name.clone(), self.resolve(pool, &settings)));
        let classes = self.node_classes.iter().chain(self.auto_mode_classes.iter());
        let zones = classes.flat_map(|class| class.zones.clone());
        let sets = self.stateful_sets.rows.iter();
        let templates = sets.filter_map(|(key, set)| Some((key.clone(), set.template.clone()?)));
        let snapshot = ClusterSnapshot {
            node_pools: pools.collect(),
            daemon_sets: self.daemon_sets.iter().map(|daemon_set| daemon_set.0.clone()).collect(),
            autoscaled: Arc::new(self.autoscaled()),
            stateful_sets: Table { rows: Arc::new(templates.collect()), ..Table::default() },
            karpenters: karpenters().map(|karpenter| karpenter.0.clone()).collect(),
            overlays: Overlay::in_force(readable.into_iter().flat_map(|overlay| overlay.iter())),
            ignores_preferences: settings.ignores_preferences,
            zone_names: zones.collect(),
            unread: self.unread(),
            ..self.cluster.clone()
        };
        snapshot.with_attachments_counted()
    }

    /// A PredictiveScaler counts in either mode, since KEDA can act on one that only observes.
    fn autoscaled(&self) -> BTreeMap<String, Elasticity> {
        let on_cpu = self.hpas.iter().filter(|hpa| hpa.scales_on_cpu);
        let on_cpu = on_cpu.map(|hpa| (hpa.workload.clone(), Elasticity::CpuAutoscaler));
        let predicted = self.scalers.iter().map(|scaler| scaler.workload.to_string());
        predicted.map(|id| (id, Elasticity::PredictiveScaler)).chain(on_cpu).collect()
    }

    /// A NodePool with its node class and the cluster's settings.
    fn resolve(&self, unresolved: &UnresolvedPool, settings: &ClusterSettings) -> Pool {
        let reference = &unresolved.pool.node_class;
        let class = match reference.kind.as_str() {
            "EC2NodeClass" => self.node_classes.get(&reference.name),
            _ => self.auto_mode_classes.get(&reference.name).filter(|_| reference.is_auto_mode()),
        };
        let (mut pool, _) = unresolved.resolve(class.map(|class| &**class), settings);
        pool.unmodelled.extend(settings.unmodelled.iter().cloned());
        pool
    }

    /// The kinds that a plan depends on and that have never been listed.
    fn unread(&self) -> Vec<&'static str> {
        let needs_class =
            self.node_pools.iter().any(|own| own.pool.node_class.kind == "EC2NodeClass");
        let cluster = &self.cluster;
        let tables = [
            ("NodePools", self.node_pools.listed),
            ("EC2NodeClasses", self.node_classes.listed || !needs_class),
            ("NodeOverlays", self.overlays.listed),
            ("CSINodes", cluster.volume_slots.listed),
            ("ReplicaSets", cluster.replica_sets.listed),
            ("StatefulSets", self.stateful_sets.listed),
            ("NodeClaims", cluster.claims.listed),
            ("Nodes", cluster.nodes.listed),
            ("Namespaces", self.namespaces.listed),
            ("Pods", cluster.pods.listed),
            ("DaemonSets", self.daemon_sets.listed),
            ("Deployments", self.deployments.listed),
            ("PersistentVolumeClaims", cluster.volume_claims.listed),
            ("PersistentVolumes", cluster.volumes.listed),
            ("StorageClasses", cluster.storage_classes.listed),
            ("PodDisruptionBudgets", cluster.disruption_budgets.listed),
            // Without these a plan is still sound, so a refusal will do.
            ("HorizontalPodAutoscalers", self.hpas.has_answered()),
            ("PredictiveScalers", self.scalers.has_answered()),
        ];
        tables.into_iter().filter(|(_, listed)| !listed).map(|(kind, _)| kind).collect()
    }
}
