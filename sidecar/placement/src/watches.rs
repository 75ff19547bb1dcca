//! Follows nodes and bound pods. The controller's own cache lacks addresses and containers.

use std::pin::pin;

use futures::StreamExt;
use k8s_openapi::api::core::v1;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use crate::Placement;
use crate::node::Node;
use crate::pod::Pod;

/// A page of whole pods is the most memory that a list takes.
const PAGE_SIZE: u32 = 200;
const BOUND_AND_UNFINISHED: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

pub(crate) enum Change<T> {
    /// Everything there is.
    List(Vec<T>),
    Put(T),
    /// By `name` or `namespace/name`.
    Delete(String),
}

pub(crate) async fn follow(agent: &Placement, client: &Client) {
    let api = |resource: ApiResource| Api::<DynamicObject>::all_with(client.clone(), &resource);
    let config = Config::default().page_size(PAGE_SIZE);
    let nodes = changes(
        agent,
        api(ApiResource::erase::<v1::Node>(&())),
        config.clone(),
        Node::read,
        |change| {
            agent.cluster().change_node(change);
        },
    );
    let read_pod =
        |pod: &Value| Pod::read(pod).map_err(|e| agent.metrics.errors.add("watch", e)).ok();
    let config = config.fields(BOUND_AND_UNFINISHED);
    let pods =
        changes(agent, api(ApiResource::erase::<v1::Pod>(&())), config, read_pod, |change| {
            let demand = agent.board.demand.borrow().clone();
            agent.cluster().change_pod(change, demand.as_deref(), agent.now());
        });
    tokio::join!(nodes, pods);
}

/// An object that `read` refuses counts as absent.
async fn changes<T>(
    agent: &Placement,
    api: Api<DynamicObject>,
    config: Config,
    read: impl Fn(&Value) -> Option<T>,
    apply: impl Fn(Change<T>),
) {
    let key = |object: &DynamicObject| match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    };
    let slim = |mut object: DynamicObject| {
        object.metadata.managed_fields = None;
        read(&serde_json::to_value(object).ok()?)
    };
    let (mut events, mut listed) = (pin!(watcher(api, config).default_backoff()), Vec::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => listed.extend(slim(object)),
            Ok(Event::InitDone) => apply(Change::List(std::mem::take(&mut listed))),
            Ok(Event::Apply(object)) => {
                let key = key(&object);
                apply(slim(object).map_or(Change::Delete(key), Change::Put));
            }
            Ok(Event::Delete(object)) => apply(Change::Delete(key(&object))),
            // An expired watch is routine.
            Err(kube::runtime::watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => agent.metrics.errors.add("watch", error),
        }
    }
}
