use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::{from_value, json};
use spotwright_control::placement::{Cluster, Load, Node, NodeReading, PRESUMPTION, Pod};
use spotwright_control::{Demand, PodDemand};
use spotwright_k8s::quantity::parse_cpu;

use super::node::read_node;
use super::pod::read_pod;

const WINDOW: Duration = Duration::from_mins(2);
const START: Duration = Duration::ZERO;

/// Of ten cores.
fn node(name: &str, address: &str) -> Node {
    let status =
        json!({"capacity": {"cpu": "10", "memory": "8Gi"}, "addresses": [{"address": address}]});
    read_node(&from_value(json!({"metadata": {"name": name}, "status": status})).unwrap()).unwrap()
}

/// Of `default/StatefulSet/db`, requesting two cores.
fn pod(name: &str, node: &str, phase: &str) -> Pod {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true});
    let pod = json!({
        "metadata": {"name": name, "namespace": "default", "uid": name, "ownerReferences": [owner]},
        "spec": {
            "nodeName": node,
            "containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
        },
        "status": {"phase": phase},
    });
    read_pod(&from_value(pod).unwrap()).unwrap()
}

fn nodes(all: impl IntoIterator<Item = Node>) -> BTreeMap<Arc<str>, Node> {
    all.into_iter().map(|node| (node.name.as_str().into(), node)).collect()
}

fn only(pod: Pod) -> BTreeMap<Arc<str>, Pod> {
    [(pod.key().into(), pod)].into()
}

fn cpu(cpu: f64) -> Load {
    Load { cpu, ..Load::ZERO }
}

fn reading(name: &str, share: f64) -> NodeReading {
    NodeReading { names: vec!["exporter".into(), name.into()], shares: cpu(share) }
}

/// Nodes `a` and `b` each use one core, and `db-0` runs on `a`.
fn cluster() -> Cluster {
    let mut cluster = Cluster::new(WINDOW);
    cluster.list_nodes(nodes([node("a", "10.0.0.1"), node("b", "10.0.0.2")]));
    cluster.list_pods(only(pod("db-0", "a", "Running")), None, START);
    cluster.observe_nodes(&[reading("a", 0.1), reading("10.0.0.2", 0.1)], START);
    cluster
}

fn cores(cluster: &Cluster) -> [f64; 2] {
    ["a", "b"].map(|node| cluster.outlook(node, START).unwrap().ahead.cpu)
}

#[test]
fn expects_the_higher_of_observed_and_modelled_use_or_else_requests() {
    let (mut cluster, next) = (cluster(), pod("db-1", "b", "Pending"));
    let modelled = PodDemand { cpu: parse_cpu("1500m").ok(), memory: None };
    let workloads = HashMap::from([("default/StatefulSet/db".into(), modelled)]);
    let demand = Demand { at: Utc::now(), workloads };
    let old_demand = Demand { at: demand.at - TimeDelta::hours(1), ..demand.clone() };
    let expected = |cluster: &Cluster, demand: Option<&Demand>| {
        let load = cluster.expect(&next, demand.filter(|demand| demand.is_fresh(Utc::now())));
        (load.expected.cpu, load.io_heavy)
    };
    assert_eq!(expected(&cluster, None), (2.0, true));
    assert_eq!(expected(&cluster, Some(&old_demand)), (2.0, true));
    assert_eq!(expected(&cluster, Some(&demand)), (1.5, true));
    cluster.observe_pods(&HashMap::from([("default/db-0".into(), cpu(0.5))]), START);
    assert_eq!(expected(&cluster, None), (0.5, false));
    assert_eq!(expected(&cluster, Some(&demand)), (1.5, false));
    cluster.observe_pods(&HashMap::from([("default/db-0".into(), cpu(7.5))]), START);
    assert_eq!(expected(&cluster, Some(&demand)), (4.0, false));
}

#[test]
fn counts_a_pod_once_from_its_presumption_to_its_deletion() {
    let (mut cluster, next) = (cluster(), pod("db-1", "b", "Pending"));
    assert_eq!(cores(&cluster), [1.0, 1.0]);
    cluster.presume(next.id(), "a", cpu(2.0), START);
    assert_eq!(cores(&cluster), [3.0, 1.0]);
    for phase in ["Pending", "Running", "Running"] {
        cluster.put_pod(pod("db-1", "b", phase), None, START);
        assert_eq!(cores(&cluster), [1.0, 3.0]);
    }
    cluster.list_pods(only(pod("db-0", "a", "Running")), None, START);
    assert_eq!(cores(&cluster), [1.0, 1.0]);
}

#[test]
fn a_presumption_lapses_when_no_binding_follows() {
    let mut cluster = cluster();
    cluster.presume(1, "a", cpu(2.0), START);
    cluster.withdraw(2, PRESUMPTION);
    assert_eq!(cores(&cluster), [1.0, 1.0]);
}

#[test]
fn a_name_that_two_nodes_share_stands_for_neither() {
    let mut cluster = Cluster::new(WINDOW);
    let all = [("w.east", "10.0.0.1"), ("w.west", "10.0.0.2"), ("x.east", "10.0.0.3")];
    cluster.list_nodes(nodes(all.map(|(name, ip)| node(name, ip))));
    assert_eq!(cluster.observe_nodes(&[reading("w", 0.1), reading("x", 0.1)], START), (1, 3));
    assert!(cluster.outlook("x.east", START).is_some());
}
