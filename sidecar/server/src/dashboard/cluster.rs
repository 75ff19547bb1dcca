//! The cluster as the leader sees it: its bill, the best one, why each node runs, and the waves.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use spotwright_control::nodes::rebalancing::Wave;
use spotwright_control::nodes::view::{FleetView, NodeView, PolicyView, RebalancingView};
use spotwright_core::cluster::{Phase, Pin};

use super::Dashboard;
use super::fleet::{Fate, Fleet, Node};

/// `null` on a replica that does not lead, or has yet to read the cluster.
pub async fn cluster(State(Dashboard { shared, .. }): State<Dashboard>) -> Json<Option<Value>> {
    let (view, found) =
        (shared.state.view.borrow().clone(), shared.state.rebalancing.borrow().clone());
    Json(view.map(|view| describe(&view, &found)))
}

/// The proposed ones, and those that have begun with the newest first.
pub async fn waves(State(Dashboard { shared, .. }): State<Dashboard>) -> Json<Value> {
    let found = shared.state.rebalancing.borrow().clone();
    let plain = |wave: &Wave| Wave { places: Default::default(), ..wave.clone() };
    let proposed = found.findings.values().flat_map(|own| &own.proposed);
    Json(json!({
        "proposed": Vec::from_iter(proposed.map(plain)),
        "begun": Vec::from_iter(found.waves.iter().rev().map(plain)),
    }))
}

fn describe(view: &FleetView, found: &RebalancingView) -> Value {
    let billed = || view.nodes.iter().filter(|node| node.is_bought());
    let node = |node: &NodeView| {
        let (fate, reason) = fate(node, view, found);
        Node::new(node, node.price.map(|price| price.0), fate, vec![reason])
    };
    let states: Vec<_> = billed().map(|node| node.state.clone()).collect();
    let rules = view.demands.iter().map(|own| &own.request.policy);
    let policy = |PolicyView { name, blocker, rebalances }: &PolicyView| {
        json!({
            "name": name,
            "blocker": blocker.as_ref().map(|own| json!({"reason": own.reason, "message": own.message})),
            "rebalances": rebalances,
        })
    };
    json!({
        "hourlyCostUsd": cost(billed()),
        "bestHourlyCostUsd": best_cost(view, found),
        "waitingPods": view.waiting_pods,
        "policies": Vec::from_iter(view.policies.iter().map(policy)),
        "fleet": Fleet::new(billed().map(node).collect(), &states, rules),
    })
}

fn cost<'a>(nodes: impl Iterator<Item = &'a NodeView>) -> f64 {
    nodes.filter_map(|node| node.price).fold(0.0, |sum, price| sum + price.0)
}

/// The whole bill with each policy's nodes as its last look would have them. `None` until one has looked.
fn best_cost(view: &FleetView, found: &RebalancingView) -> Option<f64> {
    let staying = || view.nodes.iter().filter(|node| node.phase != Phase::Deleting);
    let saving = found.findings.iter().map(|(policy, findings)| {
        let seen = staying().filter(|node| node.policy.as_ref() == Some(policy));
        (cost(seen) - findings.best_cost).max(0.0)
    });
    (!found.findings.is_empty()).then(|| cost(staying()) - saving.sum::<f64>())
}

/// What becomes of the node, and why.
fn fate(node: &NodeView, view: &FleetView, found: &RebalancingView) -> (Fate, String) {
    let policy = view.policies.iter().find(|own| Some(&own.name) == node.policy.as_ref());
    let findings = policy.and_then(|policy| found.findings.get(&policy.name));
    let mut running = found.waves.iter().filter(|wave| wave.end.is_none());
    let is_proposed =
        findings.is_some_and(|own| own.proposed.iter().any(|wave| wave.replaces(node)));
    let idle = findings.and_then(|own| own.idle.iter().find(|idle| idle.name == node.name));
    let (fate, why) = match (policy, findings, idle) {
        _ if node.phase == Phase::Deleting => (Fate::Leaving, "it is being deleted"),
        _ if node.phase == Phase::InFlight => (Fate::Starting, "it is starting"),
        _ if running.any(|wave| wave.replaces(node)) => (Fate::Leaving, "a wave is replacing it"),
        (None, ..) if node.pool().is_none() => return (Fate::Blocked, Pin::NoNodePool.to_string()),
        (None, ..) => (Fate::Blocked, "no working SpotPolicy names its NodePool"),
        (Some(policy), ..) if !policy.rebalances => {
            return (
                Fate::Blocked,
                format!("SpotPolicy {} has rebalancing.enabled: false", policy.name),
            );
        }
        (Some(PolicyView { blocker: Some(blocker), .. }), ..) if is_proposed => {
            return (
                Fate::Replaceable,
                format!("a wave would replace it, but {}", blocker.message),
            );
        }
        _ if is_proposed => (Fate::Replaceable, "a wave will replace it if the gain lasts"),
        (.., Some(idle)) => {
            (if idle.is_blocked { Fate::Blocked } else { Fate::Kept }, &*idle.reason)
        }
        (_, Some(findings), _) if node.created() <= Some(findings.at) => {
            (Fate::InUse, "it was well used when last checked")
        }
        _ => (Fate::InUse, "it has yet to be checked"),
    };
    (fate, why.into())
}

#[cfg(test)]
mod tests {
    use spotwright_control::nodes::rebalancing::IdleNode;
    use spotwright_control::nodes::view::Findings;
    use spotwright_core::cluster::StateNode;
    use spotwright_optimizer::UsdPerHour;

    use super::*;

    fn node(name: &str, policy: Option<&str>, price: f64) -> NodeView {
        let state =
            StateNode { name: name.into(), phase: Phase::Initialized, ..StateNode::default() };
        let (policy, price) = (policy.map(String::from), Some(UsdPerHour(price)));
        NodeView { state, policy, price, ..NodeView::default() }
    }

    #[test]
    fn only_a_policy_that_has_looked_lowers_the_best_bill_and_each_node_has_its_reason() {
        let policy =
            |name: &str, rebalances| PolicyView { name: name.into(), blocker: None, rebalances };
        let view = FleetView {
            nodes: vec![
                node("a", Some("on"), 4.0),
                node("b", Some("off"), 2.0),
                node("c", None, 1.0),
            ],
            policies: vec![policy("on", true), policy("off", false)],
            ..FleetView::default()
        };
        assert_eq!(best_cost(&view, &RebalancingView::default()), None);

        let idle =
            IdleNode { name: "a".into(), idle_cost: 1.0, reason: "a pin".into(), is_blocked: true };
        let found = |best_cost| RebalancingView {
            findings: [(
                "on".into(),
                Findings { best_cost, idle: vec![idle.clone()], ..Findings::default() },
            )]
            .into(),
            waves: Vec::new(),
        };
        assert_eq!(best_cost(&view, &found(3.0)), Some(6.0));
        assert_eq!(
            best_cost(&view, &found(9.0)),
            Some(7.0),
            "the look may be older than the nodes"
        );
        let reasons = view.nodes.iter().map(|node| fate(node, &view, &found(3.0)).1);
        let expected = [
            "a pin",
            "SpotPolicy off has rebalancing.enabled: false",
            "the node is of no NodePool",
        ];
        assert_eq!(Vec::from_iter(reasons), expected);
    }
}
