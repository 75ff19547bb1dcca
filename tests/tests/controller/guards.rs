//! What keeps us from claiming, and what we report when the cluster departs from the policy.

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{deployment, is_bound, node_pool};
use spotwright_tests::cluster::{Api, KarpenterSettings, wait_until};

use crate::stage::*;

#[test]
fn stays_within_limits_budget_and_launch_rate() {
    perform(&small_market(), brisk(), |stage| {
        let mut pool = small_nodes();
        pool["spec"]["limits"] = json!({"cpu": "8"});
        let replica = stage.open(pool, json!({}));
        stage.web(3);
        wait_until("two pods to bind", || {
            stage.api.list(Api::PODS).iter().filter(|p| is_bound(p)).count() == 2
        });
        assert_eq!(stage.sold(), (2, 0));
        assert!(stage.status()["lastPlan"]["warnings"][0].as_str().unwrap().contains("limit"));

        // A waiting pod keeps Karpenter's batch open, and it would claim the moment that the limit went.
        stage.scale(2);
        stage.await_pods(2);
        stage.karpenter.await_closed_batch();

        // Two nodes cost 0.12, so no third fits this budget. Karpenter knows no budget.
        stage.set(json!({"budget": 0.15}));
        stage.api.patch(Api::NODE_POOLS, "default", json!({"spec": {"limits": null}}));
        stage.scale(4);
        stage.await_event("OverBudget");
        stage.await_pods(4);
        assert_eq!(stage.sold(), (2, 2));
        assert!(stage.await_event("BudgetBreached").contains("over the budget of $0.15"));
        stage.await_condition("WithinBudget", "OverBudget");
        assert_eq!(replica.metric("spotwright_breaches", "rule=\"budget\""), 1.0);

        stage.karpenter.await_closed_batch();
        stage.set(json!({"budget": null, "provisioning": {"maxNodesPerMinute": 3}}));
        stage.scale(9);
        stage.await_event("RateLimited");
        stage.await_pods(9);
        assert!((3..=5).contains(&stage.sold().0), "{:?}", stage.sold());
        stage.assert_no_waste();
    });
}

fn karpenters_deployment(version: &str) -> Value {
    let mut karpenter = deployment("karpenter", 0, "1", "1Gi");
    karpenter["metadata"]["labels"] =
        json!({"app.kubernetes.io/name": "karpenter", "app.kubernetes.io/version": version});
    karpenter["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "FEATURE_GATES", "value": "NodeRepair=false,SpotToSpotConsolidation=true"}]);
    karpenter
}

#[test]
fn only_observes_on_stale_prices_or_an_unknown_karpenter_and_reports_breaches() {
    perform(&small_market(), KarpenterSettings::default(), |stage| {
        let mut pool = small_nodes();
        pool["spec"]["disruption"] = json!({"consolidateAfter": "1h"});
        let replica =
            stage.open(pool, json!({"provisioning": {"maxPriceAge": "1h", "batchIdle": "100ms"}}));
        stage.await_condition("Provisioning", "StalePrices");
        let wishes =
            json!({"spotwright.io/min-cpu-score": "c7a", "spotwright.io/prefers": "network"});
        stage.api.create(Api::DEPLOYMENTS, annotated(deployment("web", 1, "3", "1Gi"), wishes));
        stage.await_pods(1);
        assert_eq!(stage.sold(), (0, 1));
        assert_eq!(replica.metric("spotwright_provisioning_blocked", "StalePrices"), 1.0);

        assert!(stage.await_event("AnnotationBreached").contains("min-cpu-score"));
        assert!(stage.await_event("InvalidAnnotation").contains("spotwright.io/prefers"));
        assert_eq!(replica.metric("spotwright_breaches", "min-cpu-score"), 1.0);
        assert_eq!(replica.metric("spotwright_invalid_annotations", ""), 1.0);

        stage.api.create(Api::DEPLOYMENTS, karpenters_deployment("1.99.0"));
        stage.set(json!({"provisioning": {"maxPriceAge": "Never"}}));
        assert!(stage.await_condition("Provisioning", "UntestedKarpenter").contains("1.99"));
        let contested = stage.await_condition("Uncontested", "KarpenterSettings");
        for setting in ["SpotToSpotConsolidation", "WhenEmpty", "BATCH_IDLE_DURATION"] {
            assert!(contested.contains(setting), "{contested}");
        }
        stage.set(json!({"provisioning": {"allowUntestedKarpenter": true}}));
        stage.await_condition("Provisioning", "Provisioning");

        stage.set(json!({"prefer": "speed"}));
        assert!(stage.await_condition("Ready", "InvalidSettings").contains("\"speed\""));
    });
}

#[test]
fn leaves_pods_to_a_heavier_node_pool_that_has_not_opted_in() {
    perform(&small_market(), brisk(), |stage| {
        let mut heavier = node_pool("batch", json!([]));
        heavier["spec"]["weight"] = json!(50);
        heavier["spec"]["template"]["spec"]["taints"] =
            json!([{"key": "batch", "effect": "NoSchedule"}]);
        stage.api.create(Api::NODE_POOLS, heavier);
        let _replica = stage.open(small_nodes(), json!({}));
        let mut job = deployment("job", 1, "3", "1Gi");
        job["spec"]["template"]["spec"]["tolerations"] =
            json!([{"key": "batch", "operator": "Exists"}]);
        stage.api.create_all(Api::DEPLOYMENTS, [job, deployment("web", 1, "3500m", "1Gi")]);

        stage.await_pods(2);
        assert_eq!(stage.sold(), (1, 1));
        let pools = stage
            .karpenter
            .launches()
            .into_iter()
            .map(|l| l.labels["karpenter.sh/nodepool"].clone());
        assert_eq!(pools.collect::<Vec<_>>(), ["default", "batch"]);
    });
}

#[test]
fn notices_when_karpenter_undoes_a_plan() {
    perform(&small_market(), patient(), |stage| {
        let on_demand = json!([{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}]);
        let mut pool = node_pool("default", on_demand);
        pool["spec"]["disruption"] = json!({"consolidateAfter": "0s"});
        let _replica = stage.open(pool, json!({}));
        assert!(
            stage.await_condition("Uncontested", "KarpenterSettings").contains("on-demand nodes")
        );
        stage.web(1);

        assert!(stage.await_event("Undone").contains("consolidated it"));
        assert_eq!(stage.karpenter.launches()[0].instance_type, "c7a.xlarge");
    });
}
