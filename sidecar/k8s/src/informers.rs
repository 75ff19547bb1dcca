//! One watch for each kind, however many controllers follow it.
//!
//! A reflector's store would keep whole objects, at ten times the memory. Here each subscriber
//! keeps only what its `read` makes of an object.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

/// A page of whole objects is the most memory that a list takes.
const PAGE_SIZE: u32 = 200;
/// Short, since a watch that lags behind the others delays every plan.
const RETRY: Duration = Duration::from_secs(1);
/// For a kind that the cluster lacks. A subscriber forgets a failure after twice this.
const SLOW_RETRY: Duration = Duration::from_secs(5);
const PANIC: &str = "internal error, please report it with the panic message above";

/// What a subscriber is told. Objects go by `name` or `namespace/name`.
pub enum Change<T> {
    /// Everything there is.
    List(BTreeMap<Arc<str>, T>),
    Put(Arc<str>, T),
    /// With its last form, if it was deleted and is not merely one that `read` passes over.
    Delete(Arc<str>, Option<T>),
    /// An object could not be read, and counts as absent.
    Unreadable(String),
    /// The watch has failed, and will be tried again.
    Failed(Failure),
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot watch {plural}: {cause}")]
pub struct Failure {
    pub plural: String,
    /// The HTTP status.
    pub code: Option<u16>,
    pub cause: String,
}

/// A kind that can be watched.
pub trait Kind:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static> Kind for K {}

/// Clones refer to the same state.
#[derive(Clone, Default)]
pub struct Informers(Arc<Mutex<HashMap<TypeId, Box<dyn Watch>>>>);

trait Watch: Any + Send {
    fn run(self: Box<Self>, client: Client) -> BoxFuture<'static, ()>;
}

type Subscriber<K> = Box<dyn FnMut(Result<&Event<K>, &Failure>) + Send>;

struct Informer<K> {
    /// `None` until someone subscribes.
    selection: Option<Config>,
    not_before: Option<BoxFuture<'static, ()>>,
    subscribers: Vec<Subscriber<K>>,
}

impl Informers {
    /// Has `apply` told of each change to what `read` makes of the objects. Call it before [`Self::run`].
    ///
    /// `selection` only saves traffic: if another subscriber wants more, `read` gets that too.
    pub fn subscribe<K: Kind, T: Send + 'static, E: Display>(
        &self,
        selection: Config,
        mut read: impl FnMut(&K) -> Result<Option<T>, E> + Send + 'static,
        mut apply: impl FnMut(Change<T>) + Send + 'static,
    ) {
        let mut listing = BTreeMap::new();
        let subscriber = move |event: Result<&Event<K>, &Failure>| {
            let mut tell = |change| {
                if catch_unwind(AssertUnwindSafe(|| apply(change))).is_err() {
                    apply(Change::Unreadable(PANIC.into()));
                }
            };
            let (event, object) = match event {
                Err(failure) => return tell(Change::Failed(failure.clone())),
                Ok(Event::Init) => return listing.clear(),
                Ok(Event::InitDone) => return tell(Change::List(std::mem::take(&mut listing))),
                Ok(
                    event @ (Event::InitApply(object)
                    | Event::Apply(object)
                    | Event::Delete(object)),
                ) => (event, object),
            };
            let key = key(object);
            let row =
                catch_unwind(AssertUnwindSafe(|| read(object).map_err(|error| error.to_string())));
            let row = row.unwrap_or_else(|_| Err(PANIC.into())).unwrap_or_else(|error| {
                tell(Change::Unreadable(format!("cannot read {} {key}: {error}", K::kind(&()))));
                None
            });
            match (event, row) {
                (Event::InitApply(_), row) => listing.extend(row.map(|row| (key, row))),
                (Event::Apply(_), Some(row)) => tell(Change::Put(key, row)),
                (_, row) => tell(Change::Delete(key, row)),
            }
        };
        self.edit(|informer: &mut Informer<K>| {
            let is_shared = informer.selection.as_ref().is_none_or(|other| *other == selection);
            informer.selection = Some(if is_shared { selection } else { Config::default() });
            informer.subscribers.push(Box::new(subscriber));
        });
    }

    /// Holds back the watch of `K` until `ready` ends.
    pub fn delay<K: Kind>(&self, ready: impl Future<Output = ()> + Send + 'static) {
        self.edit(|informer: &mut Informer<K>| informer.not_before = Some(ready.boxed()));
    }

    /// Runs every watch until it is dropped.
    pub async fn run(&self, client: &Client) {
        let all = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let watches: JoinSet<()> =
            all.into_values().map(|watch| watch.run(client.clone())).collect();
        watches.join_all().await;
    }

    fn edit<K: Kind>(&self, edit: impl FnOnce(&mut Informer<K>)) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Informer::<K> { selection: None, not_before: None, subscribers: Vec::new() };
        let own: &mut dyn Any =
            &mut **all.entry(TypeId::of::<K>()).or_insert_with(|| Box::new(new()));
        if let Some(informer) = own.downcast_mut() {
            edit(informer);
        }
    }
}

impl<K: Kind> Watch for Informer<K> {
    fn run(mut self: Box<Self>, client: Client) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            if let Some(ready) = self.not_before.take() {
                ready.await;
            }
            let config = self.selection.take().unwrap_or_default().page_size(PAGE_SIZE);
            let mut events = pin!(watcher::watcher(Api::<K>::all(client), config));
            while let Some(event) = events.next().await {
                let event = event
                    .map(|event| event.modify(|object| object.meta_mut().managed_fields = None));
                let event = event.map_err(|error| failure::<K>(&error));
                let pause = match event.as_ref().err().map(|failure| failure.code) {
                    None => None,
                    // An expired watch is routine, and the objects are listed again.
                    Some(Some(410)) => Some(Duration::ZERO),
                    Some(Some(404)) => Some(SLOW_RETRY),
                    // A starting API server refuses everyone until it has read its RBAC rules, so 403 is here too.
                    Some(_) => Some(RETRY),
                };
                self.subscribers.iter_mut().for_each(|tell| tell(event.as_ref()));
                drop(event);
                if let Some(pause) = pause {
                    tokio::time::sleep(pause).await;
                }
            }
        })
    }
}

impl Failure {
    /// The watch had only grown too old. What it showed is out of date until the new list is in.
    pub fn is_routine(&self) -> bool {
        self.code == Some(410)
    }
}

fn failure<K: Kind>(error: &watcher::Error) -> Failure {
    let code = match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
        | watcher::Error::WatchError(status) => Some(status.code),
        _ => None,
    };
    Failure { plural: K::plural(&()).into(), code, cause: error.to_string() }
}

fn key(object: &impl Resource) -> Arc<str> {
    match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()).into(),
        None => object.name_any().into(),
    }
}
