use std::time::Duration;

use spotwright_control::scaling::{Method, Observation, Reason};

use crate::workload::{METHODS, Workload, minute, noise};

#[test]
fn a_steady_load_runs_within_the_hpas_tolerance_of_the_target() {
    for method in METHODS {
        for (target, start) in [(0.75, 1), (0.75, 100), (0.5, 100), (0.9, 1)] {
            let mut workload = Workload::new(method, start);
            workload.settings.target_cpu = target;
            let decision = workload.run([300.0; 200]);
            let ratio = 30.0 / f64::from(decision.replicas) / target;
            assert!((0.88..=1.1).contains(&ratio), "{method:?} {target} {start}: {decision:?}");
            assert_eq!(decision.reason, Reason::Steady);
        }
    }
}

#[test]
fn a_surge_is_met_at_once_although_cpu_use_stops_at_the_limit() {
    for method in METHODS {
        let mut workload = Workload::new(method, 2);
        workload.run([10.0; 5]);
        let decision = workload.step(100.0);
        assert!(decision.replicas >= 13, "{decision:?}");
        assert_eq!(decision.reason, Reason::ScaleUp);
    }
}

#[test]
fn replicas_go_only_after_the_cooldown() {
    for method in METHODS {
        let mut workload = Workload::new(method, 14);
        let before = workload.run([100.0; 8]);
        for _ in 0..before.cooldown.as_secs() / 60 {
            let decision = workload.step(0.0);
            assert_eq!(
                (decision.replicas, decision.reason),
                (before.replicas, Reason::CoolingDown)
            );
        }
        let decision = workload.step(0.0);
        assert!(decision.replicas < before.replicas, "{decision:?}");
    }
}

#[test]
fn a_noisy_load_gets_more_headroom_than_a_steady_one() {
    let after = |width| Workload::new(Method::Spotwright, 20).run(noise(100.0, width).take(500));
    let (steady, noisy) = (after(1.0), after(50.0));
    assert!(noisy.replicas > steady.replicas && noisy.target_cpu < steady.target_cpu - 0.05);
}

#[test]
fn a_rising_load_asks_for_nodes_before_it_asks_for_pods() {
    for method in METHODS {
        let decision = Workload::new(method, 5).run((1..=70).map(|at| 8.0 * f64::from(at)));
        assert!(decision.replicas_ahead > decision.replicas, "{decision:?}");
    }
}

#[test]
fn a_burst_that_comes_in_every_third_hour_is_prepared_for() {
    let mut workload = Workload::new(Method::Spotwright, 3);
    let rate =
        |(at, usual): (usize, f64)| if (29..35).contains(&(at % 180)) { 100.0 } else { usual };
    let quiet = workload.run(noise(20.0, 1.0).enumerate().map(rate).take(48 * 60 + 15));
    let warned = workload.run(noise(20.0, 1.0).take(13));
    assert!(quiet.replicas <= 4 && warned.replicas >= 10, "{quiet:?} {warned:?}");
}

#[test]
fn faster_nodes_need_fewer_replicas() {
    for method in METHODS {
        let mut workload = Workload::new(method, 40);
        let slow = workload.run([300.0; 10]).replicas;
        let mut moved = workload.clone();
        moved.speed = 2.0;
        assert!(moved.run([300.0; 10]).replicas.abs_diff(slow / 2) <= 2, "{method:?}");

        let added = |speed| {
            let seen = Observation { planned_node_speed: speed, ..workload.observation(450.0) };
            workload.clone().see(&seen).replicas - slow
        };
        assert!(added(Some(2.0)) * 3 < added(None) * 2, "{method:?}");
    }
}

#[test]
fn cheaper_requests_are_learned_under_a_target_above_the_cpu_request() {
    let mut workload = Workload::new(Method::Spotwright, 20);
    workload.settings.target_cpu = 3.0;
    let [before, after] = [60.0, 30.0].map(|busy| {
        for _ in 0..600 {
            workload.see(&Observation { busy_pods: Ok(busy), ..workload.observation(100.0) });
        }
        workload.replicas
    });
    assert!(after <= before / 2 + 1, "{before} {after}");
}

#[test]
fn cpu_use_that_lags_the_rate_adds_no_replicas() {
    let replica_minutes = |lag: f64| -> u32 {
        let mut workload = Workload::new(Method::Spotwright, 30);
        let rates: Vec<f64> = noise(200.0, 60.0).take(1000).collect();
        let step = |[last, rate]: &[f64; 2]| {
            let busy_pods = Ok((rate + lag * (last - rate)) / 10.0);
            workload.see(&Observation { busy_pods, ..workload.observation(*rate) }).replicas
        };
        rates.array_windows().map(step).sum()
    };
    assert!(replica_minutes(0.5) <= replica_minutes(0.0) * 101 / 100);
}

#[test]
fn idle_overhead_is_not_taken_for_the_cost_of_a_request() {
    let mut workload = Workload::new(Method::Spotwright, 1);
    let idle = Observation { busy_pods: Ok(0.05), ..workload.observation(0.02) };
    (0..30).for_each(|_| assert_eq!(workload.see(&idle).reason, Reason::FollowingCpu));
    assert_eq!(workload.step(6.0).replicas, 1);
}

#[test]
fn the_limits_hold_and_are_named() {
    let mut workload = Workload::new(Method::Spotwright, 5);
    (workload.settings.min_replicas, workload.settings.max_replicas) = (3, 8);
    let high = workload.run([30.0, 500.0]);
    assert_eq!((high.replicas, high.replicas_ahead, high.reason), (8, 8, Reason::AtMaximum));
    let low = workload.run([1.0; 100]);
    assert_eq!((low.replicas, low.reason), (3, Reason::AtMinimum));
    workload.replicas = 0;
    let off = workload.step(500.0);
    assert_eq!((off.replicas, off.replicas_ahead, off.reason), (0, 0, Reason::Suspended));
}

#[test]
fn a_second_call_within_an_interval_does_not_shorten_the_cooldown() {
    let mut workload = Workload::new(Method::Spotwright, 14);
    let before = workload.run([100.0; 5]).replicas;
    let idle = workload.observation(0.0);
    for _ in 0..10 {
        assert_eq!(workload.scaler.decide(&idle, minute(6), &workload.settings).replicas, before);
    }
}

#[test]
fn lare_lowers_its_target_as_volatility_rises() {
    let mut workload = Workload::new(Method::Lare, 20);
    workload.run(noise(100.0, 10.0).take(300));
    let calm = workload.run(noise(100.0, 0.1).take(12)).target_cpu;
    let wild = workload.run(noise(100.0, 90.0).take(12)).target_cpu;
    assert!((0.8..0.95).contains(&calm) && (0.5..0.55).contains(&wild), "{calm} {wild}");
}

#[test]
fn lare_cools_down_for_longer_under_a_rising_trend_that_it_trusts() {
    let cooldown = |shape: fn(f64) -> f64| {
        let rates = noise(500.0, 5.0).zip(0..300).map(|(rate, at)| rate + shape(at.into()));
        Workload::new(Method::Lare, 20).run(rates).cooldown
    };
    assert_eq!(cooldown(|at| at), Duration::from_secs(60 * 60));
    assert_eq!(cooldown(|at| -at), Duration::from_secs(60));
    // The residuals of a wave follow each other, so Durbin-Watson rejects its line.
    assert_eq!(cooldown(|at| at + 100.0 * (at / 3.0).sin()), Duration::from_secs(5 * 60));
}
