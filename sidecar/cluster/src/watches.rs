//! Keeps the [`Cache`] current: one watch per kind, each object slimmed as it arrives.

use std::convert::Infallible;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, TypeMeta};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use spotwright_board::Errors;
use spotwright_manifests::{ContainerSizes, Context, Error, Overlay, volume_slots};
use tokio::sync::watch;

use crate::cache::{Cache, Rows, Table};
use crate::objects::{
    Claim, DaemonSet, DisruptionBudget, Interruption, Karpenter, LivePolicy, Node, PodReader, Pool,
    VolumeObject,
};

/// A page of whole pods is the most memory that a list takes.
const PAGE_SIZE: u32 = 200;
/// Short, since a watch that lags behind the others delays every plan.
const RETRY: Duration = Duration::from_secs(1);
/// For a kind that the cluster lacks.
const SLOW_RETRY: Duration = Duration::from_secs(10);
/// Kinds that must be current before a claim is deleted.
const GUARD_DELETIONS: [&str; 4] = ["Node", "NodeClaim", "Pod", "PodDisruptionBudget"];
/// Kinds whose CRDs a cluster may lack: those of AWS, and an alpha one.
const OPTIONAL: [&str; 3] = ["EC2NodeClass", "NodeClass", "NodeOverlay"];
/// More than one plan makes.
const MOST_DEPARTED: usize = 2048;

/// `api_version` is `group/version`, or a bare version for the core group.
pub(crate) fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

#[derive(Clone)]
pub(crate) struct Watches {
    pub client: Client,
    pub cache: watch::Sender<Cache>,
    pub errors: Errors,
}

/// How to keep one kind.
struct Kind<T> {
    resource: ApiResource,
    config: Config,
    table: fn(&mut Cache) -> &mut Table<T>,
    /// Called with an object's old and new form, when they differ.
    changed: fn(&mut Cache, Option<Arc<T>>, Option<&T>),
}

impl<T> Kind<T> {
    fn new(api_version: &str, kind: &str, table: fn(&mut Cache) -> &mut Table<T>) -> Self {
        let config = Config::default().page_size(PAGE_SIZE);
        Self { resource: resource(api_version, kind), config, table, changed: |_, _, _| {} }
    }

    fn select(self, select: impl FnOnce(Config) -> Config) -> Self {
        Self { config: select(self.config), ..self }
    }
}

fn always<T>(read: fn(&Value) -> T) -> impl FnMut(&Value) -> Result<Option<T>, Infallible> {
    move |object| Ok(Some(read(object)))
}

/// A Deployment keeps up to ten ReplicaSets with no pods, whose templates are of no use.
fn template(controller: &Value) -> Result<Option<ContainerSizes>, Error> {
    (controller["spec"]["replicas"] != 0).then(|| ContainerSizes::of(controller)).transpose()
}

