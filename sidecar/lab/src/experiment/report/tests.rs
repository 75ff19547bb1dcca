use super::*;
use crate::experiment::Pair;
use crate::experiment::record::{Run, Sample, Side};

const FIXTURE: &str = include_str!("../../../fixtures/experiment-v1.json");

/// A side that holds steady, with `running` of 100 pods and a vCPU of work from each.
fn steady(running: u32, hourly_cost_usd: f64) -> Side {
    let sample = |second| Sample {
        second,
        wanted_pods: 100,
        running_pods: running,
        pending_pods: 100 - running,
        requested_cpu: running.into(),
        hourly_cost_usd: Some(hourly_cost_usd),
        work: Some(running.into()),
        ..Sample::default()
    };
    Side { samples: vec![sample(0.0), sample(60.0)], ..Side::default() }
}

fn burst(seeds: impl IntoIterator<Item = (Side, Side)>) -> Record {
    let run = |((baseline, experimental), seed)| Run {
        seed,
        started: String::new(),
        script: String::new(),
        finished: true,
        sides: Pair { baseline, experimental },
    };
    let mut record = Record::parse(FIXTURE).unwrap();
    record.setup.stimulus = Kind::Burst;
    record.runs = seeds.into_iter().zip(1..).map(run).collect();
    record
}

/// The baseline costs a dollar an hour in every seed.
fn costing(experimental: [f64; 3]) -> Report {
    Report::new(burst(experimental.map(|usd| (steady(100, 1.0), steady(100, usd)))))
}

fn metric<'a>(report: &'a Report, key: &str) -> &'a Comparison {
    report.metrics.iter().find(|found| found.metric.key == key).unwrap()
}

#[test]
fn a_difference_within_the_tolerance_is_matched() {
    assert_eq!(costing([0.96, 0.97, 0.96]).verdict, Verdict::Matched);
}

#[test]
fn either_side_can_be_ahead() {
    for (costs, verdict) in [
        ([0.8, 0.9, 0.99], Verdict::ExperimentalBetter),
        ([1.2, 1.1, 1.01], Verdict::BaselineAhead),
    ] {
        let report = costing(costs);
        assert_eq!(metric(&report, "hourlyCost").verdict, verdict);
        assert_eq!(metric(&report, "workPerDollar").verdict, verdict);
        assert_eq!(report.verdict, verdict);
    }
}

#[test]
fn one_lucky_seed_wins_nothing_and_the_spread_shows_it() {
    let report = costing([0.4, 1.02, 1.01]);
    let cost = metric(&report, "hourlyCost");
    assert_eq!(cost.verdict, Verdict::Matched);
    assert!(cost.note.unwrap().contains("seeds disagree"));
    let spread = cost.sides.experimental.as_ref().unwrap();
    assert_eq!((spread.min, spread.max), (0.4, 1.02));
}

#[test]
fn a_side_that_drops_pods_wins_nothing_by_it() {
    let (whole, dropping) = (|| steady(100, 1.0), || steady(50, 0.1));
    let report = Report::new(burst([(whole(), dropping())]));
    assert_eq!(metric(&report, "workPerDollar").verdict, Verdict::NotCompared);
    assert_eq!(metric(&report, "requestedCpu").verdict, Verdict::NotCompared);
    assert_eq!(report.verdict, Verdict::BaselineAhead);
    assert_eq!(Report::new(burst([(dropping(), whole())])).verdict, Verdict::ExperimentalBetter);
}

#[test]
fn starting_late_does_not_look_cheaper() {
    let mut late = steady(100, 1.0);
    late.samples[0] = steady(0, 0.0).samples[0];
    let report = Report::new(burst([(steady(100, 1.0), late)]));
    assert_eq!(metric(&report, "hourlyCost").verdict, Verdict::Matched);
    assert_eq!(metric(&report, "meanPendingPods").verdict, Verdict::BaselineAhead);
}

#[test]
fn a_run_under_way_is_not_judged() {
    let mut record = burst([(steady(100, 1.0), steady(100, 0.5))]);
    record.runs[0].finished = false;
    assert_eq!(Report::new(record).verdict, Verdict::NotCompared);
}

#[test]
fn a_saved_report_holds_its_whole_record() {
    let record = Record::parse(FIXTURE).unwrap();
    let saved = serde_json::to_string(&Report::new(record.clone())).unwrap();
    assert_eq!(Record::parse(&saved).unwrap(), record);
}

#[test]
fn only_the_same_experiment_is_resumed() {
    let earlier = Record::parse(FIXTURE).unwrap();
    let mut record = Record { runs: Vec::new(), ..earlier.clone() };
    record.resume(earlier.clone()).unwrap();
    assert_eq!(record, earlier);
    record.setup.seconds += 1.0;
    assert!(record.resume(earlier).unwrap_err().contains("seconds"));
}

#[test]
fn an_autoscaler_that_ignores_demand_wins_nothing_by_it() {
    let serving = |pods, usd| {
        let mut side = steady(pods, usd);
        for sample in &mut side.samples {
            (sample.demand, sample.pending_pods) = (Some(100.0), 0);
        }
        side
    };
    let mut record = burst([(serving(100, 1.0), serving(1, 0.001))]);
    record.setup.stimulus = Kind::Trace;
    assert_eq!(Report::new(record).verdict, Verdict::BaselineAhead);
}
