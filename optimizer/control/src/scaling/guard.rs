//! From a measurement to a decision: guards a [`Scaler`] against bad data, and against a new leader's haste.
//!
//! A rate over a reset or a gap is too low, never too high. So one that has risen all the same may add
//! replicas, and none may remove any.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_core::time::since;

use super::measurement::{Measurement, Reading, Target};
use crate::scaling::{Decision, Observation, Reason, Scaler, Settings, Unusable};

/// Fewer of a counter's series than this share, beyond those of removed pods, make a gap.
const REPORTING: f64 = 0.9;
/// How long a removed pod's series may go on: its grace period and a scrape.
const LINGER: Duration = Duration::from_mins(1);
/// Sources that have been silent for this many intervals are taken to be gone for good.
const SILENT_INTERVALS: u32 = 30;

/// The target's pods, as far as they are known.
#[derive(Debug, Clone, Copy)]
pub struct TargetPods {
    pub target: Target,
    pub speed: f64,
    pub planned_speed: Option<f64>,
}

#[derive(Debug, Default)]
pub struct GuardedScaler {
    pub scaler: Scaler,
    requests: QueryHealth,
    cpu: QueryHealth,
    replicas: SlidingMax,
    /// The first decision, or the last on bad data. No replica is removed for a cooldown after it.
    unsure: Option<DateTime<Utc>>,
    /// The last forecast that was given out.
    forecast: f64,
}

/// The counts that may yet be the highest within a sliding span, oldest first.
#[derive(Debug, Default)]
struct SlidingMax(VecDeque<(DateTime<Utc>, u32)>);

impl SlidingMax {
    /// Adds `count`, and returns the highest within `span`.
    fn with(&mut self, count: u32, span: Duration, now: DateTime<Utc>) -> u32 {
        self.0.retain(|(at, earlier)| since(*at, now) <= span && *earlier > count);
        self.0.push_back((now, count));
        self.0.front().map_or(count, |(_, most)| *most)
    }
}

/// One query's recent record.
#[derive(Debug, Default)]
struct QueryHealth {
    last_sound: Option<f64>,
    /// When samples were last missing. A rate is too low until its range has passed them.
    last_gap: Option<DateTime<Utc>>,
    sources: SlidingMax,
}

/// The pods that a reading should cover, and when.
#[derive(Clone, Copy)]
struct PodCounts {
    /// The share of the recent pods that were meant to stay.
    remaining: f64,
    ready_replicas: u32,
    interval: Duration,
    now: DateTime<Utc>,
}

/// A value for the decision, and why it may be too low.
type Verdict = (Result<f64, Unusable>, Option<Unusable>);

impl QueryHealth {
    fn check(&mut self, reading: &Reading, counts: PodCounts) -> Verdict {
        let PodCounts { remaining, ready_replicas, interval, now } = counts;
        let missing = matches!(reading.value, Err(Unusable::Empty | Unusable::Unavailable));
        // A gap that outlasts the range shows only here. No more sources are expected than ready pods,
        // so a rollout or a scale-down is none.
        let silent = reading.sources.is_some_and(|sources| {
            let most = self.sources.with(sources, interval.saturating_mul(SILENT_INTERVALS), now);
            f64::from(sources) < REPORTING * f64::from(most.min(ready_replicas))
        });
        let in_gap = missing || silent || reading.reporting < REPORTING * remaining;
        self.last_gap = in_gap.then_some(now).or(self.last_gap);
        let Ok(value) = reading.value else { return (reading.value, None) };
        let doubt = if in_gap || self.last_gap.is_some_and(|at| since(at, now) < reading.range) {
            Unusable::Gap
        } else if reading.reset {
            Unusable::CounterReset
        } else {
            self.last_sound = Some(value);
            return (Ok(value), None);
        };
        let has_risen = self.last_sound.is_some_and(|sound| value > sound);
        (if has_risen { Ok(value) } else { Err(doubt) }, Some(doubt))
    }
}

impl GuardedScaler {
    pub fn new(scaler: Scaler) -> Self {
        Self { scaler, ..Self::default() }
    }

