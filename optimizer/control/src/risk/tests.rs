use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{
    ClusterSnapshot, DisruptionBudget, LivePod, Node, Phase, PodStatus, StateNode,
};
use spotwright_core::time::Time;
use spotwright_core::{Bytes, Millicores, PodSelector, Resources, Workload};

use super::features::Use;
use super::{Assessment, FailureLog, Mitigator, Scorer, Thresholds, Uses, advice};
use crate::PodDemand;
use crate::nodes::view::{FleetView, NodeView};
use crate::referee::Action;

/// One pod of `web` that has just crashed on the node `risky`, an empty node `safe`, and a `tiny` one.
fn assess(scorer: Option<Scorer>, uses: Uses) -> Assessment {
    let cores = |n| Resources::new(Millicores::from_vcpus(n), Bytes::from_gib(n));
    let node = |name: &str, size, risk| {
        let node = Some(Arc::new(Node { name: name.into(), ..Node::default() }));
        let (phase, allocatable) = (Phase::Initialized, cores(size));
        let state = StateNode { node, phase, allocatable, ..StateNode::default() };
        NodeView { state, monthly_risk: Some(risk), ..NodeView::default() }
    };
    let mut pod = LivePod {
        name: "web-1".into(),
        workload: "default/Deployment/web".into(),
        shape: Arc::new(Workload::new("web", 1, cores(2)).pod),
        node: Some("risky".into()),
        understood: true,
        ..LivePod::default()
    };
    let (mut failures, now) = (FailureLog::default(), Time::UNIX_EPOCH);
    let crashed = PodStatus { running: true, restarts: 1, crashes: 1, ..pod.status };
    failures.observe(&pod, crashed, now);
    pod.status = crashed;
    let mut nodes = vec![node("risky", 4, 0.75), node("safe", 4, 0.025), node("tiny", 1, 0.0)];
    nodes[0].state.pods.push(pod.clone().into());
    let view = Arc::new(FleetView { nodes, ..FleetView::default() });
    let pods = [(pod.key(), pod)].into_iter().collect();
    let cluster = ClusterSnapshot { pods, ..ClusterSnapshot::default() };
    Assessment::new(view, cluster, &failures, &uses, scorer.map(Arc::new), now)
}

/// A model of use that gives the same answers on every node.
fn scorer() -> Option<Scorer> {
    Some(Scorer {
        failure: Some((Box::new(|_| Some(0.731)), "failure".into())),
        demand: [Some(Box::new(|_| Some(1.1))), None],
        needs_use: true,
        origin: "the records of another cluster".into(),
    })
}

#[test]
fn without_a_model_a_pod_has_its_nodes_published_and_learned_risk() {
    let assessment = assess(None, Uses::new());
    let pod = &assessment.pods[0];
    assert_eq!(pod.risk, Some(0.75));
    assert_eq!((pod.facts.workload_failures, assessment.nodes[0].failures), (1, 1));
    assert_eq!(assessment.safer_nodes(pod, 0.6).collect::<Vec<_>>(), ["safe"]);
    assert!(advice::placed_risks(&assessment).is_empty());
}

#[test]
fn a_model_gives_risk_and_demand_and_no_node_cures_a_pods_own_trouble() {
    let cpu = Use { now: Some(0.9), ..Use::default() };
    let uses = [("default/web-1".into(), [cpu, Use::default()])].into();
    let assessment = assess(scorer(), uses);
    let pod = &assessment.pods[0];
    assert!((pod.risk.unwrap() - 0.731).abs() < 0.001);
    assert_eq!(assessment.safer_nodes(pod, 0.6).count(), 0);
    let demand = advice::demand(&assessment).workloads["default/Deployment/web"];
    assert_eq!(demand, PodDemand { cpu: Some(Millicores(1100)), memory: None });
    assert!(assessment.basis().contains("another cluster"), "{}", assessment.basis());
}

#[test]
fn a_model_of_use_says_nothing_while_prometheus_does_not() {
    assert_eq!(assess(scorer(), Uses::new()).pods[0].risk, None);
}

#[test]
fn a_pod_is_migrated_only_with_a_ready_peer_and_within_its_disruption_budget() {
    let (replicate, migrate, throttle) = (None, Some(0.7), None);
    let thresholds = Thresholds { replicate, migrate, throttle, margin: 0.1, hold: Duration::MAX };
    let screen = |assessment: &Assessment| {
        Mitigator::new(thresholds, true).screen(
            assessment,
            &assessment.pods[0],
            Action::Migrate,
            &[],
        )
    };
    let mut assessment = assess(None, Uses::new());
    assert_eq!(screen(&assessment).unwrap_err(), "no other pod of its workload is ready");

    let mut peer = assess(None, Uses::new()).pods.remove(0);
    let live = Arc::make_mut(&mut peer.live);
    (live.uid, live.status.ready) = ("peer".into(), true);
    assessment.pods.push(peer);
    assert_eq!(screen(&assessment), Ok(()));

    let budget = DisruptionBudget { selector: PodSelector::default(), allowed: 0 };
    assessment.cluster.disruption_budgets = [("default/web", budget)].into_iter().collect();
    assert_eq!(
        screen(&assessment).unwrap_err(),
        "the PodDisruptionBudget \"web\" allows no eviction"
    );
}
