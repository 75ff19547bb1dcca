//! Running pods that a plan lists only as sums.

use serde_json::{Value, json};
use spotwright_core::label::{HOSTNAME, ZONE};
use spotwright_optimizer::{Plan, Request, check, plan};

use super::world::{World, ZONES, spot, with_cpu};

/// A pod of the ReplicaSet `owner`, with that as its label `app`, and with these further fields in its spec.
fn of(owner: &'static str, cpu: &'static str, rules: &Value) -> impl Fn(&mut Value) + use<> {
    let rules = rules.as_object().unwrap().clone();
    move |pod| {
        pod["metadata"]["ownerReferences"][0]["name"] = json!(owner);
        pod["metadata"]["labels"] = json!({"app": owner});
        pod["spec"].as_object_mut().unwrap().extend(rules.clone());
        with_cpu(cpu)(pod);
    }
}

fn avoiding(key: &str, selector: Value) -> Value {
    let terms = json!([{"topologyKey": key, "labelSelector": selector, "namespaceSelector": {}}]);
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

/// Plans two pods of 1 vCPU with the rules `own`, beside a node with 1 vCPU free and three pods with the rules `theirs`.
///
/// Returns whether those were summed, and how many of the two joined them.
fn beside(own: &Value, theirs: &Value) -> (bool, u32) {
    let mut world = World::new(json!({}));
    let node = world.running_with(&spot(ZONES[0]), of("db", "2", theirs));
    for _ in 0..2 {
        world.pod(|pod| {
            of("db", "500m", theirs)(pod);
            pod["spec"]["nodeName"] = json!(node);
        });
        world.pod(of("web", "1", own));
    }
    world.round(|context, _, fleet, pending| {
        let (cluster, market) = (context.cluster, context.catalog.market);
        let workloads = Vec::from_iter(cluster.workloads_of(&pending).into_iter().map(|own| own.0));
        let (full, brief) =
            (cluster.request(workloads.clone(), fleet), cluster.request_for(workloads, fleet));
        let solve = |request: &Request| plan(market, request, &|| false).unwrap();
        let figures =
            |plan: &Plan| (plan.totals.cost, plan.demand.running_pods, plan.unplaced.len());
        let found = solve(&brief);
        check(market, &full, &found).unwrap();
        assert_eq!(figures(&found), figures(&solve(&full)));
        let joined = found.on_running_nodes.iter().flat_map(|on| &on.pods).map(|pods| pods.count);
        (brief != full, joined.sum())
    })
}

#[test]
fn summed_pods_leave_the_room_that_they_left() {
    let selector = json!({"matchLabels": {"app": "web"}});
    let spread = json!({"topologySpreadConstraints": [
        {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]});
    assert_eq!(beside(&spread, &json!({})), (true, 1));
    assert_eq!(beside(&avoiding(HOSTNAME, selector), &json!({})), (true, 1));
}

#[test]
fn pods_that_a_rule_ties_to_the_waiting_ones_are_not_summed() {
    let [web, db] = ["web", "db"].map(|app| json!({"matchLabels": {"app": app}}));
    let others =
        json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["db"]}]});
    assert_eq!(beside(&avoiding(ZONE, db), &json!({})), (false, 0));
    assert_eq!(beside(&json!({}), &avoiding(HOSTNAME, web)), (false, 0));
    let port =
        json!({"containers": [{"name": "web", "ports": [{"containerPort": 80, "hostPort": 80}]}]});
    assert_eq!(beside(&port, &port), (false, 0));
    assert_eq!(beside(&avoiding(HOSTNAME, others), &json!({})), (false, 1), "a sum has no label");
}