impl Watches {
    /// One endless future per kind.
    pub fn all(&self) -> Vec<BoxFuture<'static, ()>> {
        let mut claims = Kind::new("karpenter.sh/v1", "NodeClaim", |c| &mut c.claims);
        claims.changed = |cache, old, new| {
            cache.alarms += 1;
            if let (Some(old), None) = (old, new) {
                let departed = Arc::make_mut(&mut cache.departed_claims);
                departed.push_front(old);
                departed.truncate(MOST_DEPARTED);
            }
        };
        let volume = || always(VolumeObject::read);
        vec![
            self.pods(),
            self.keep(claims, |claim| Claim::read(claim, Utc::now()).map(Some)),
            self.keep(Kind::new("v1", "Node", |c| &mut c.nodes), |node| Node::read(node).map(Some)),
            self.keep(
                Kind::new("spotwright.io/v1alpha1", "SpotPolicy", |c| &mut c.policies),
                always(LivePolicy::read),
            ),
            self.keep(Kind::new("karpenter.sh/v1", "NodePool", |c| &mut c.node_pools), |pool| {
                Pool::read(pool).map(Some)
            }),
            self.keep(
                Kind::new("karpenter.k8s.aws/v1", "EC2NodeClass", |c| &mut c.node_classes),
                always(Value::clone),
            ),
            self.keep(
                Kind::new("eks.amazonaws.com/v1", "NodeClass", |c| &mut c.auto_mode_classes),
                always(Value::clone),
            ),
            self.keep(
                Kind::new("karpenter.sh/v1alpha1", "NodeOverlay", |c| &mut c.overlays),
                always(|overlay| Overlay::of(overlay).map_err(|error| error.to_string())),
            ),
            self.keep(Kind::new("apps/v1", "DaemonSet", |c| &mut c.daemon_sets), |daemon_set| {
                DaemonSet::read(daemon_set).map(Some)
            }),
            self.keep(Kind::new("apps/v1", "ReplicaSet", |c| &mut c.replica_sets), template),
            self.keep(Kind::new("apps/v1", "StatefulSet", |c| &mut c.stateful_sets), template),
            self.keep(
                Kind::new("storage.k8s.io/v1", "CSINode", |c| &mut c.volume_slots),
                volume_slots,
            ),
            self.keep(
                Kind::new("v1", "Namespace", |c| &mut c.namespaces),
                always(|namespace| {
                    let meta = &namespace["metadata"];
                    let meta = json!({"name": meta["name"], "labels": meta["labels"]});
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": meta})
                }),
            ),
            self.keep(Kind::new("v1", "PersistentVolumeClaim", |c| &mut c.volume_claims), volume()),
            self.keep(Kind::new("v1", "PersistentVolume", |c| &mut c.volumes), volume()),
            self.keep(
                Kind::new("storage.k8s.io/v1", "StorageClass", |c| &mut c.storage_classes),
                volume(),
            ),
            self.keep(
                Kind::new("policy/v1", "PodDisruptionBudget", |c| &mut c.disruption_budgets),
                |budget| Ok::<_, Infallible>(DisruptionBudget::read(budget)),
            ),
            self.keep(
                Kind::new("v1", "Event", |c| &mut c.interruptions)
                    .select(|config| config.fields(Interruption::SELECTOR)),
                |event| Ok::<_, Infallible>(Interruption::read(event)),
            ),
            self.keep(
                Kind::new("apps/v1", "Deployment", |c| &mut c.karpenters)
                    .select(|config| config.labels(Karpenter::SELECTOR)),
                always(Karpenter::read),
            ),
        ]
    }

    fn pods(&self) -> BoxFuture<'static, ()> {
        let mut pods = Kind::new("v1", "Pod", |c| &mut c.pods)
            .select(|config| config.fields("status.phase!=Succeeded,status.phase!=Failed"));
        pods.changed =
            |cache, _, new| cache.alarms += u64::from(new.is_some_and(|p| p.refused.is_some()));
        let (cache, mut first) = (self.cache.subscribe(), self.cache.subscribe());
        let (mut reader, mut context, mut known) =
            (PodReader::default(), Context::default(), Arc::default());
        let watch = self.keep(pods, move |pod| {
            let namespaces = cache.borrow().namespaces.rows.clone();
            if !Arc::ptr_eq(&namespaces, &known) {
                context = Context::default();
                namespaces.values().try_for_each(|namespace| context.add(namespace))?;
                known = namespaces;
            }
            reader.read(pod, &context)
        });
        Box::pin(async move {
            if first.wait_for(|cache| cache.namespaces.listed).await.is_ok() {
                watch.await;
            }
        })
    }

    fn keep<T: PartialEq + Send + Sync + 'static, E: Display>(
        &self,
        kind: Kind<T>,
        mut read: impl FnMut(&Value) -> Result<Option<T>, E> + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let Self { client, cache, errors } = self.clone();
        let (resource, unreadable) = (kind.resource.clone(), errors.clone());
        let mut slim = move |mut object: DynamicObject| {
            let key = key(&object);
            object.metadata.managed_fields = None;
            object.types = Some(TypeMeta {
                api_version: resource.api_version.clone(),
                kind: resource.kind.clone(),
            });
            let object = serde_json::to_value(object).unwrap_or_default();
            let row = catch_unwind(AssertUnwindSafe(|| read(&object).map_err(|e| e.to_string())));
            let row =
                row.unwrap_or_else(|_| Err("internal error".into())).unwrap_or_else(|error| {
                    unreadable
                        .add("watch", format!("cannot read {} {key}: {error}", resource.kind));
                    None
                });
            (key, row)
        };
        async move {
            let api = Api::<DynamicObject>::all_with(client, &kind.resource);
            let mut events = pin!(watcher::watcher(api, kind.config.clone()));
            let mut listing = Rows::new();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => listing.clear(),
                    Ok(Event::InitApply(object)) => {
                        let (key, row) = slim(object);
                        listing.extend(row.map(|row| (key, Arc::new(row))));
                    }
                    Ok(Event::InitDone) => cache.send_modify(|cache| {
                        let rows = Arc::new(std::mem::take(&mut listing));
                        *(kind.table)(cache) = Table { rows, listed: true };
                        cache.alarms += 1;
                    }),
                    Ok(Event::Apply(object)) => kind.put(&cache, slim(object)),
                    Ok(Event::Delete(object)) => kind.put(&cache, (key(&object), None)),
                    Err(error) => {
                        if GUARD_DELETIONS.contains(&kind.resource.kind.as_str()) {
                            cache.send_modify(|cache| cache.watch_failed = Some(Utc::now()));
                        }
                        if kind.is_absent(&error) && kind.resource.kind == "NodeOverlay" {
                            let none = Table { listed: true, ..Table::default() };
                            cache.send_modify(|cache| *(kind.table)(cache) = none);
                        }
                        tokio::time::sleep(kind.complain(&error, &errors)).await;
                    }
                }
            }
        }
        .boxed()
    }
}

impl<T: PartialEq> Kind<T> {
    fn put(&self, cache: &watch::Sender<Cache>, (key, row): (Arc<str>, Option<T>)) {
        cache.send_if_modified(|cache| {
            let table = (self.table)(cache);
            if table.get(&key).map(|old| &**old) == row.as_ref() {
                return false;
            }
            let (rows, row) = (Arc::make_mut(&mut table.rows), row.map(Arc::new));
            let old = match &row {
                Some(row) => rows.insert(key, row.clone()),
                None => rows.remove(&key),
            };
            (self.changed)(cache, old, row.as_deref());
            true
        });
    }

    fn is_absent(&self, error: &watcher::Error) -> bool {
        status_code(error) == Some(404) && OPTIONAL.contains(&self.resource.kind.as_str())
    }

    /// Reports an error, and returns how long to wait.
    fn complain(&self, error: &watcher::Error, errors: &Errors) -> Duration {
        let code = status_code(error);
        // An expired watch is routine.
        if code == Some(410) {
            return Duration::ZERO;
        }
        if !self.is_absent(error) {
            errors.add("watch", format!("cannot watch {}: {error}", self.resource.plural));
        }
        // A starting API server refuses everyone until it has read its RBAC rules, so 403 is retried soon.
        if code == Some(404) { SLOW_RETRY } else { RETRY }
    }
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
        | watcher::Error::WatchError(status) => Some(status.code),
        _ => None,
    }
}

fn key(object: &DynamicObject) -> Arc<str> {
    match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()).into(),
        None => object.name_any().into(),
    }
}
