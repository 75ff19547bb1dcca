//! Keeps the [`Cache`] current, each object cut down as it arrives.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use chrono::Utc;
use k8s_openapi::api::apps::v1::{ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::ResourceExt;
use kube::runtime::watcher::Config;
use spotwright_core::Labels;
use spotwright_core::cluster::{Claim, LivePod, Table};
use tokio::sync::watch;

use crate::cache::Cache;
use crate::crds::karpenter::NodeOverlay;
use crate::informers::{Change, Informers, Kind};
use crate::objects::{
    self, Class, INTERRUPTIONS, KARPENTER, Overlay, PodReader, References, UNFINISHED,
};

/// Kinds that must be current before a claim is deleted.
const GUARD_DELETIONS: [&str; 4] = ["nodes", "nodeclaims", "pods", "poddisruptionbudgets"];
/// Kinds whose CRDs a cluster may lack: those of AWS, and an alpha one.
const OPTIONAL: [&str; 3] = ["ec2nodeclasses", "nodeclasses", "nodeoverlays"];
/// More than one plan makes.
const MOST_DEPARTED: usize = 2048;

pub struct Watches<'a> {
    pub informers: &'a Informers,
    pub cache: watch::Sender<Cache>,
    pub failed: Arc<dyn Fn(String) + Send + Sync>,
}

/// Where the objects of one kind are kept.
type Place<T> = fn(&mut Cache) -> &mut Table<T>;
/// Called with an object's old and new form, when they differ.
type Hook<T> = fn(&mut Cache, Option<Arc<T>>, Option<&T>);

fn sure<K, T>(read: impl Fn(&K) -> Option<T>) -> impl Fn(&K) -> Result<Option<T>, Infallible> {
    move |object| Ok(read(object))
}

