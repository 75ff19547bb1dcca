//! PredictiveScalers with a real API server, Prometheus and Karpenter, under the chart's RBAC.
//!
//! The parts share one cluster, since starting it takes longer than any of them.

mod guards;
mod join;
mod keda;
mod stage;

use std::thread;

use self::stage::Stage;

#[test]
fn scalers_follow_demand_hold_on_bad_data_and_have_nodes_launched_ahead() {
    let (mut stage, mut leader) = Stage::after_an_upgrade_without_the_crd();
    let follower = stage.replica("spotwright-1");
    thread::scope(|parts| {
        parts.spawn(|| join::nodes_come_before_their_pods_and_go_if_those_do_not(&stage));
        guards::create(&stage);
        guards::demand_scales_deployments_and_stateful_sets(&stage, &leader);
        guards::bad_data_and_other_controllers_stop_scaling_down(&stage);
        guards::rights_reach_only_the_replicas_of_listed_namespaces(&stage);
        keda::a_follower_serves_the_forecast_to_a_trigger_with_the_token(&follower);
    });
    guards::a_new_leader_keeps_what_was_learned_and_holds_while_prometheus_is_down(
        &mut stage,
        &mut leader,
        &follower,
    );
}