    /// Returns the decision, and the request rate if it is sound.
    pub fn decide(
        &mut self,
        measured: &Measurement,
        pods: TargetPods,
        settings: &Settings,
        now: DateTime<Utc>,
    ) -> (Decision, Option<f64>) {
        let Target { replicas, ready_replicas, cpu_request } = pods.target;
        let cpu_range = measured.cpu.as_ref().map_or(Duration::ZERO, |cpu| cpu.range);
        let (range, interval) = (measured.requests.range.max(cpu_range), settings.interval);
        let most = self.replicas.with(replicas, range.saturating_add(interval + LINGER), now);
        let remaining = f64::from(replicas) / f64::from(most.max(1));
        let counts = PodCounts { remaining, ready_replicas, interval, now };
        let (requests, doubted_requests) = self.requests.check(&measured.requests, counts);
        let (cpu, doubted_cpu) = match &measured.cpu {
            Some(reading) => self.cpu.check(reading, counts),
            None => (Err(Unusable::Empty), None),
        };
        let seen = Observation {
            requests,
            busy_pods: cpu.map(|cpu| cpu / cpu_request),
            replicas,
            ready_replicas,
            node_speed: pods.speed,
            planned_node_speed: pods.planned_speed,
        };
        let mut decision = self.scaler.decide(&seen, now, settings);

        // A query that the user gave counts, even where the decision could do without it.
        let bad_cpu = doubted_cpu.or(measured.cpu.as_ref().and(cpu.err()));
        let doubt = (doubted_requests.or(requests.err()).map(Reason::UnusableRequests))
            .or(bad_cpu.map(Reason::UnusableCpu));
        // The first decision counts too, since the last leader's newest needs may not have been stored.
        let unsure = *self.unsure.insert(self.unsure.filter(|_| doubt.is_none()).unwrap_or(now));
        let floor = replicas.min(settings.max_replicas);
        if let Some(doubt) = doubt.filter(|_| replicas > 0) {
            (decision.replicas, decision.reason) = (decision.replicas.max(replicas), doubt);
        } else if since(unsure, now) < decision.cooldown + interval / 2 && decision.replicas < floor
        {
            (decision.replicas, decision.reason) = (floor, Reason::CoolingDown);
        }
        decision.replicas_ahead = decision.replicas_ahead.max(decision.replicas);
        // Other autoscalers read the forecast, so on a doubtful rate it may rise and never fall.
        if let Some(forecast) = &mut decision.forecast {
            if doubted_requests.is_some() {
                forecast.value = forecast.value.max(self.forecast);
            }
            self.forecast = forecast.value;
        }
        (decision, requests.ok().filter(|_| doubted_requests.is_none()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    /// A workload whose pods each carry 10 requests a second.
    struct Bench {
        guarded: GuardedScaler,
        replicas: u32,
        speed: f64,
        now: DateTime<Utc>,
    }

    fn rate(value: f64) -> Reading {
        Reading { range: 2 * MINUTE, ..Reading::of(Ok(value)) }
    }

    impl Bench {
        /// After an hour at 100 requests a second.
        fn settled(speed: f64) -> Self {
            let now = DateTime::UNIX_EPOCH;
            let mut bench = Self { guarded: GuardedScaler::default(), replicas: 1, speed, now };
            bench.run(60, &rate(100.0));
            bench
        }

        fn step(&mut self, requests: &Reading) -> Decision {
            self.now += MINUTE;
            let replicas = self.replicas;
            let target = Target { replicas, ready_replicas: replicas, cpu_request: 1.0 };
            let pods = TargetPods { target, speed: self.speed, planned_speed: None };
            let settings =
                Settings { max_replicas: 100, pod_capacity: Some(10.0), ..Settings::default() };
            let measured = Measurement { requests: requests.clone(), cpu: None, error: None };
            let (decision, _) = self.guarded.decide(&measured, pods, &settings, self.now);
            self.replicas = decision.replicas;
            decision
        }

        fn run(&mut self, minutes: usize, requests: &Reading) -> Vec<Decision> {
            (0..minutes).map(|_| self.step(requests)).collect()
        }
    }

    #[test]
    fn no_kind_of_bad_data_removes_a_replica_and_each_is_named() {
        use Unusable::*;
        let failures =
            [Unavailable, Empty, ManySeries, NotANumber].map(|why| (Reading::of(Err(why)), why));
        let too_low = [
            (Reading { reset: true, ..rate(1.0) }, CounterReset),
            (Reading { reporting: 0.5, ..rate(1.0) }, Gap),
        ];
        for (reading, why) in failures.into_iter().chain(too_low) {
            let mut bench = Bench::settled(1.0);
            let before = bench.replicas;
            for decision in bench.run(90, &reading) {
                assert_eq!((decision.replicas, decision.reason.unusable()), (before, Some(why)));
                assert!(decision.forecast.is_none());
            }
            bench.run(90, &rate(1.0));
            assert!(bench.replicas < before, "sound data after {why:?} does scale down");
        }
    }

    #[test]
    fn demand_that_rises_while_counters_reset_still_adds_replicas() {
        let mut bench = Bench::settled(1.0);
        let last = bench.run(5, &Reading { reset: true, ..rate(300.0) }).pop().unwrap();
        assert!(last.forecast.unwrap().value > 200.0);
        assert!(bench.replicas >= 30, "{}", bench.replicas);
    }

    #[test]
    fn a_rate_is_doubted_until_its_range_has_passed_a_gap() {
        let mut bench = Bench::settled(1.0);
        bench.step(&Reading::of(Err(Unusable::Empty)));
        assert_eq!(bench.step(&rate(50.0)).reason.unusable(), Some(Unusable::Gap));
        bench.run(2, &rate(100.0));
        assert_eq!(bench.step(&rate(100.0)).reason.unusable(), None);
    }

    #[test]
    fn the_series_of_pods_that_were_removed_are_no_gap() {
        let mut bench = Bench::settled(1.0);
        bench.replicas /= 2;
        assert_eq!(bench.step(&Reading { reporting: 0.5, ..rate(50.0) }).reason.unusable(), None);
    }

    #[test]
    fn a_new_leader_waits_a_cooldown_before_it_removes_replicas() {
        let mut bench = Bench::settled(1.0);
        bench.guarded = GuardedScaler::new(Scaler::restore(&bench.guarded.scaler.save()).unwrap());
        bench.replicas = 50;
        let first = bench.step(&rate(100.0));
        assert_eq!((first.replicas, first.reason), (50, Reason::CoolingDown));
        bench.run(90, &rate(100.0));
        assert!(bench.replicas < 50);
    }

    #[test]
    fn pods_that_stay_unscraped_beyond_the_range_are_still_a_gap() {
        let mut bench = Bench::settled(1.0);
        let pods = bench.replicas;
        // A rollout's surge, and its end.
        for sources in [pods, 2 * pods, pods] {
            let reading = Reading { sources: Some(sources), ..rate(100.0) };
            assert_eq!(bench.step(&reading).reason.unusable(), None);
        }
        for decision in bench.run(25, &Reading { sources: Some(pods / 2), ..rate(50.0) }) {
            assert_eq!(
                (decision.replicas, decision.reason.unusable()),
                (pods, Some(Unusable::Gap))
            );
        }
    }

    #[test]
    fn a_new_leader_learns_nothing_from_a_doubtful_rate() {
        let mut bench = Bench::settled(1.0);
        let pods = bench.replicas;
        bench.guarded = GuardedScaler::new(Scaler::restore(&bench.guarded.scaler.save()).unwrap());
        bench.run(3, &Reading { reset: true, ..rate(10.0) });
        for decision in bench.run(3, &rate(100.0)) {
            assert!(decision.replicas >= pods && decision.forecast.unwrap().value > 90.0);
        }
    }

    #[test]
    fn faster_nodes_run_fewer_replicas() {
        let (slow, fast) = (Bench::settled(1.0).replicas, Bench::settled(2.0).replicas);
        assert!(fast * 3 <= slow * 2, "{fast} against {slow}");
    }
}
