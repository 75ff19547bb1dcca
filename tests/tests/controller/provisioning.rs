//! The nodes launched are the plan's, the pods land on them, and Karpenter leaves them be.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{deployment, has_condition, name, node_pool};
use spotwright_tests::cluster::{Api, Chart, KarpenterSettings, wait_until};
use spotwright_tests::{made_up_offers, spotwright};

use crate::stage::*;

const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

fn spot_pool() -> Value {
    node_pool(
        "default",
        json!([
            {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]},
            {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        ]),
    )
}

fn await_no_reservation(stage: &Stage) {
    let is_reserved = |node: &Value| node["spec"]["taints"].to_string().contains("spotwright.io");
    wait_until("our taints to go", || !stage.api.list(Api::NODES).iter().any(is_reserved));
}

#[test]
fn launches_the_command_lines_plan_for_one_shape() {
    let ireland = made_up_offers();
    let mut plan = spotwright();
    plan.args(["plan", "--pods=50", "--cpu=1", "--memory=2Gi", "--capacity-type=spot", "-o=json"]);
    let output = plan.args(["--timeout=30s", "--market"]).arg(&ireland).output().unwrap();
    let offline = mix_of(&serde_json::from_slice(&output.stdout).unwrap());

    perform(&ireland, patient(), |stage| {
        // Each of these drifts or blocks a claim that does not copy it as Karpenter would.
        let mut pool = spot_pool();
        let template = &mut pool["spec"]["template"];
        template["metadata"] =
            json!({"labels": {"team": "shop"}, "annotations": {"owner": "shop"}});
        template["spec"]["taints"] = json!([{"key": "shop", "effect": "NoSchedule"}]);
        template["spec"]["expireAfter"] = json!("100h");
        template["spec"]["requirements"].as_array_mut().unwrap().extend([
            json!({"key": "tier", "operator": "In", "values": ["gold", "silver"]}),
            json!({"key": INSTANCE_TYPE, "operator": "Exists", "minValues": 5}),
        ]);
        let replica = stage.open(pool, json!({"timeout": "8s"}));
        let mut web = deployment("web", 50, "1", "2Gi");
        web["spec"]["template"]["spec"]["tolerations"] =
            json!([{"key": "shop", "operator": "Exists"}]);
        web["spec"]["template"]["spec"]["nodeSelector"] = json!({"tier": "silver"});
        stage.api.create(Api::DEPLOYMENTS, web);

        let pods = stage.await_pods(50);
        assert_eq!(stage.mix(0), offline);
        assert_eq!(stage.planned_mix(), offline);
        assert!(pods.iter().all(|pod| !pod["spec"].to_string().contains("spotwright.io")));
        stage.assert_no_waste();
        let claim = stage.api.list(Api::NODE_CLAIMS).remove(0);
        assert_eq!(claim["metadata"]["labels"]["team"], "shop");
        assert_eq!(claim["metadata"]["annotations"]["owner"], "shop");
        assert_eq!(claim["spec"]["expireAfter"], "100h");
        let created = replica.metric("spotwright_node_claims_created_total", "provisioning");
        assert_eq!((created as usize, 0), stage.sold());
        assert_eq!(replica.metric("spotwright_controller_errors_total", ""), 0.0);
        assert!(stage.await_event("Claimed").contains("for 50 pods"));

        // Our nodes are Karpenter's own: an edit of the template drifts them.
        let edit = json!({"spec": {"template": {"metadata": {"labels": {"team": "sales"}}}}});
        stage.api.patch(Api::NODE_POOLS, "default", edit);
        wait_until("drift", || {
            stage.api.get(Api::NODE_CLAIMS, name(&claim))["status"]
                .to_string()
                .contains("NodePoolDrifted")
        });
    });
}

#[test]
fn a_mixed_plan_stands_under_both_consolidation_policies() {
    let ireland = made_up_offers();
    perform(&ireland, patient(), |stage| {
        let mut pool = spot_pool();
        pool["spec"]["disruption"] =
            json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s"});
        stage.api.create(DAEMON_SETS, agent(json!([{"operator": "Exists"}])));
        let _replica = stage.open(pool, json!({}));
        stage.api.create_all(
            Api::DEPLOYMENTS,
            [
                deployment("api", 9, "1500m", "1Gi"),
                deployment("cache", 5, "500m", "6Gi"),
                deployment("worker", 14, "700m", "1500Mi"),
            ],
        );

        let planned = stage.planned_mix();
        let nodes = planned.values().sum::<u64>() as usize;
        stage.await_pods(28 + nodes);
        await_no_reservation(stage);
        assert_eq!((stage.mix(0), stage.sold()), (planned, (nodes, 0)));
        stage.assert_no_waste();

        let default = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized"});
        stage.api.patch(Api::NODE_POOLS, "default", json!({"spec": {"disruption": default}}));
        let is_candidate = |claim: &Value| has_condition(claim, "Consolidatable", "True");
        wait_until("every node to be a candidate", || {
            stage.api.list(Api::NODE_CLAIMS).iter().all(is_candidate)
        });
        stage.karpenter.await_consolidation();
        assert_eq!(stage.sold(), (nodes, 0));
        stage.assert_no_waste();
        stage.await_condition("Uncontested", "NoConflictFound");
    });
}

