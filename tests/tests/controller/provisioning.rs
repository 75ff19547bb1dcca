//! The nodes launched are the plan's, the pods land on them, and Karpenter leaves them be.

use serde_json::json;
use spotwright_optimizer::label;
use spotwright_tests::cluster::objects::{
    amd64_spot, deployment, hpa, name, node_pool, small_nodes, with_pod_spec,
};
use spotwright_tests::cluster::{Api, Chart, wait_until};
use spotwright_tests::{Json, Run, flag, made_up_offers, spotwright};

use crate::environment::*;

#[test]
fn launches_the_command_lines_plan_for_one_shape() {
    let ireland = made_up_offers();
    let plan = "plan --pods=50 --cpu=1 --memory=2Gi --capacity-type=spot --timeout=30s -o=json";
    let as_in_policy = "--objective=work-per-dollar --max-pool-share=1 --spread-replicas=false";
    let offline =
        mix_of(&spotwright().words(plan).words(as_in_policy).arg(flag("market", &ireland)).json());

    with_karpenter_selling(&ireland, long_window(), |env| {
        // Each of these drifts or blocks a claim that does not copy it as Karpenter would.
        let mut pool = node_pool("default", amd64_spot());
        let template = &mut pool["spec"]["template"];
        template["metadata"] =
            json!({"labels": {"team": "shop"}, "annotations": {"owner": "shop"}});
        template["spec"]["taints"] = json!([{"key": "shop", "effect": "NoSchedule"}]);
        template["spec"]["expireAfter"] = json!("100h");
        template["spec"]["requirements"].as_array_mut().unwrap().extend([
            json!({"key": "tier", "operator": "In", "values": ["gold", "silver"]}),
            json!({"key": label::INSTANCE_TYPE, "operator": "Exists", "minValues": 5}),
        ]);
        let replica = env.start_provisioner(pool, json!({"timeout": "8s"}));
        let spec = json!({"tolerations": [{"key": "shop", "operator": "Exists"}], "nodeSelector": {"tier": "silver"}});
        env.api.create(Api::DEPLOYMENTS, with_pod_spec(deployment("web", 50, "1", "2Gi"), spec));

        let pods = env.await_pods(50);
        assert_eq!(env.mix(0), offline);
        assert_eq!(env.planned_mix(), offline);
        assert!(pods.iter().all(|pod| !pod["spec"].to_string().contains("spotwright.io")));
        env.assert_no_waste();
        let claim = env.claims().remove(0);
        assert_eq!(claim["metadata"]["labels"]["team"], "shop");
        assert_eq!(claim["metadata"]["annotations"]["owner"], "shop");
        assert_eq!(claim["spec"]["expireAfter"], "100h");
        let created = replica.metric("spotwright_node_claims_created_total", "provisioning");
        assert_eq!((created as usize, 0), env.sold());
        assert_eq!(replica.metric("spotwright_controller_errors_total", ""), 0.0);
        assert!(env.await_event("Claimed").contains("for 50 pods"));

        // Our nodes are Karpenter's own: an edit of the template drifts them.
        env.patch_pool(json!({"template": {"metadata": {"labels": {"team": "sales"}}}}));
        let status = || env.api.get(Api::NODE_CLAIMS, name(&claim))["status"].to_string();
        wait_until("drift", || status().contains("NodePoolDrifted"));
    });
}

#[test]
fn a_mixed_plan_stands_under_both_consolidation_policies() {
    let ireland = made_up_offers();
    with_karpenter_selling(&ireland, long_window(), |env| {
        let mut pool = node_pool("default", amd64_spot());
        pool["spec"]["disruption"] =
            json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s"});
        env.api.create(Api::DAEMON_SETS, agent(json!([{"operator": "Exists"}])));
        let _replica = env.start_provisioner(pool, json!({}));
        let mixed = [
            deployment("api", 9, "1500m", "1Gi"),
            deployment("cache", 5, "500m", "6Gi"),
            deployment("worker", 14, "700m", "1500Mi"),
        ];
        env.api.create_all(Api::DEPLOYMENTS, mixed);

        let planned = env.planned_mix();
        let nodes = planned.values().sum::<u64>() as usize;
        env.await_pods(28 + nodes);
        env.await_no_reservation();
        assert_eq!((env.mix(0), env.sold()), (planned, (nodes, 0)));
        env.assert_no_waste();

        let default = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized"});
        env.patch_pool(json!({"disruption": default}));
        wait_until("only candidates", || env.api.all_hold(Api::NODE_CLAIMS, "Consolidatable"));
        env.karpenter.await_consolidation();
        assert_eq!(env.sold(), (nodes, 0));
        env.assert_no_waste();
        env.await_condition("Uncontested", "NoConflictFound");
    });
}

