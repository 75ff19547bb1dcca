use chrono::TimeDelta;
use spotwright_core::cluster::PodStatus;
use spotwright_core::time::Time;
use spotwright_core::{Bytes, Millicores, Resources, Workload};

use super::*;
use crate::PodDemand;

const WINDOW: Duration = Duration::from_mins(2);
const START: Duration = Duration::ZERO;
const NODES: [(&str, &str); 2] = [("a", "10.0.0.1"), ("b", "10.0.0.2")];

/// Of `default/StatefulSet/db`, with a volume, requesting two cores.
fn pod(name: &str, node: &str, running: bool) -> LivePod {
    LivePod {
        name: name.into(),
        workload: "default/StatefulSet/db".into(),
        shape: Workload::new("db", 1, Resources::new(Millicores(2000), Bytes(0))).pod.into(),
        node: Some(node.into()),
        volumes: vec![name.into()],
        status: PodStatus { running, ..PodStatus::default() },
        ..LivePod::default()
    }
}

/// Nodes of ten cores by name and address, `db-0` running on `a`, and one `more` pod.
fn sync(tracker: &mut LoadTracker, nodes: &[(&str, &str)], more: Option<LivePod>) {
    let nodes = nodes.iter().map(|&(name, address)| {
        let capacity = Resources::new(Millicores(10_000), Bytes::from_gib(8));
        (
            name,
            Node {
                name: name.into(),
                addresses: vec![address.into()],
                capacity,
                ..Node::default()
            },
        )
    });
    let pods = more.into_iter().chain([pod("db-0", "a", true)]).map(|pod| (pod.key(), pod));
    let (nodes, pods) = (nodes.collect(), pods.collect());
    tracker.sync(&ClusterSnapshot { nodes, pods, ..ClusterSnapshot::default() }, None, START);
}

fn reading(name: &str, share: f64) -> NodeReading {
    NodeReading { names: vec!["exporter".into(), name.into()], shares: Load::cpu(share) }
}

/// Nodes `a` and `b` each use one core.
fn tracker() -> LoadTracker {
    let mut tracker = LoadTracker::new(WINDOW);
    sync(&mut tracker, &NODES, None);
    tracker.observe_nodes(&[reading("a", 0.1), reading("10.0.0.2", 0.1)], START);
    tracker
}

fn cores(tracker: &LoadTracker) -> [f64; 2] {
    ["a", "b"].map(|node| tracker.outlook(node, START).unwrap().ahead.cpu)
}

#[test]
fn expects_the_higher_of_observed_and_modelled_use_or_else_requests() {
    let (mut tracker, next) = (tracker(), pod("db-1", "b", false));
    let modelled = PodDemand { cpu: Some(Millicores(1500)), memory: None };
    let workloads = HashMap::from([("default/StatefulSet/db".into(), modelled)]);
    let demand = Demand { at: Time::UNIX_EPOCH, workloads };
    let old_demand = Demand { at: demand.at - TimeDelta::hours(1), ..demand.clone() };
    let expected = |tracker: &LoadTracker, demand: Option<&Demand>| {
        let load = tracker.expect(&next, demand.filter(|demand| demand.is_fresh(Time::UNIX_EPOCH)));
        (load.expected.cpu, load.io_heavy)
    };
    assert_eq!(expected(&tracker, None), (2.0, true));
    assert_eq!(expected(&tracker, Some(&old_demand)), (2.0, true));
    assert_eq!(expected(&tracker, Some(&demand)), (1.5, true));
    tracker.observe_pods(&HashMap::from([("default/db-0".into(), Load::cpu(0.5))]), START);
    assert_eq!(expected(&tracker, None), (0.5, false));
    assert_eq!(expected(&tracker, Some(&demand)), (1.5, false));
    tracker.observe_pods(&HashMap::from([("default/db-0".into(), Load::cpu(7.5))]), START);
    assert_eq!(expected(&tracker, Some(&demand)), (4.0, false));
}

#[test]
fn counts_a_pod_once_from_when_it_is_assumed_to_its_deletion() {
    let (mut tracker, next) = (tracker(), pod("db-1", "b", false));
    assert_eq!(cores(&tracker), [1.0, 1.0]);
    tracker.assume(hash(&next), "a", Load::cpu(2.0), START);
    assert_eq!(cores(&tracker), [3.0, 1.0]);
    for running in [false, true, true] {
        sync(&mut tracker, &NODES, Some(pod("db-1", "b", running)));
        assert_eq!(cores(&tracker), [1.0, 3.0]);
    }
    sync(&mut tracker, &NODES, None);
    assert_eq!(cores(&tracker), [1.0, 1.0]);
}

#[test]
fn an_assumed_pod_is_forgotten_when_no_binding_follows() {
    let mut tracker = tracker();
    tracker.assume(1, "a", Load::cpu(2.0), START);
    tracker.forget_assumed(2, ASSUMED_FOR);
    assert_eq!(cores(&tracker), [1.0, 1.0]);
}

#[test]
fn a_name_that_two_nodes_share_stands_for_neither() {
    let mut tracker = LoadTracker::new(WINDOW);
    let all = [("w.east", "10.0.0.1"), ("w.west", "10.0.0.2"), ("x.east", "10.0.0.3")];
    sync(&mut tracker, &all, None);
    assert_eq!(tracker.observe_nodes(&[reading("w", 0.1), reading("x", 0.1)], START), (1, 3));
    assert!(tracker.outlook("x.east", START).is_some());
}
