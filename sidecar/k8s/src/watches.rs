//! The kinds that the [`Cache`] holds, and what is kept of each object.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use chrono::Utc;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{Event, Namespace, Pod};
use kube::runtime::watcher::Config;
use kube::{Client, ResourceExt};
use spotwright_core::cluster::{Claim, Interruption, LivePod, Table};
use spotwright_core::names;
use tokio::task::JoinSet;

use crate::cache::{Cache, WatchedDeployment, WatchedNamespace, WatchedStatefulSet};
use crate::crds::karpenter::NodeOverlay;
use crate::crds::predictive_scaler::{WatchedScaler, hpa, scale_target};
use crate::error::Error;
use crate::informers::{ErrorSink, Informers, Kind, Reflector, key};
use crate::objects::{
    self, Class, INTERRUPTIONS, KARPENTER, Overlay, PodReader, References, UNFINISHED,
    UnresolvedPool,
};

/// More than one plan makes.
const MOST_DEPARTED: usize = 2048;

impl Informers {
    /// Runs every watch until it is dropped.
    pub async fn run(&self, client: &Client, errors: impl Fn(String) + Send + Sync + 'static) {
        let agents = self.agent_errors.lock().clone();
        let errors = move |error: String| {
            agents.iter().for_each(|tell| tell(error.clone()));
            errors(error);
        };
        let mut watches =
            Watches { informers: self, client, errors: Arc::new(errors), tasks: JoinSet::new() };
        watches.pods();
        watches.interruptions();
        watches.nodes();
        watches.storage();
        watches.workloads();
        watches.autoscalers();
        watches.tasks.join_all().await;
    }
}

struct Watches<'a> {
    informers: &'a Informers,
    client: &'a Client,
    errors: ErrorSink,
    tasks: JoinSet<()>,
}

fn infallible<K, T>(
    read: impl Fn(&K) -> Option<T>,
) -> impl Fn(&K) -> Result<Option<T>, Infallible> {
    move |object| Ok(read(object))
}

