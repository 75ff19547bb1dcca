//! Failed launches and interruptions change the next plan.

use serde_json::json;
use spotwright_optimizer::Bytes;
use spotwright_tests::cluster::objects::{deployment, name, node_pool, small_nodes};
use spotwright_tests::cluster::{Api, Effect, Fault, wait_until};

use crate::environment::*;

const BEST: &str = "c7a.xlarge euw1-az1 spot";
const SECOND: &str = "c7a.xlarge euw1-az2 spot";

fn learned(env: &Environment) -> String {
    env.status()["learned"].to_string()
}

#[test]
fn a_launch_with_no_capacity_is_planned_again_at_once() {
    with_karpenter(long_window(), |env| {
        let zone =
            env.market.zones.iter().find(|zone| zone.id.0 == "euw1-az1").map(|z| z.name.clone());
        let (effect, instance_type) = (Effect::NoCapacity, Some("c7a.xlarge".into()));
        env.karpenter.set_faults(&[Fault { effect, instance_type, zone, ..Fault::default() }]);
        let replica = env.start_provisioner(small_nodes(), json!({}));
        env.create_web(3);

        env.await_pods(3);
        assert_eq!((env.mix(0), env.sold()), (mix([(SECOND, 3)]), (3, 0)));
        wait_until("the status", || learned(env).contains("c7a.xlarge in euw1-az1 is set aside"));
        assert_eq!(replica.metric("spotwright_launch_failures_total", ""), 3.0);
    });
}

#[test]
fn an_interrupted_pool_is_avoided_after_a_restart_until_the_interruptions_fade() {
    with_karpenter(long_window(), |env| {
        let mut replica = env.start_provisioner(small_nodes(), json!({}));
        env.create_web(4);
        env.await_pods(4);
        for claim in &env.claims()[..2] {
            env.karpenter.interrupt(name(claim));
        }
        wait_until("new nodes", || env.sold().0 == 6);
        env.await_pods(4);
        assert_eq!(env.mix(4), mix([(SECOND, 2)]));
        // Each was reported on both the Node and the NodeClaim.
        assert_eq!(replica.metric("spotwright_interruptions_total", ""), 2.0);

        wait_until("the learned risk", || {
            learned(env).contains("euw1-az1 has a monthly risk of 12%")
        });
        assert!(replica.process.terminate().success());
        let _replica = env.replica("spotwright-1");
        env.api.scale("web", 5);
        env.await_pods(5);
        assert_eq!((env.mix(6), env.sold()), (mix([(SECOND, 1)]), (7, 0)));

        // A fresh Karpenter would be needed to buy there again so soon, so the plan is only observed.
        env.patch_policy(json!({"learning": {"halfLife": "1s"}, "mode": "Observe"}));
        wait_until("the learned risk to fade", || learned(env) == "null");
        env.api.scale("web", 6);
        wait_until("a plan", || env.status()["lastPlan"]["outcome"] == "Observed");
        assert_eq!(env.planned_mix(), mix([(BEST, 1)]));
    });
}

#[test]
fn a_storm_moves_pods_to_on_demand_and_they_return_step_by_step() {
    with_karpenter(long_window(), |env| {
        let _replica = env.start_provisioner(small_nodes(), json!({"maxPoolShare": 0.5}));
        env.create_web(4);
        env.await_pods(4);
        assert_eq!(env.mix(0), mix([(BEST, 2), (SECOND, 2)]));
        env.claims().iter().for_each(|claim| env.karpenter.interrupt(name(claim)));
        let capacity_types =
            |env: &Environment| env.node_labels_of("web", "karpenter.sh/capacity-type");
        wait_until("the pods to be on on-demand", || capacity_types(env) == ["on-demand"; 4]);
        env.await_pods(4);
        assert_eq!(env.sold(), (8, 0));

        // The cloud still has no capacity in the pools that it reclaimed.
        env.patch_policy(json!({
            "exclude": ["c7a.*"],
            "maxPoolShare": 1,
            "learning": {"halfLife": "20s"},
            "rebalancing": {"enabled": true, "after": "1s", "maxNodes": 2},
        }));
        env.patch_pool(json!({"disruption": {"budgets": [{"nodes": "2"}]}}));
        wait_until("the pods to be back on spot", || capacity_types(env) == ["spot"; 4]);
        env.await_pods(4);
        let back: Vec<_> =
            env.karpenter.launches().into_iter().skip(8).map(|l| l.capacity_type).collect();
        assert_eq!(back, ["spot"; 4]);
        assert!(env.events("Rebalanced").len() >= 2);
    });
}

#[test]
fn memory_that_nodes_really_have_is_planned_on() {
    with_karpenter(short_window(), |env| {
        let mut real = env.market.clone();
        let short = real.instance_types.iter_mut().find(|t| t.name == "c7a.xlarge").unwrap();
        short.kubelet.observed_memory = Some(Bytes::from_gib(5));
        env.karpenter.set_market(&real);
        let _replica = env.start_provisioner(node_pool("default", json!([])), json!({}));
        env.create_web(1);
        env.await_pods(1);
        wait_until("the node to be initialized", || {
            env.api.list(Api::NODES)[0].to_string().contains("initialized")
        });

        // By the formula this fits a c7a.xlarge.
        env.api.create(Api::DEPLOYMENTS, deployment("large", 1, "3", "5500Mi"));
        env.await_pods(2);
        assert_eq!(env.sold(), (2, 0));
        assert_eq!(env.karpenter.launches()[0].instance_type, "c7a.xlarge");
        assert!(env.events("LaunchFailed").is_empty());
        env.assert_no_waste();
    });
}
