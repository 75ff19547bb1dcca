//! Nodes for forecast replicas, against a twin that has none.

use std::time::{Duration, Instant};

use spotwright_tests::cluster::{Api, Arrival, PATIENCE, Ramp, wait_for, wait_until};

use crate::environment::Environment;

/// Longer than a boot, so that there are moments when the only empty node is one launched ahead.
const SECONDS_PER_REPLICA: f64 = 12.0;

pub fn nodes_come_before_their_pods_and_go_if_those_do_not(env: &Environment) {
    let ramp = Ramp(env.api.clone());
    wait_until("the first pods", || {
        [Ramp::AHEAD, Ramp::PLAIN].iter().all(|s| ramp.arrivals(s).len() == 1)
    });
    let began = Instant::now();
    *env.load.lock().unwrap() =
        Box::new(move || began.elapsed().as_secs_f64() / SECONDS_PER_REPLICA);
    ramp.scale_every(Duration::from_secs(1));

    // Each side's nth pod is created for the same load.
    wait_for("a node that comes before its pod, and spares it a wait", PATIENCE, || {
        let mut twins = ramp.arrivals(Ramp::AHEAD).into_iter().zip(ramp.arrivals(Ramp::PLAIN));
        twins.find(|(ahead, plain)| {
            ahead.claimed < ahead.created
                && ahead.bound < plain.bound
                && ahead.wait() < plain.wait()
        })
    });
    let follows_its_pod = |arrival: &Arrival| arrival.claimed >= arrival.created;
    assert!(ramp.arrivals(Ramp::PLAIN).iter().all(follows_its_pod));
    let told = env.await_event(Ramp::AHEAD, "LaunchedAhead");
    assert!(told.contains("default/Deployment/ahead is forecast to need"), "{told}");

    // The demand that the next node is launched for never comes. That of an older one may be a moment away.
    let (older, _) = ramp.unmatched(Ramp::AHEAD);
    wait_until("a node with no pod to come", || {
        let (empty, waiting) = ramp.unmatched(Ramp::AHEAD);
        assert!(empty.len() <= waiting + 2, "{empty:?} are over the budget");
        empty.iter().filter(|claim| !older.contains(claim)).count() > waiting
    });
    for side in [Ramp::AHEAD, Ramp::PLAIN] {
        env.api.delete(Api::PREDICTIVE_SCALERS, side);
    }
    let told = env.await_event(Ramp::AHEAD, "NodeClaimDeleted");
    assert!(told.contains("did not come"), "{told}");

    // Neither Karpenter nor we bought a second node for a pod that had one coming.
    let launches = env.karpenter.launches();
    let of_side = launches.iter().filter(|launch| launch.node_pool() == Ramp::AHEAD);
    assert!(of_side.count() as u64 <= env.replicas(Ramp::AHEAD) + 2, "{launches:?}");
}
