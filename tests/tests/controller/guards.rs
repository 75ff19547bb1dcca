//! What keeps us from claiming, and what we report when the cluster departs from the policy.

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{
    deployment, karpenter_deployment, node_pool, small_nodes, with_pod_annotations, with_pod_spec,
};
use spotwright_tests::cluster::{Api, KarpenterSettings, Launch, wait_until};
use spotwright_tests::{Json, merged};

use crate::environment::*;

#[test]
fn stays_within_limits_budget_and_launch_rate() {
    with_karpenter(short_window(), |env| {
        let mut pool = small_nodes();
        pool["spec"]["limits"] = json!({"cpu": "8"});
        let replica = env.start_provisioner(pool, json!({}));
        env.create_web(3);
        wait_until("two pods to bind", || env.api.bound_pods() == 2);
        assert_eq!(env.sold(), (2, 0));
        assert!(env.status()["lastPlan"]["warnings"][0].text().contains("limit"));

        // A waiting pod keeps Karpenter's batch open, and it would claim the moment that the limit went.
        env.api.scale("web", 2);
        env.await_pods(2);
        env.karpenter.await_closed_batch();

        // Two nodes cost 0.12, so no third fits this budget. Karpenter knows no budget.
        env.patch_policy(json!({"budget": 0.15}));
        env.patch_pool(json!({"limits": null}));
        env.api.scale("web", 4);
        env.await_event("OverBudget");
        env.await_pods(4);
        assert_eq!(env.sold(), (2, 2));
        assert!(env.await_event("BudgetBreached").contains("over the budget of $0.15"));
        env.await_condition("WithinBudget", "OverBudget");
        assert_eq!(replica.metric("spotwright_breaches", "rule=\"budget\""), 1.0);

        env.karpenter.await_closed_batch();
        env.patch_policy(json!({"budget": null, "provisioning": {"maxNodesPerMinute": 3}}));
        env.api.scale("web", 9);
        env.await_event("RateLimited");
        env.await_pods(9);
        assert!((3..=5).contains(&env.sold().0), "{:?}", env.sold());
        env.assert_no_waste();
    });
}

#[test]
fn pods_that_come_before_karpenter_has_seen_an_edit_of_their_node_pool_get_a_plan() {
    with_karpenter(long_window(), |env| {
        let _replica = env.start_provisioner(small_nodes(), json!({}));
        env.karpenter.process.signal("STOP");
        env.patch_pool(json!({"limits": {"cpu": "100"}}));
        env.create_web(2);
        let is_refused = |pod: &Value| pod["status"].to_string().contains("Unschedulable");
        wait_until("both pods to wait", || env.api.count(Api::PODS, is_refused) == 2);
        // So that a round has seen them.
        env.patch_policy(json!({"budget": 10}));
        env.await_condition("Ready", "NoNodePool");
        env.karpenter.process.signal("CONT");

        env.await_pods(2);
        assert_eq!(env.sold(), (2, 0));
    });
}

#[test]
fn only_observes_on_stale_prices_or_an_unknown_karpenter_and_reports_breaches() {
    with_karpenter(KarpenterSettings::default(), |env| {
        let mut pool = small_nodes();
        pool["spec"]["disruption"] = json!({"consolidateAfter": "1h"});
        let spec = json!({"provisioning": {"maxPriceAge": "1h", "batchIdle": "100ms"}});
        let replica = env.start_provisioner(pool, spec);
        env.await_condition("Provisioning", "StalePrices");
        let annotations =
            json!({"spotwright.io/min-cpu-score": "c7a", "spotwright.io/prefers": "network"});
        let web = with_pod_annotations(deployment("web", 1, "3", "1Gi"), annotations);
        env.api.create(Api::DEPLOYMENTS, web);
        env.await_pods(1);
        assert_eq!(env.sold(), (0, 1));
        assert_eq!(replica.metric("spotwright_provisioning_blocked", "StalePrices"), 1.0);

        assert!(env.await_event("AnnotationBreached").contains("min-cpu-score"));
        assert!(env.await_event("InvalidAnnotation").contains("spotwright.io/prefers"));
        assert_eq!(replica.metric("spotwright_breaches", "min-cpu-score"), 1.0);
        assert_eq!(replica.metric("spotwright_invalid_annotations", ""), 1.0);

        let gates = json!([{"name": "FEATURE_GATES", "value": "NodeRepair=false,SpotToSpotConsolidation=true"}]);
        let version = json!({"metadata": {"labels": {"app.kubernetes.io/version": "1.99.0"}}});
        env.api.create(Api::DEPLOYMENTS, merged(karpenter_deployment(gates), version));
        env.patch_policy(json!({"provisioning": {"maxPriceAge": "Never"}}));
        assert!(env.await_condition("Provisioning", "UntestedKarpenter").contains("1.99"));
        let contested = env.await_condition("Uncontested", "KarpenterSettings");
        assert!(contested.contains("SpotToSpotConsolidation"), "{contested}");
        env.patch_policy(json!({"provisioning": {"allowUntestedKarpenter": true}}));
        env.await_condition("Provisioning", "Provisioning");

        env.patch_policy(json!({"prefer": "speed"}));
        assert!(env.await_condition("Ready", "InvalidSettings").contains("\"speed\""));
    });
}

#[test]
fn leaves_pods_to_a_heavier_node_pool_that_has_not_opted_in() {
    with_karpenter(short_window(), |env| {
        let mut heavier = node_pool("batch", json!([]));
        heavier["spec"]["weight"] = json!(50);
        heavier["spec"]["template"]["spec"]["taints"] =
            json!([{"key": "batch", "effect": "NoSchedule"}]);
        env.api.create(Api::NODE_POOLS, heavier);
        let _replica = env.start_provisioner(small_nodes(), json!({}));
        let tolerant = json!({"tolerations": [{"key": "batch", "operator": "Exists"}]});
        let job = with_pod_spec(deployment("job", 1, "3", "1Gi"), tolerant);
        env.api.create_all(Api::DEPLOYMENTS, [job, deployment("web", 1, "3500m", "1Gi")]);

        env.await_pods(2);
        assert_eq!(env.sold(), (1, 1));
        let launches = env.karpenter.launches();
        let pools: Vec<_> = launches.iter().map(Launch::node_pool).collect();
        assert_eq!(pools, ["default", "batch"]);
    });
}

#[test]
fn notices_when_karpenter_undoes_a_plan() {
    with_karpenter(long_window(), |env| {
        let on_demand = json!([{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}]);
        let mut pool = node_pool("default", on_demand);
        pool["spec"]["disruption"] = json!({"consolidateAfter": "0s"});
        let _replica = env.start_provisioner(pool, json!({}));
        let contested = env.await_condition("Uncontested", "KarpenterSettings");
        assert!(contested.contains("on-demand nodes"), "{contested}");
        env.create_web(1);

        assert!(env.await_event("Undone").contains("consolidated it"));
        assert_eq!(env.karpenter.launches()[0].instance_type, "c7a.xlarge");
    });
}