#[test]
fn pods_land_on_the_nodes_bought_for_their_preference_while_karpenter_is_held() {
    with_karpenter(held_window().booting_in(12), |env| {
        let _replica = env.start_provisioner(small_nodes(), held());
        env.await_condition("Holding", "Holding");
        env.api.create_all(Api::DEPLOYMENTS, opposite_preferences());

        env.await_pods(8);
        assert_eq!(env.node_labels_of("proxy", label::INSTANCE_TYPE), ["c6in.xlarge"; 4]);
        assert_eq!(env.node_labels_of("store", label::INSTANCE_TYPE), ["c6id.xlarge"; 4]);
        assert_eq!(env.sold(), (8, 0));
        env.await_no_reservation();
        env.assert_no_waste();
    });
}

#[test]
fn reserved_nodes_strand_no_pod_and_do_not_last_if_we_die() {
    with_karpenter(held_window().booting_in(6), |env| {
        let mut pool = small_nodes();
        pool["spec"]["disruption"] =
            json!({"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
        let mut replica = env.start_provisioner(pool, json!({}));
        env.api.create_all(Api::DEPLOYMENTS, opposite_preferences());
        env.await_claims(8);
        replica.process.kill();

        env.await_pods(8);
        env.expire_guards();
        env.await_no_reservation();
        env.await_claims(8);
    });
}

#[test]
fn a_reservation_never_keeps_a_daemon_set_off_a_node() {
    with_karpenter(long_window(), |env| {
        env.api.create(Api::DAEMON_SETS, agent(json!([])));
        let _replica = env.start_provisioner(small_nodes(), json!({}));
        assert!(
            env.await_condition("Steering", "DaemonSetsIntolerant").contains("DaemonSet/agent")
        );
        env.api.create_all(Api::DEPLOYMENTS, opposite_preferences());

        env.await_pods(16);
        assert_eq!(env.sold(), (8, 0));
    });
}

#[test]
fn without_the_right_to_patch_pods_nodes_are_claimed_unreserved() {
    with_karpenter(long_window(), |env| {
        Chart::install(env.cluster, &["steering=false"]);
        let _replica = env.start_provisioner(small_nodes(), json!({}));
        env.api.create_all(Api::DEPLOYMENTS, opposite_preferences());

        env.await_pods(8);
        assert_eq!(env.sold(), (8, 0));
        assert!(env.await_condition("Steering", "Refused").contains("forbidden"));
        Chart::install(env.cluster, &["steering=true"]);
    });
}

#[test]
fn a_new_node_pool_is_only_observed_by_default() {
    with_karpenter(short_window(), |env| {
        let replica = env.start_provisioner(small_nodes(), json!({"mode": null}));
        env.await_condition("Provisioning", "Observing");
        env.api.create_all(Api::DEPLOYMENTS, [deployment("web", 3, "3", "1Gi")]);

        assert_eq!(env.planned_mix(), mix([("c7a.xlarge euw1-az1 spot", 3)]));
        let plan = env.status()["lastPlan"].take();
        // Twice the score for 0.06 against 0.05.
        assert_eq!(plan["gainPercent"], 66.7);
        assert!(plan["summary"].text().starts_with("Would claim 3 spot c7a.xlarge"));
        env.await_pods(3);
        assert_eq!((env.mix(0), env.sold()), (mix([("m5a.xlarge euw1-az1 spot", 3)]), (0, 3)));
        assert_eq!(replica.metric("spotwright_karpenter_node_claims_total", ""), 3.0);

        let table = env.cluster.kubectl("get spotpolicies").succeeds();
        assert!(["GAIN%", "Observe", "66.7"].iter().all(|cell| table.contains(cell)), "{table}");
    });
}

#[test]
fn under_the_defaults_only_an_autoscaled_workload_gets_the_faster_type() {
    with_karpenter(long_window(), |env| {
        let _replica = env.start_provisioner(small_nodes(), json!({}));
        env.api.create(Api::HPAS, hpa("scaled", "scaled", 5));
        env.patch_policy(json!({"objective": null, "maxPoolShare": null, "spreadReplicas": null}));
        env.create_web(1);
        env.await_pods(1);
        assert_eq!(env.mix(0), mix([("m5a.xlarge euw1-az1 spot", 1)]));

        env.api.create(Api::DEPLOYMENTS, deployment("scaled", 1, "3", "1Gi"));
        env.await_pods(2);
        let both = [("c7a.xlarge euw1-az1 spot", 1), ("m5a.xlarge euw1-az1 spot", 1)];
        assert_eq!(env.mix(0), mix(both));
    });
}