impl Watches<'_> {
    /// Subscribes to every kind that the cache holds.
    pub fn subscribe(&self) {
        self.pods();
        let claim = |object: &_| objects::claim(object, Utc::now()).map(Some);
        self.keep_some(Config::default(), |c| &mut c.cluster.claims, claim, claim_changed);
        self.keep(|c| &mut c.cluster.nodes, |node| objects::node(node).map(Some));
        self.keep(|c| &mut c.policies, sure(|policy| Some(objects::policy(policy))));
        self.keep(|c| &mut c.node_pools, |pool| objects::pool(pool).map(Some));
        self.keep(
            |c| &mut c.node_classes,
            sure(|class| Some(Class::of_ec2(class).unwrap_or_else(Class::unreadable))),
        );
        self.keep(
            |c| &mut c.auto_mode_classes,
            sure(|class| Some(Class::of_auto_mode(class).unwrap_or_else(Class::unreadable))),
        );
        let overlay = |object: &NodeOverlay| {
            Some(Overlay::of(object).map_err(|e| format!("NodeOverlay {}: {e}", object.name_any())))
        };
        self.keep(|c| &mut c.overlays, sure(overlay));
        self.keep(|c| &mut c.daemon_sets, |set| objects::daemon_set(set).map(Some));
        self.keep(
            |c| &mut c.cluster.replica_sets,
            |set: &ReplicaSet| {
                set.spec.as_ref().map_or(Ok(None), |spec| {
                    objects::template(spec.replicas, spec.template.as_ref())
                })
            },
        );
        self.keep(
            |c| &mut c.cluster.stateful_sets,
            |set: &StatefulSet| {
                set.spec
                    .as_ref()
                    .map_or(Ok(None), |spec| objects::template(spec.replicas, Some(&spec.template)))
            },
        );
        self.keep(|c| &mut c.cluster.volume_slots, objects::volume_slots);
        self.keep(
            |c| &mut c.namespaces,
            sure(|namespace: &Namespace| Some(namespace.labels().clone())),
        );
        self.keep(
            |c| &mut c.cluster.volume_claims,
            sure(|claim| Some(objects::volume_claim(claim))),
        );
        self.keep(|c| &mut c.cluster.volumes, |volume| objects::volume(volume).map(Some));
        self.keep(
            |c| &mut c.cluster.storage_classes,
            sure(|class| Some(objects::storage_class(class))),
        );
        self.keep(|c| &mut c.cluster.disruption_budgets, sure(objects::disruption_budget));
        let (events, karpenters) =
            (Config::default().fields(INTERRUPTIONS), Config::default().labels(KARPENTER));
        self.keep_some(
            events,
            |c| &mut c.cluster.interruptions,
            sure(objects::interruption),
            |_, _, _| {},
        );
        self.keep_some(karpenters, |c| &mut c.karpenters, sure(objects::karpenter), |_, _, _| {});
    }

    /// A pod's namespace selectors are resolved as it is read, so the namespaces come first.
    fn pods(&self) {
        let (cache, mut first) = (self.cache.subscribe(), self.cache.subscribe());
        self.informers.delay::<Pod>(async move {
            drop(first.wait_for(|cache| cache.namespaces.listed).await)
        });
        let (mut reader, mut references, mut known) =
            (PodReader::default(), References::default(), Arc::default());
        let read = move |pod: &Pod| {
            let namespaces = cache.borrow().namespaces.rows.clone();
            if !Arc::ptr_eq(&namespaces, &known) {
                references = References::of_namespaces(
                    namespaces
                        .iter()
                        .map(|(name, labels)| (name.to_string(), Labels::clone(labels))),
                );
                known = namespaces;
            }
            reader.read(pod, &references)
        };
        let changed: Hook<LivePod> = |cache, _, new| {
            cache.alarms += u64::from(new.is_some_and(|p| p.unschedulable_since.is_some()))
        };
        self.keep_some(
            Config::default().fields(UNFINISHED),
            |c| &mut c.cluster.pods,
            read,
            changed,
        );
    }

    fn keep<K: Kind, T: PartialEq + Send + Sync + 'static, E: Display>(
        &self,
        place: Place<T>,
        read: impl FnMut(&K) -> Result<Option<T>, E> + Send + 'static,
    ) {
        self.keep_some(Config::default(), place, read, |_, _, _| {});
    }

    fn keep_some<K: Kind, T: PartialEq + Send + Sync + 'static, E: Display>(
        &self,
        selection: Config,
        place: Place<T>,
        read: impl FnMut(&K) -> Result<Option<T>, E> + Send + 'static,
        changed: Hook<T>,
    ) {
        let (cache, failed) = (self.cache.clone(), self.failed.clone());
        self.informers.subscribe(selection, read, move |change| match change {
            Change::List(rows) => cache.send_modify(|cache| {
                let rows = rows.into_iter().map(|(key, row)| (key, Arc::new(row))).collect();
                *place(cache) = Table { rows: Arc::new(rows), listed: true };
                cache.alarms += 1;
            }),
            Change::Put(key, row) => {
                _ = cache.send_if_modified(|c| put(c, place, changed, key, Some(row)))
            }
            Change::Delete(key, _) => {
                _ = cache.send_if_modified(|c| put(c, place, changed, key, None))
            }
            Change::Unreadable(problem) => failed(problem),
            Change::Failed(failure) => {
                if GUARD_DELETIONS.contains(&failure.plural.as_str()) {
                    cache.send_modify(|cache| cache.watch_failed = Some(Utc::now()));
                }
                let is_absent =
                    failure.code == Some(404) && OPTIONAL.contains(&failure.plural.as_str());
                // A NodePool that needs a missing node class must not be planned for, but overlays are never needed.
                if is_absent && failure.plural == "nodeoverlays" {
                    cache.send_modify(|cache| {
                        *place(cache) = Table { listed: true, ..Table::default() }
                    });
                }
                if !is_absent && !failure.is_routine() {
                    failed(failure.to_string());
                }
            }
        });
    }
}

fn claim_changed(cache: &mut Cache, old: Option<Arc<Claim>>, new: Option<&Claim>) {
    cache.alarms += 1;
    if let (Some(old), None) = (old, new) {
        let departed = Arc::make_mut(&mut cache.cluster.departed_claims);
        departed.push_front(old);
        departed.truncate(MOST_DEPARTED);
    }
}

/// Returns whether anything has changed.
fn put<T: PartialEq>(
    cache: &mut Cache,
    place: Place<T>,
    changed: Hook<T>,
    key: Arc<str>,
    row: Option<T>,
) -> bool {
    let table = place(cache);
    if table.get(&key).map(|old| &**old) == row.as_ref() {
        return false;
    }
    let (rows, row) = (Arc::make_mut(&mut table.rows), row.map(Arc::new));
    let old = match &row {
        Some(row) => rows.insert(key, row.clone()),
        None => rows.remove(&key),
    };
    changed(cache, old, row.as_deref());
    true
}