impl Watches<'_> {
    /// A pod's namespace selectors are resolved as it is read, so the namespaces come first.
    fn pods(&mut self) {
        let namespace = |own: &Namespace| {
            Some(WatchedNamespace { uid: own.uid(), labels: own.labels().clone() })
        };
        self.keep(|c| &mut c.namespaces, infallible(namespace));

        let (cache, failures) = (self.informers.cache(), self.informers.failures.get().cloned());
        // The selector would hide how each pod ended.
        let selection = if failures.is_some() {
            Config::default()
        } else {
            Config::default().fields(UNFINISHED)
        };
        let (mut reader, mut references, mut known) =
            (PodReader::default(), References::default(), Arc::default());
        let read = move |pod: &Pod| {
            if let Some(failures) = &failures {
                let before = cache.borrow().cluster.pods.get(&key(pod)).cloned();
                if let Some(before) =
                    before.filter(|old| pod.metadata.uid.as_deref() == Some(&old.uid))
                {
                    failures.send_modify(|log| {
                        log.observe(&before, PodReader::status(pod), Utc::now())
                    });
                }
            }
            let namespaces = cache.borrow().namespaces.rows.clone();
            if !Arc::ptr_eq(&namespaces, &known) {
                let labels =
                    namespaces.iter().map(|(name, own)| (name.to_string(), own.labels.clone()));
                references = References::of_namespaces(labels);
                known = namespaces;
            }
            reader.read(pod, &references)
        };
        let mut pods = self.reflector(|c| &mut c.cluster.pods, read).selecting(selection);
        pods.on_change = Box::new(|cache, old, new: Option<&LivePod>| {
            let is_urgent = |pod: &LivePod| match &old {
                _ if pod.unschedulable_since.is_some() => true,
                // A taint waits for its gate to stand, and a gate for its pods to bind.
                None => pod.shape.labels.get(names::GUARD).is_some_and(|kind| kind == "gate"),
                Some(old) => old.node.is_none() && old.admitted_to.is_some(),
            };
            cache.urgent_changes += u64::from(new.is_some_and(is_urgent));
        });
        let (mut cache, client) = (self.informers.cache(), self.client.clone());
        self.tasks.spawn(async move {
            drop(cache.wait_for(|cache| cache.namespaces.listed).await);
            pods.run(client).await;
        });
    }

    fn interruptions(&mut self) {
        let read = infallible::<Event, _>(objects::interruption);
        let mut events = self.reflector(|c| &mut c.cluster.interruptions, read);
        let failures = self.informers.failures.get().cloned();
        events.on_change = Box::new(move |cache, _, new: Option<&Interruption>| {
            if let (Some(failures), Some(new)) = (&failures, new) {
                let pods = cache.cluster.pods.iter();
                failures.send_modify(|log| log.interrupt(&new.object, pods, Utc::now()));
            }
        });
        self.spawn(events.selecting(Config::default().fields(INTERRUPTIONS)));
    }

    fn nodes(&mut self) {
        let claim = |object: &_| objects::claim(object, Utc::now()).map(Some);
        let claims = self.reflector(|c| &mut c.cluster.claims, claim);
        self.spawn(Reflector { on_change: Box::new(claim_changed), ..claims });
        self.keep(|c| &mut c.cluster.nodes, |node| objects::node(node).map(Some));
        self.keep(|c| &mut c.policies, infallible(|policy| Some(objects::policy(policy))));
        let pools = self.reflector(|c| &mut c.node_pools, |pool| objects::pool(pool).map(Some));
        self.spawn(Reflector { on_change: Box::new(pool_changed), ..pools });
        let class = |class: &_| Some(Class::of_ec2(class).unwrap_or_else(Class::unreadable));
        self.keep(|c| &mut c.node_classes, infallible(class));
        let class = |class: &_| Some(Class::of_auto_mode(class).unwrap_or_else(Class::unreadable));
        self.keep(|c| &mut c.auto_mode_classes, infallible(class));
        let overlay = |object: &NodeOverlay| {
            Some(Overlay::of(object).map_err(|e| format!("NodeOverlay {}: {e}", object.name_any())))
        };
        let overlays = self.reflector(|c| &mut c.overlays, infallible(overlay));
        self.spawn(Reflector { needs_crd: false, ..overlays });
    }

    fn storage(&mut self) {
        self.keep(|c| &mut c.cluster.volume_slots, objects::volume_slots);
        let claim = infallible(|claim| Some(objects::volume_claim(claim)));
        self.keep(|c| &mut c.cluster.volume_claims, claim);
        self.keep(|c| &mut c.cluster.volumes, |volume| objects::volume(volume).map(Some));
        let class = infallible(|class| Some(objects::storage_class(class)));
        self.keep(|c| &mut c.cluster.storage_classes, class);
    }

    fn workloads(&mut self) {
        self.keep(|c| &mut c.daemon_sets, |set| objects::daemon_set(set).map(Some));
        self.keep(|c| &mut c.cluster.disruption_budgets, infallible(objects::disruption_budget));
        let replica_set = |set: &ReplicaSet| {
            let Some(spec) = &set.spec else { return Ok(None) };
            objects::template(spec.replicas, spec.template.as_ref())
        };
        self.keep(|c| &mut c.cluster.replica_sets, replica_set);
        let stateful_set = |set: &StatefulSet| -> Result<_, Error> {
            let Some(spec) = &set.spec else { return Ok(None) };
            let ready = set.status.as_ref().and_then(|status| status.ready_replicas);
            let target = scale_target(spec.replicas, ready, &spec.template);
            let template = objects::template(spec.replicas, Some(&spec.template))?.map(Arc::new);
            Ok(Some(WatchedStatefulSet { target, template }))
        };
        self.keep(|c| &mut c.stateful_sets, stateful_set);
        let deployment = |deployment: &Deployment| {
            let spec = deployment.spec.as_ref()?;
            let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas);
            let target = scale_target(spec.replicas, ready, &spec.template);
            Some(WatchedDeployment { target, karpenter: objects::karpenter(deployment) })
        };
        let selection = match self.informers.scaler_errors.get() {
            Some(_) => Config::default(),
            None => Config::default().labels(KARPENTER),
        };
        self.spawn(
            self.reflector(|c| &mut c.deployments, infallible(deployment)).selecting(selection),
        );
    }

    /// Plans read these to tell which pods are elastic. With scaling on, their errors are that agent's.
    fn autoscalers(&mut self) {
        let scaling = self.informers.scaler_errors.get();
        if let Some(errors) = scaling {
            self.errors = errors.clone();
        }
        let scaler = |scaler: &_| WatchedScaler::read(scaler).map(Some);
        let scalers = self.reflector(|c| &mut c.scalers, scaler);
        self.spawn(Reflector { needs_crd: scaling.is_some(), ..scalers });
        self.keep(|c| &mut c.hpas, infallible(hpa));
    }

    /// Keeps what `read` makes of every object of its kind.
    fn keep<K: Kind, T: PartialEq + Send + 'static, E: Display>(
        &mut self,
        table: fn(&mut Cache) -> &mut Table<T>,
        read: impl FnMut(&K) -> Result<Option<T>, E> + Send + 'static,
    ) {
        self.spawn(self.reflector(table, read));
    }

    fn reflector<K, T, E: Display>(
        &self,
        table: fn(&mut Cache) -> &mut Table<T>,
        mut read: impl FnMut(&K) -> Result<Option<T>, E> + Send + 'static,
    ) -> Reflector<K, T> {
        Reflector {
            cache: self.informers.cache.clone(),
            errors: self.errors.clone(),
            selection: Config::default(),
            needs_crd: true,
            table,
            read: Box::new(move |object| read(object).map_err(|error| error.to_string())),
            on_change: Box::new(|_, _, _| {}),
        }
    }

    fn spawn<K: Kind, T: PartialEq + Send + 'static>(&mut self, reflector: Reflector<K, T>) {
        self.tasks.spawn(reflector.run(self.client.clone()));
    }
}

/// A NodePool is not held while it is unusable, so Karpenter's window may already be running when that ends.
fn pool_changed(cache: &mut Cache, old: Option<Arc<UnresolvedPool>>, new: Option<&UnresolvedPool>) {
    let is_usable = |own: &UnresolvedPool| own.pool.unusable.is_none();
    cache.urgent_changes +=
        u64::from(new.is_some_and(is_usable) && !old.as_deref().is_some_and(is_usable));
}

fn claim_changed(cache: &mut Cache, old: Option<Arc<Claim>>, new: Option<&Claim>) {
    cache.urgent_changes += 1;
    if let (Some(old), None) = (old, new) {
        let departed = Arc::make_mut(&mut cache.cluster.departed_claims);
        departed.push_front(old);
        departed.truncate(MOST_DEPARTED);
    }
}
