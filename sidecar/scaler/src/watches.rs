//! Keeps the [`Directory`] current: one watch per kind.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;
use spotwright_board::Errors;

use crate::directory::{Directory, LiveScaler, Table, Tables, Target, read_autoscaler};

/// A page of whole objects is the most memory that a list takes.
const PAGE_SIZE: u32 = 200;
/// Well within the time for which a failure counts, so that one that lasts is never forgotten.
const RETRY: Duration = Duration::from_secs(3);

pub(crate) struct Watches<'a> {
    pub client: &'a Client,
    pub directory: &'a Directory,
    pub errors: &'a Errors,
}

impl Watches<'_> {
    pub async fn run(&self) {
        let kind = GroupVersionKind::gvk;
        let scalers = kind("spotwright.io", "v1alpha1", "PredictiveScaler");
        let autoscalers = kind("autoscaling", "v2", "HorizontalPodAutoscaler");
        tokio::select! {
            () = self.keep(scalers, |t| &mut t.scalers, LiveScaler::read) => {}
            () = self.keep(kind("apps", "v1", "Deployment"), |t| &mut t.deployments, Target::read) => {}
            () = self.keep(kind("apps", "v1", "StatefulSet"), |t| &mut t.stateful_sets, Target::read) => {}
            () = self.keep(autoscalers, |t| &mut t.autoscalers, read_autoscaler) => {}
        }
    }

    async fn keep<T>(
        &self,
        kind: GroupVersionKind,
        table: fn(&mut Tables) -> &mut Table<T>,
        read: fn(&Value) -> Result<T, String>,
    ) {
        let resource = ApiResource::from_gvk(&kind);
        let slim = |mut object: DynamicObject| {
            let key = key(&object);
            object.metadata.managed_fields = None;
            let mut whole = serde_json::Map::new();
            whole.insert("metadata".into(), serde_json::json!(object.metadata));
            whole.extend(object.data.as_object_mut().map(std::mem::take).unwrap_or_default());
            let row = read(&Value::Object(whole)).inspect_err(|error| {
                self.errors.add("watch", format!("cannot read {} {key}: {error}", kind.kind));
            });
            (key, row.ok())
        };
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
        let mut events = pin!(watcher::watcher(api, Config::default().page_size(PAGE_SIZE)));
        let mut listing = BTreeMap::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listing.clear(),
                Ok(Event::InitApply(object)) => {
                    let (key, row) = slim(object);
                    listing.extend(row.map(|row| (key, row)));
                }
                Ok(Event::InitDone) => {
                    let rows = std::mem::take(&mut listing);
                    *table(&mut self.directory.lock()) =
                        Table { rows, listed: true, failure: None };
                }
                Ok(Event::Apply(object)) => match slim(object) {
                    (key, Some(row)) => {
                        drop(table(&mut self.directory.lock()).rows.insert(key, row))
                    }
                    (key, None) => drop(table(&mut self.directory.lock()).rows.remove(&key)),
                },
                Ok(Event::Delete(object)) => {
                    table(&mut self.directory.lock()).rows.remove(&key(&object));
                }
                Err(error) => {
                    let Some(why) = complaint(&resource.plural, &error) else { continue };
                    self.errors.add("watch", &why);
                    table(&mut self.directory.lock()).failure = Some((Instant::now(), why));
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }
}

/// `None` for a watch that has expired, which is routine.
fn complaint(plural: &str, error: &watcher::Error) -> Option<String> {
    let code = match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
        | watcher::Error::WatchError(status) => Some(status.code),
        _ => None,
    };
    let cause = match code {
        Some(410) => return None,
        Some(403) => "it is forbidden; set the chart's scaling.enabled".into(),
        Some(404) => "there is no such kind; apply the chart's crds folder".into(),
        _ => error.to_string(),
    };
    Some(format!("cannot watch {plural}: {cause}"))
}

fn key(object: &DynamicObject) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}
