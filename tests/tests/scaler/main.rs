//! PredictiveScalers with a real API server, Prometheus and Karpenter, under the chart's RBAC.
//!
//! The parts below share one cluster, since starting it takes longer than any of them.

mod environment;
mod floor;
mod guards;
mod join;
mod keda;
mod speed;

use std::thread;

use self::environment::Environment;

#[test]
fn scalers_follow_demand_hold_on_bad_data_and_have_nodes_launched_ahead() {
    let (mut env, mut leader) = Environment::after_an_upgrade_without_the_crd();
    let follower = env.replica("spotwright-1");
    thread::scope(|parts| {
        parts.spawn(|| join::nodes_come_before_their_pods_and_go_if_those_do_not(&env));
        guards::create(&env);
        guards::demand_scales_deployments_and_stateful_sets(&env, &leader);
        guards::bad_data_and_other_controllers_stop_scaling_down(&env);
        guards::rights_reach_only_the_replicas_of_listed_namespaces(&env);
        keda::a_follower_serves_the_forecast_to_a_trigger_with_the_token(&follower);
    });
    guards::a_new_leader_keeps_what_was_learned_and_holds_while_prometheus_is_down(
        &mut env,
        &mut leader,
        &follower,
    );
}
