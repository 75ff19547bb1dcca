//! One watch for each kind, which all controllers of the process share through the [`Cache`].
//!
//! kube's own reflector would store whole objects, at ten times the memory. This one stores only what
//! `read` makes of each.

use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use futures::StreamExt;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use spotwright_control::risk::FailureLog;
use spotwright_core::cluster::Table;
use tokio::sync::watch;

use crate::cache::Cache;

/// A page of whole objects is the most memory that a list takes.
const PAGE_SIZE: u32 = 200;
/// Short, since a watch that lags behind the others delays every plan.
const RETRY: Duration = Duration::from_secs(1);
/// For a kind that the cluster lacks. It is half of [`CATCH_UP`](spotwright_core::cluster::CATCH_UP), so the failure never lapses.
const SLOW_RETRY: Duration = Duration::from_secs(5);
/// Kinds that must be current before a claim is deleted.
const GUARD_DELETIONS: [&str; 4] = ["nodes", "nodeclaims", "pods", "poddisruptionbudgets"];
/// Kinds that only a cluster on AWS has.
const NODE_CLASSES: [&str; 2] = ["ec2nodeclasses", "nodeclasses"];
const PANIC: &str = "internal error, please report it with the panic message above";

pub(crate) type ErrorSink = Arc<dyn Fn(String) + Send + Sync>;

/// Clones refer to the same state. Agents say what more they need before [`Self::run`] is called.
#[derive(Clone, Default)]
pub struct Informers {
    pub(crate) cache: watch::Sender<Cache>,
    pub(crate) scaler_errors: Arc<OnceLock<ErrorSink>>,
    pub(crate) agent_errors: Arc<Mutex<Vec<ErrorSink>>>,
    pub(crate) failures: Arc<OnceLock<watch::Sender<FailureLog>>>,
}

impl Informers {
    pub fn cache(&self) -> watch::Receiver<Cache> {
        self.cache.subscribe()
    }

    /// Has an agent told too of the errors of the watches that it shares with the node controller.
    pub fn share_errors(&self, errors: impl Fn(String) + Send + Sync + 'static) {
        self.agent_errors.lock().push(Arc::new(errors));
    }

    /// Adds every Deployment to the cache, and takes over the errors of the watches of autoscalers.
    pub fn watch_scalers(&self, errors: impl Fn(String) + Send + Sync + 'static) {
        self.scaler_errors.get_or_init(|| Arc::new(errors));
    }

    /// Has the failures of pods logged.
    pub fn watch_failures(&self) -> watch::Receiver<FailureLog> {
        self.failures.get_or_init(Default::default).subscribe()
    }
}

/// A kind that can be watched.
pub trait Kind:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static> Kind for K {}

/// `None` for an object that is of no interest.
type Read<K, T> = Box<dyn FnMut(&K) -> Result<Option<T>, String> + Send>;
/// Gets an object's old and new form, when they differ. A list does not call it.
pub(crate) type OnChange<T> = Box<dyn Fn(&mut Cache, Option<Arc<T>>, Option<&T>) + Send>;

/// Keeps one table of the cache in step with the objects of the kind `K`.
pub(crate) struct Reflector<K, T> {
    pub cache: watch::Sender<Cache>,
    pub errors: ErrorSink,
    pub selection: Config,
    /// If false, a cluster that lacks the kind counts as one with no such objects.
    pub needs_crd: bool,
    pub table: fn(&mut Cache) -> &mut Table<T>,
    pub read: Read<K, T>,
    pub on_change: OnChange<T>,
}

impl<K: Kind, T: PartialEq> Reflector<K, T> {
    #[must_use]
    pub fn selecting(self, selection: Config) -> Self {
        Self { selection, ..self }
    }

    pub async fn run(mut self, client: Client) {
        let config = self.selection.clone().page_size(PAGE_SIZE);
        let mut events = pin!(watcher::watcher(Api::<K>::all(client), config));
        let mut listing = Vec::new();
        while let Some(event) = events.next().await {
            match event.map(|event| event.modify(|object| object.meta_mut().managed_fields = None))
            {
                Ok(Event::Init) => listing.clear(),
                Ok(Event::InitApply(object)) => {
                    listing.extend(self.row(&object).map(|row| (key(&object), row)))
                }
                Ok(Event::InitDone) => self.cache.send_modify(|cache| {
                    *(self.table)(cache) = std::mem::take(&mut listing).into_iter().collect();
                    cache.urgent_changes += 1;
                }),
                Ok(Event::Apply(object)) => {
                    let row = self.row(&object);
                    self.put(key(&object), row);
                }
                Ok(Event::Delete(object)) => {
                    // A pod's last form may be the first to show that it failed.
                    self.row(&object);
                    self.put(key(&object), None);
                }
                Err(error) => {
                    let pause = self.fail(&error);
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }

    /// An object that cannot be read is reported, and counts as absent.
    fn row(&mut self, object: &K) -> Option<T> {
        let row = catch_unwind(AssertUnwindSafe(|| (self.read)(object)));
        row.unwrap_or_else(|_| Err(PANIC.into())).unwrap_or_else(|error| {
            (self.errors)(format!("cannot read {} {}: {error}", K::kind(&()), key(object)));
            None
        })
    }

    fn put(&self, key: String, row: Option<T>) {
        self.cache.send_if_modified(|cache| {
            let table = (self.table)(cache);
            if table.get(&key).map(|old| &**old) == row.as_ref() {
                return false;
            }
            let (rows, row) = (Arc::make_mut(&mut table.rows), row.map(Arc::new));
            let old = match &row {
                Some(row) => rows.insert(key.into(), row.clone()),
                None => rows.remove(&*key),
            };
            (self.on_change)(cache, old, row.as_deref());
            true
        });
    }

    /// Returns how long to wait before the next try.
    fn fail(&self, error: &watcher::Error) -> Duration {
        let code = match error {
            watcher::Error::InitialListFailed(kube::Error::Api(status))
            | watcher::Error::WatchStartFailed(kube::Error::Api(status))
            | watcher::Error::WatchError(status) => Some(status.code),
            _ => None,
        };
        let (plural, now) = (&*K::plural(&()), Utc::now());
        if GUARD_DELETIONS.contains(&plural) {
            self.cache.send_modify(|cache| cache.watch_failed = Some(now));
        }
        let cause: &dyn Display = match code {
            // An expired watch is routine, and the objects are listed again.
            Some(410) => return Duration::ZERO,
            // The table stays unlisted, since a NodePool that needs a missing node class must not be planned for.
            Some(404) if NODE_CLASSES.contains(&plural) => return SLOW_RETRY,
            Some(404) if !self.needs_crd => {
                let none = Table { listed: true, ..Table::default() };
                self.cache.send_modify(|cache| *(self.table)(cache) = none);
                return SLOW_RETRY;
            }
            Some(404) if plural == "predictivescalers" => {
                &"there is no such kind; apply the chart's crds folder"
            }
            _ => error,
        };
        let why = format!("cannot watch {plural}: {cause}");
        self.cache
            .send_modify(|cache| (self.table)(cache).failure = Some((now, why.as_str().into())));
        (self.errors)(why);
        // A starting API server refuses everyone until it has read its RBAC rules, so 403 is retried soon too.
        if code == Some(404) { SLOW_RETRY } else { RETRY }
    }
}

/// `name` or `namespace/name`.
pub(crate) fn key(object: &impl Resource) -> String {
    match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    }
}
