//! Follows nodes and bound pods, for their addresses and their containers.

use std::convert::Infallible;

use k8s_openapi::api::core::v1;
use kube::runtime::watcher::Config;
use spotwright_k8s::informers::Informers;
use spotwright_k8s::objects::UNFINISHED;

use super::Placement;
use super::node::Node;
use super::pod::Pod;

pub(super) fn subscribe(agent: &Placement, informers: &Informers) {
    let own = agent.clone();
    let read = |node: &v1::Node| Ok::<_, Infallible>(Node::read(node));
    informers.subscribe(Config::default(), read, move |change| {
        own.metrics.errors.watch(&change);
        own.cluster().change_node(change);
    });
    let own = agent.clone();
    let read = |pod: &v1::Pod| takes_room(pod).then(|| Pod::read(pod)).transpose();
    informers.subscribe(Config::default().fields(UNFINISHED), read, move |change| {
        own.metrics.errors.watch(&change);
        let demand = own.state.demand.borrow().clone();
        own.cluster().change_pod(change, demand.as_deref(), own.now());
    });
}

fn takes_room(pod: &v1::Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_bound = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    is_bound && !matches!(phase, Some("Succeeded" | "Failed"))
}
