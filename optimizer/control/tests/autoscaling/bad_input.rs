use std::time::Duration;

use spotwright_control::forecast::Forecast;
use spotwright_control::scaling::{Decision, Method, Observation, Reason, Scaler, Unusable};

use crate::workload::{METHODS, Workload, noise};

const FAULTS: [(Result<f64, Unusable>, Unusable); 8] = [
    (Err(Unusable::Unavailable), Unusable::Unavailable),
    (Err(Unusable::Empty), Unusable::Empty),
    (Err(Unusable::ManySeries), Unusable::ManySeries),
    (Err(Unusable::Gap), Unusable::Gap),
    (Err(Unusable::CounterReset), Unusable::CounterReset),
    (Ok(f64::NAN), Unusable::NotANumber),
    (Ok(f64::INFINITY), Unusable::NotANumber),
    (Ok(-1.0), Unusable::Negative),
];

#[track_caller]
pub fn assert_sane(decision: &Decision) {
    let Forecast { value, low, high } =
        decision.forecast.unwrap_or(Forecast { value: 0.0, low: 0.0, high: 0.0 });
    assert!([0.0, low, value, high, f64::MAX].is_sorted(), "{decision:?}");
    assert!(decision.target_cpu.is_finite() && decision.target_cpu > 0.0, "{decision:?}");
    assert!(decision.replicas_ahead >= decision.replicas, "{decision:?}");
}

#[test]
fn never_scales_down_on_an_unusable_measurement_and_says_why() {
    for method in METHODS {
        for (fault, why) in FAULTS {
            let mut workload = Workload::new(method, 14);
            let replicas = workload.run([100.0; 5]).replicas;
            let idle = workload.observation(0.0);
            for (seen, reason) in [
                (Observation { requests: fault, ..idle.clone() }, Reason::UnusableRequests(why)),
                (Observation { busy_pods: fault, ..idle.clone() }, Reason::UnusableCpu(why)),
            ] {
                for _ in 0..70 {
                    let decision = workload.see(&seen);
                    assert_eq!((decision.replicas, decision.reason), (replicas, reason));
                }
                assert!(reason.to_string().ends_with(&why.to_string()));
            }
            assert_eq!(workload.step(0.0).reason, Reason::CoolingDown);
        }
    }
}

#[test]
fn still_scales_up_on_whichever_measurement_is_left() {
    let mut workload = Workload::new(Method::Spotwright, 4);
    workload.run([25.0; 5]);
    let busy = workload.observation(90.0);
    let by_cpu = Observation { requests: Err(Unusable::Empty), ..busy.clone() };
    assert_eq!(workload.clone().see(&by_cpu).replicas, 6);
    assert!(workload.see(&Observation { busy_pods: Err(Unusable::Empty), ..busy }).replicas >= 12);
}

#[test]
fn a_given_capacity_stands_in_for_cpu_use() {
    let mut workload = Workload::new(Method::Spotwright, 20);
    workload.settings.pod_capacity = Some(10.0);
    for _ in 0..5 {
        workload
            .see(&Observation { busy_pods: Err(Unusable::Empty), ..workload.observation(25.0) });
    }
    assert_eq!(workload.replicas, 4);
}

#[test]
fn a_pause_or_a_clock_that_goes_back_is_a_gap() {
    for jump in [30, -30] {
        let mut workload = Workload::new(Method::Spotwright, 14);
        let replicas = workload.run([100.0; 5]).replicas;
        workload.step(0.0);
        workload.minutes += jump;
        let decision = workload.step(0.0);
        assert_eq!(
            (decision.replicas, decision.reason.unusable()),
            (replicas, Some(Unusable::Gap))
        );
        assert!(workload.run([0.0; 5]).replicas < replicas);
    }
}

#[test]
fn a_rate_that_fell_because_the_pods_are_down_removes_none() {
    let mut workload = Workload::new(Method::Spotwright, 14);
    let replicas = workload.run([100.0; 5]).replicas;
    let outage = Observation { ready_replicas: 0, ..workload.observation(0.0) };
    let decision = (0..10).map(|_| workload.see(&outage)).last().unwrap();
    assert_eq!((decision.replicas, decision.reason), (replicas, Reason::PodsNotReady));
    assert_eq!(workload.step(0.0).replicas, replicas, "the pods are back, and the rate not yet");
}

#[test]
fn one_wild_sample_is_forgotten_within_a_quarter_of_an_hour() {
    let mut workload = Workload::new(Method::Spotwright, 14);
    let usual = workload.run(noise(100.0, 10.0).take(1000)).replicas;
    let normal = workload.observation(100.0);
    for wild in [
        Observation { requests: Ok(1e12), ..normal.clone() },
        Observation { busy_pods: Ok(1e12), ..normal.clone() },
    ] {
        let mut workload = workload.clone();
        workload.see(&wild);
        workload.run(noise(100.0, 10.0).take(15));
        for rate in noise(100.0, 10.0).take(1500) {
            let decision = workload.step(rate);
            assert!(decision.replicas.abs_diff(usual) <= 4, "{wild:?}: {decision:?}");
        }
    }
}

#[test]
fn any_input_gives_a_finite_decision_and_a_state_that_can_be_stored() {
    const VALUES: [f64; 10] = [0.0, 1e-300, 1e-30, 0.5, 1.0, 80.0, 1e15, f64::MAX, f64::NAN, -1.0];
    const COUNTS: [u32; 5] = [0, 1, 7, 10_000, u32::MAX];
    const TIMES: [Duration; 4] =
        [Duration::ZERO, Duration::from_secs(30), Duration::from_secs(60), Duration::MAX];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut workload = Workload::new(random.choice(METHODS).unwrap(), 1);
        let settings = &mut workload.settings;
        settings.min_replicas = random.choice(COUNTS).unwrap();
        settings.max_replicas = random.choice(COUNTS).unwrap();
        settings.target_cpu = random.choice(VALUES).unwrap();
        settings.pod_capacity = random.choice(VALUES).filter(|_| seed % 3 == 0);
        settings.pod_startup = random.choice(TIMES).unwrap();
        settings.node_startup = random.choice(TIMES).unwrap();
        if seed % 4 == 0 {
            settings.interval = random.choice(TIMES).unwrap();
        }
        // Half the runs have only usable values, so that the fits see long stretches of them.
        let values = &VALUES[..if seed % 2 == 0 { 10 } else { 8 }];
        for _ in 0..150 {
            let seen = Observation {
                requests: Ok(*random.choice(values).unwrap()),
                busy_pods: Ok(*random.choice(values).unwrap()),
                replicas: random.choice(COUNTS).unwrap(),
                ready_replicas: random.choice(COUNTS).unwrap(),
                node_speed: random.choice(VALUES).unwrap(),
                planned_node_speed: random.choice(VALUES),
            };
            let decision = workload.see(&seen);
            assert_sane(&decision);
            assert!(decision.reason.unusable().is_none() || decision.replicas >= seen.replicas);
        }
        assert_eq!(Scaler::restore(&workload.scaler.save()).unwrap(), workload.scaler, "{seed}");
    }
}
