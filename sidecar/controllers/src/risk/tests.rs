use std::path::Path;
use std::sync::Arc;

use chrono::DateTime;
use spotwright_control::PodDemand;
use spotwright_control::nodes::view::{FleetView, NodeView, PodView};
use spotwright_control::risk::assessment::{Assessment, Memory};
use spotwright_control::risk::features::Use;
use spotwright_control::risk::{Scorer, Sight, Uses, WatchedPod, advice};
use spotwright_core::Bytes;
use spotwright_optimizer::{Millicores, Resources, Workload};

use crate::risk::model::Model;

/// One pod of `web` with a restart on the node `risky`, an empty node `safe`, and a `tiny` one.
fn assess(scorer: Option<Scorer>, uses: Option<Uses>) -> Assessment {
    let cores = |n| Resources::new(Millicores::from_vcpus(n), Bytes::from_gib(n));
    let node = |name: &str, size, risk| NodeView {
        name: Some(name.into()),
        open: true,
        allocatable: cores(size),
        monthly_risk: Some(risk),
        ..NodeView::default()
    };
    let mut nodes = vec![node("risky", 4, 0.75), node("safe", 4, 0.025), node("tiny", 1, 0.0)];
    nodes[0].pods.push(PodView {
        name: "web-1".into(),
        uid: "1".into(),
        workload: "default/Deployment/web".into(),
        shape: Arc::new(Workload::new("web", 1, cores(2)).pod),
        successor: Some(Arc::new(Workload::new("web", 1, cores(2)).pod)),
        created: None,
        terminating: false,
        movable: true,
    });
    let watched = Arc::new(WatchedPod { running: true, restarts: 1, ..WatchedPod::default() });
    let at = DateTime::UNIX_EPOCH;
    let sight =
        Sight { at, pods: [("1".into(), watched)].into(), failures: vec![("1".into(), at)] };
    let view = Arc::new(FleetView { nodes, ..FleetView::default() });
    Assessment::new(view, sight, uses, scorer.map(Arc::new), &mut Memory::default())
}

fn scorer() -> Option<Scorer> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/model-v1.json");
    Some(super::scorer::scorer(Model::load(&path).unwrap(), None, true, "here").unwrap())
}

#[test]
fn without_a_model_a_pod_has_its_nodes_published_and_learned_risk() {
    let assessment = assess(None, None);
    let pod = &assessment.pods[0];
    assert_eq!(pod.risk, Some(0.75));
    assert_eq!((pod.facts.workload_failures, assessment.nodes[0].failures), (1, 1));
    assert_eq!(assessment.safer_nodes(pod, 0.6).collect::<Vec<_>>(), ["safe"]);
    assert!(advice::placed_risks(&assessment).is_empty());
}

#[test]
fn a_model_gives_risk_and_demand_and_no_node_cures_a_pods_own_trouble() {
    let cpu = Use { now: Some(0.9), ..Use::default() };
    let uses = [(("default".into(), "web-1".into()), [cpu, Use::default()])].into();
    let assessment = assess(scorer(), Some(uses));
    let pod = &assessment.pods[0];
    assert!((pod.risk.unwrap() - 0.731).abs() < 0.001);
    assert_eq!(assessment.safer_nodes(pod, 0.6).count(), 0);
    let demand = advice::demand(&assessment).workloads["default/Deployment/web"];
    assert_eq!(demand, PodDemand { cpu: Some(Millicores(1100)), memory: None });
    assert!(assessment.basis().contains("another cluster"), "{}", assessment.basis());
}

#[test]
fn a_model_of_use_says_nothing_while_prometheus_does_not() {
    assert_eq!(assess(scorer(), None).pods[0].risk, None);
}
