//! Our claims, as Karpenter's own AWS provider launches them on a simulated EC2.

use serde_json::json;
use spotwright_tests::cluster::objects::{name, small_nodes};
use spotwright_tests::cluster::{Effect, Fault, KarpenterSettings, wait_until};

use crate::environment::*;

#[test]
fn nodes_launch_together_and_survive_an_interruption_and_an_empty_pool() {
    // `tests/bench controller` asks for 100, which swamp the API server of a busy machine.
    let nodes: usize = std::env::var("SPOTWRIGHT_EC2_NODES").map_or(20, |own| own.parse().unwrap());
    with_karpenter(KarpenterSettings { on_ec2: true, ..held_window() }, |env| {
        let mut pool = small_nodes();
        pool["spec"]["template"]["spec"]["nodeClassRef"] =
            json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
        let replica = env.start_provisioner(pool, json!({"provisioning": {"batchIdle": "3s"}}));
        env.await_condition("Provisioning", "Provisioning");
        let before = env.karpenter.ec2_calls("CreateLaunchTemplate");
        env.create_web(nodes as u32);

        env.await_pods(nodes);
        assert_eq!(env.sold(), (nodes, 0));
        assert_eq!(replica.metric("spotwright_node_claims_deleted_total", "stuck"), 0.0);
        env.await_condition("Provisioning", "Provisioning");
        env.assert_no_waste();
        let templates = env.karpenter.ec2_calls("CreateLaunchTemplate") - before;
        assert!(templates <= 5.0, "{templates} launch templates");

        let empty = Some("c7a.xlarge".into());
        let fault = Fault { effect: Effect::NoCapacity, instance_type: empty, ..Fault::default() };
        env.karpenter.set_faults(&[fault]);
        env.karpenter.interrupt(name(&env.claims()[0]));
        wait_until("a replacement", || env.karpenter.launches().len() > nodes);
        env.await_pods(nodes);
    });
}
