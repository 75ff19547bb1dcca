//! Whatever dies or hangs, every pod gets a node, and no node is leaked or bought twice.

use chrono::{DateTime, TimeDelta, Utc};
use futures::StreamExt;
use kube::api::WatchParams;
use serde_json::json;
use spotwright_k8s::crds::karpenter::NodeClaim;
use spotwright_tests::Json;
use spotwright_tests::cluster::objects::{amd64_spot, node_pool, small_nodes};
use spotwright_tests::cluster::{Api, Effect, Fault, KarpenterSettings, wait_until};

use crate::environment::*;

/// Calls `start`, then `stop` as soon as a NodeClaim changes. Polling would be too slow.
fn on_first_claim(env: &Environment, start: impl FnOnce(), stop: impl FnOnce()) {
    let claims = kube::Api::<NodeClaim>::all(env.api.client());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let version =
            claims.list(&Default::default()).await.unwrap().metadata.resource_version.unwrap();
        let mut changes = claims.watch(&WatchParams::default(), &version).await.unwrap().boxed();
        start();
        while !matches!(changes.next().await.unwrap().unwrap(), kube::api::WatchEvent::Added(_)) {}
        stop();
    });
}

#[test]
fn we_are_killed_before_during_and_after_creating_claims() {
    with_karpenter(short_window().booting_in(5), |env| {
        let mut replica = env.start_provisioner(small_nodes(), json!({}));
        env.create_web(2);
        replica.process.kill();
        env.await_pods(2);
        assert_eq!(env.sold(), (0, 2));

        // Nobody comes back, so Karpenter buys what we had not got to.
        replica = env.replica("spotwright-0");
        wait_until("a leader", || replica.leads());
        on_first_claim(env, || env.api.scale("web", 42), || replica.process.kill());
        env.await_pods(42);
        let (ours, karpenters) = env.sold();
        assert!(ours > 0 && ours + karpenters == 42, "{ours} and {karpenters}");

        // We come back while our nodes boot, and must recognise them.
        replica = env.replica("spotwright-0");
        wait_until("a leader", || replica.leads());
        env.api.scale("web", 45);
        env.await_claims(45);
        replica.process.kill();
        let _replica = env.replica("spotwright-0");
        env.await_pods(45);
        env.assert_no_waste();
    });
}

#[test]
fn the_leader_is_killed_or_frozen() {
    with_karpenter(long_window(), |env| {
        let mut first = env.start_provisioner(small_nodes(), json!({}));
        let mut second = env.replica("spotwright-1");
        env.create_web(2);
        env.await_pods(2);
        assert_eq!(second.metric("spotwright_node_claims_created_total", ""), 0.0);

        // A leader that wakes after its Lease has passed on must not act on the pods that it finds.
        first.process.signal("STOP");
        wait_until("the second to lead", || second.leads());
        env.api.scale("web", 4);
        first.process.signal("CONT");
        env.await_pods(4);
        assert!(!first.leads());
        assert_eq!(second.metric("spotwright_node_claims_created_total", ""), 2.0);

        env.api.scale("web", 6);
        env.await_claims(6);
        second.process.kill();
        wait_until("the first to lead again", || first.leads());
        env.api.scale("web", 7);
        env.await_pods(7);
        assert_eq!(env.sold(), (7, 0));
        env.assert_no_waste();
    });
}

#[test]
fn the_api_server_restarts_in_the_middle_of_a_scale_up() {
    with_karpenter(long_window().booting_in(3), |env| {
        let mut replica = env.start_provisioner(small_nodes(), json!({}));
        env.create_web(4);
        wait_until("a claim", || !env.claims().is_empty());
        env.cluster.start_api_server();
        env.await_pods(4);

        env.await_condition("Provisioning", "Provisioning");
        let before = env.sold().0;
        env.api.scale("web", 6);
        env.await_pods(6);
        assert_eq!(env.sold().0, before + 2);
        env.assert_no_waste();
        assert!(replica.process.exit_status().is_none());
    });
}

