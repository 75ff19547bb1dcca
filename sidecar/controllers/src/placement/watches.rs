//! Follows nodes and bound pods, for their addresses and their containers.

use std::convert::Infallible;

use k8s_openapi::api::core::v1;
use kube::runtime::watcher::Config;
use spotwright_k8s::informers::{Change, Informers};
use spotwright_k8s::objects::UNFINISHED;

use super::Placement;
use super::node::read_node;
use super::pod::read_pod;

pub(super) fn subscribe(agent: &Placement, informers: &Informers) {
    let own = agent.clone();
    let read = |node: &v1::Node| Ok::<_, Infallible>(read_node(node));
    informers.subscribe(Config::default(), read, move |change| {
        own.metrics.errors.watch(&change);
        match change {
            Change::List(nodes) => own.cluster().list_nodes(nodes),
            Change::Put(_, node) => own.cluster().put_node(node),
            Change::Delete(name, _) => own.cluster().remove_node(&name),
            Change::Unreadable(_) | Change::Failed(_) => {}
        }
    });
    let own = agent.clone();
    let read = |pod: &v1::Pod| takes_room(pod).then(|| read_pod(pod)).transpose();
    informers.subscribe(Config::default().fields(UNFINISHED), read, move |change| {
        own.metrics.errors.watch(&change);
        let (demand, now) = (own.demand(), own.now());
        match change {
            Change::List(pods) => own.cluster().list_pods(pods, demand.as_deref(), now),
            Change::Put(_, pod) => own.cluster().put_pod(pod, demand.as_deref(), now),
            Change::Delete(key, _) => own.cluster().remove_pod(&key, now),
            Change::Unreadable(_) | Change::Failed(_) => {}
        }
    });
}

fn takes_room(pod: &v1::Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_bound = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    is_bound && !matches!(phase, Some("Succeeded" | "Failed"))
}
