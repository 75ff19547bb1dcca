//! The cluster as the watches last showed it. A clone is cheap.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::scaling::Target;
use spotwright_core::cluster::{ClusterSnapshot, ContainerSizes, Karpenter, Pool, Table};
use spotwright_core::time::Time;
use spotwright_core::{Workload, ZoneId};

use crate::crds::karpenter::{AutoModeClass, Ec2NodeClass};
use crate::crds::manifest;
use crate::crds::predictive_scaler::WatchedScaler;
use crate::manifests::{self, ClusterSettings, ConvertedPool, Overlay};
use crate::objects::{WatchedPolicy, WatchedPool};

#[derive(Debug, Clone, Default)]
pub struct Cache {
    /// The kinds that each stand alone. [`Self::snapshot`] adds those below, which depend on each other.
    pub cluster: ClusterSnapshot,
    pub policies: Table<WatchedPolicy>,
    pub node_pools: Table<WatchedPool>,
    pub node_classes: Table<Ec2NodeClass>,
    pub auto_mode_classes: Table<AutoModeClass>,
    /// `Err` for one that cannot be read.
    pub overlays: Table<Result<Overlay, String>>,
    pub daemon_sets: Table<(Workload, ClusterSettings)>,
    /// Only Karpenter's, unless scalers are watched.
    pub deployments: Table<WatchedDeployment>,
    pub stateful_sets: Table<WatchedStatefulSet>,
    pub scalers: Table<WatchedScaler>,
    /// The workload of each HorizontalPodAutoscaler, if scalers are watched.
    pub hpas: Table<String>,
    pub namespaces: Table<Namespace>,
    /// When the watch of a kind that deletions depend on last failed.
    pub watch_failed: Option<Time>,
    /// Goes up whenever a pod is unschedulable or a claim changes, which calls for a round at once.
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
        let of_ec2 = self.node_classes.iter().map(|class| &class.status);
        let statuses = of_ec2.chain(self.auto_mode_classes.iter().map(|class| &class.status));
        let zones = statuses.flat_map(|status| &status.subnets).filter_map(|subnet| {
            Some((ZoneId(subnet.get("zoneID")?.clone()), subnet.get("zone")?.clone()))
        });
        let sets = self.stateful_sets.rows.iter();
        let templates = sets.filter_map(|(key, set)| Some((key.clone(), set.template.clone()?)));
        let snapshot = ClusterSnapshot {
            node_pools: pools.collect(),
            daemon_sets: self.daemon_sets.iter().map(|daemon_set| daemon_set.0.clone()).collect(),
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

    /// A NodePool with its node class and the cluster's settings.
    fn resolve(
        &self,
        WatchedPool { pool, object }: &WatchedPool,
        settings: &ClusterSettings,
    ) -> Pool {
        let (mut pool, name) = (pool.clone(), &pool.node_class.name);
        let class = match pool.node_class.kind.as_str() {
            "EC2NodeClass" => self.node_classes.get(name).map(|class| manifest(&**class)),
            _ if pool.node_class.is_auto_mode() => {
                self.auto_mode_classes.get(name).map(|class| manifest(&**class))
            }
            _ => None,
        };
        match manifests::node_pool(&manifest(object), class.as_ref()) {
            Ok(ConvertedPool { value, unmodelled, .. }) => {
                (pool.plan, pool.unmodelled) = (value, unmodelled)
            }
            Err(error) => pool.unmodelled.push(error.to_string()),
        }
        settings.apply_to_pool(&mut pool.plan);
        pool.unmodelled.extend(settings.unmodelled.iter().cloned());
        pool.has_reservations = self
            .node_classes
            .get(name)
            .is_some_and(|class| !class.status.capacity_reservations.is_empty());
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
        ];
        tables.into_iter().filter(|(_, listed)| !listed).map(|(kind, _)| kind).collect()
    }
}