fn our_launches(effect: Effect) {
    with_karpenter(short_window(), |env| {
        let claims_with = Some("spotwright.io/policy".into());
        env.karpenter.set_faults(&[Fault { effect, claims_with, ..Fault::default() }]);
        let replica =
            env.start_provisioner(small_nodes(), json!({"provisioning": {"launchTimeout": "3s"}}));
        env.create_web(2);

        env.await_condition("Provisioning", "LaunchesStuck");
        env.await_pods(2);
        assert_eq!(env.sold(), (0, 2));
        assert_eq!(replica.metric("spotwright_node_claims_deleted_total", "stuck"), 2.0);
        env.assert_no_waste();
    });
}

#[test]
fn our_launches_fail() {
    our_launches(Effect::Fail);
}

#[test]
fn our_launches_hang() {
    our_launches(Effect::Hang);
}

#[test]
fn karpenter_claims_first() {
    with_karpenter(KarpenterSettings::default().booting_in(8), |env| {
        let unheld = json!({"provisioning": {"batchIdle": "4s", "hold": false}});
        let _replica = env.start_provisioner(small_nodes(), unheld);
        env.create_web(3);
        env.await_pods(3);
        assert_eq!(env.sold(), (0, 3));
        env.assert_no_waste();
    });
}

#[test]
fn we_are_killed_in_a_hold() {
    with_karpenter(held_window(), |env| {
        let mut replica =
            env.start_provisioner(small_nodes(), json!({"provisioning": {"batchIdle": "15s"}}));
        env.await_condition("Provisioning", "Provisioning");
        // The log also has the refusals of earlier tests on this cluster.
        let refusals = || env.karpenter.process.log().matches("Spotwright is planning").count();
        let earlier = refusals();
        env.create_web(2);
        wait_until("a refusal", || refusals() > earlier);
        replica.process.kill();
        let killed = Utc::now();

        env.await_pods(2);
        assert_eq!(env.sold(), (0, 2));
        // What bounds the wait is the deadline that was left behind, and Karpenter's retry after 10 s.
        let hold = env.api.get(Api::CONFIG_MAPS, "spotwright-hold");
        let deadline: DateTime<Utc> = hold["data"]["default"].text().parse().unwrap();
        assert!(deadline - killed <= TimeDelta::seconds(7), "{hold}");
    });
}

#[test]
fn we_are_killed_when_some_pods_have_landed_and_the_others_nodes_are_late() {
    with_karpenter(held_window().booting_in(3), |env| {
        let late = Some("c6id.xlarge".into());
        let fault =
            Fault { effect: Effect::NeverRegister, instance_type: late, ..Fault::default() };
        env.karpenter.set_faults(&[fault]);
        let mut pool = small_nodes();
        pool["spec"]["disruption"] =
            json!({"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
        let mut replica = env.start_provisioner(pool, json!({}));
        env.api.create_all(Api::DEPLOYMENTS, opposite_preferences());
        wait_until("a pod to land", || env.api.bound_pods() > 0);
        replica.process.kill();
        assert!(!env.api.list(GUARDS).is_empty());
        env.karpenter.set_faults(&[]);

        for pod in env.await_pods(8) {
            let node = env.api.get(Api::NODES, pod["spec"]["nodeName"].text());
            assert!(!node["spec"]["taints"].to_string().contains("spotwright.io"), "{node}");
        }
        env.expire_guards();
        env.await_no_reservation();
        wait_until("the empty nodes to go", || env.api.list(Api::NODES).len() == 8);
    });
}

#[test]
fn we_are_killed_in_a_wave_and_nobody_comes_back() {
    with_karpenter(held_window().booting_in(3), |env| {
        let mut pool = node_pool("default", amd64_spot());
        pool["spec"]["disruption"] = json!({"consolidateAfter": "0s"});
        let mut replica = env.start_provisioner(pool, json!({"rebalancing": {"after": "1s"}}));
        env.create_web(5);
        env.await_pods(5);
        env.api.scale("web", 1);
        wait_until("a guard", || !env.api.list(GUARDS).is_empty());
        replica.process.kill();

        env.expire_guards();
        env.await_claims(1);
        env.await_pods(1);
        env.await_no_reservation();
        assert_eq!(env.api.count(Api::NODES, |node| node["spec"]["unschedulable"] == true), 0);
        env.api.scale("web", 7);
        env.await_pods(7);
    });
}