fn rivals() -> [Value; 2] {
    [("proxy", "network"), ("store", "local-disk")].map(|(app, prefer)| {
        annotated(deployment(app, 4, "3", "1Gi"), json!({"spotwright.io/prefer": prefer}))
    })
}

#[test]
fn pods_land_on_the_nodes_bought_for_their_preference_even_if_we_die() {
    let slow_boot = KarpenterSettings { boot_delay: Duration::from_secs(6), ..brisk() };
    perform(&small_market(), slow_boot, |stage| {
        let mut replica = stage.open(small_nodes(), json!({}));
        stage.api.create_all(Api::DEPLOYMENTS, rivals());
        wait_until("the claims", || stage.api.list(Api::NODE_CLAIMS).len() == 8);
        replica.process.kill();

        stage.await_pods(8);
        assert_eq!(stage.node_labels_of("proxy", INSTANCE_TYPE), ["c6in.xlarge"; 4]);
        assert_eq!(stage.node_labels_of("store", INSTANCE_TYPE), ["c6id.xlarge"; 4]);
        assert_eq!(stage.sold(), (8, 0));

        // The taints that we left behind strand nobody: Karpenter provisions past them.
        stage.api.create(Api::DEPLOYMENTS, deployment("late", 1, "100m", "64Mi"));
        stage.await_pods(9);
        let _replica = stage.replica("spotwright-0");
        await_no_reservation(stage);
        stage.assert_no_waste();
    });
}

#[test]
fn a_reservation_never_keeps_a_daemon_set_off_a_node() {
    perform(&small_market(), patient(), |stage| {
        stage.api.create(DAEMON_SETS, agent(json!([])));
        let mut replica = stage.open(small_nodes(), json!({}));
        assert!(
            stage.await_condition("Steering", "DaemonSetsIntolerant").contains("DaemonSet/agent")
        );
        stage.api.create_all(Api::DEPLOYMENTS, rivals());
        wait_until("the claims", || stage.api.list(Api::NODE_CLAIMS).len() == 8);
        replica.process.kill();

        stage.await_pods(16);
        assert_eq!(stage.sold(), (8, 0));
    });
}

#[test]
fn without_the_right_to_patch_pods_nodes_are_claimed_unreserved() {
    perform(&small_market(), patient(), |stage| {
        Chart::install(stage.cluster, &["steering=false"]);
        let _replica = stage.open(small_nodes(), json!({}));
        stage.api.create_all(Api::DEPLOYMENTS, rivals());

        stage.await_pods(8);
        assert_eq!(stage.sold(), (8, 0));
        assert!(stage.await_condition("Steering", "Refused").contains("forbidden"));
        Chart::install(stage.cluster, &["steering=true"]);
    });
}

#[test]
fn a_new_node_pool_is_only_observed_by_default() {
    perform(&small_market(), brisk(), |stage| {
        let replica = stage.open(small_nodes(), json!({"mode": null}));
        stage.await_condition("Provisioning", "Observing");
        stage.api.create_all(Api::DEPLOYMENTS, [deployment("web", 3, "3", "1Gi")]);

        assert_eq!(stage.planned_mix(), mix([("c7a.xlarge euw1-az1 spot", 3)]));
        let plan = stage.status()["lastPlan"].take();
        // Twice the score for 0.06 against 0.05.
        assert_eq!(plan["gainPercent"], 66.7);
        assert!(plan["summary"].as_str().unwrap().starts_with("Would claim 3 spot c7a.xlarge"));
        stage.await_pods(3);
        assert_eq!((stage.mix(0), stage.sold()), (mix([("m5a.xlarge euw1-az1 spot", 3)]), (0, 3)));
        assert_eq!(replica.metric("spotwright_karpenter_node_claims_total", ""), 3.0);

        let table = stage.cluster.kubectl().args(["get", "spotpolicies"]).output().unwrap().stdout;
        let table = String::from_utf8(table).unwrap();
        assert!(["GAIN%", "Observe", "66.7"].iter().all(|cell| table.contains(cell)), "{table}");
    });
}
