//! The fewest replicas that an HPA may leave a workload with.
//!
//! Beside an HPA a scaler only adds replicas, up to its floor, and keeps the HPA from removing those. The floor
//! follows the forecast alone and never the replicas that run, or it would hold whatever the HPA had once asked for.

use std::time::Duration;

use spotwright_core::time::Time;

use super::{Decision, Reason, Settings};

/// A floor outlasts the next decision's time by this many intervals, so one bad reading removes no pod.
const GRACE_INTERVALS: u32 = 3;
/// Covers a change of leader.
const LEAST_GRACE: Duration = Duration::from_secs(20);
/// The HPA's own wait before it scales down.
const MOST_GRACE: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Floor {
    pub replicas: u32,
    /// It lapses then, unless a decision on sound data has needed as many since.
    pub until: Time,
}

impl Floor {
    /// The floor that follows the `last` one. `settings` are the decision's, [within](super::LiveHpa::bound) the HPA's.
    ///
    /// It rises at once, and falls when the last one is about to lapse: on bad data, to `min_replicas`.
    pub fn after(
        last: Option<Self>,
        decision: &Decision,
        settings: &Settings,
        now: Time,
    ) -> Option<Self> {
        let needed = match decision.reason {
            Reason::Suspended => return None,
            reason if reason.unusable().is_some() => 0,
            _ => decision.needed,
        };
        let (replicas, next) = (settings.limit(needed), now + settings.interval);
        let grace = (settings.interval * GRACE_INTERVALS).clamp(LEAST_GRACE, MOST_GRACE);
        let kept = last.map(|last| Self { replicas: settings.limit(last.replicas), ..last });
        let kept = kept.filter(|kept| kept.replicas > replicas && kept.until > next);
        kept.or(Some(Self { replicas, until: next + grace }))
    }

    /// What a workload is left with when its HPA scales it `from` so many replicas `to` so many.
    ///
    /// It only ever shortens a step down. A step to zero passes, as a workload at zero is left there.
    pub fn admit(self, from: u32, to: u32, now: Time) -> u32 {
        if to == 0 || now >= self.until { to } else { to.max(self.replicas.min(from)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scaling::{Observation, Scaler, Unusable};

    const START: Time = Time::UNIX_EPOCH;
    const DOWN: Result<f64, Unusable> = Err(Unusable::Unavailable);

    /// The floor in each minute, for these rates and these replicas of the HPA's. A pod takes 75 requests a second.
    fn floors(minutes: impl IntoIterator<Item = (Result<f64, Unusable>, u32)>) -> Vec<u32> {
        let settings = Settings {
            min_replicas: 2,
            max_replicas: 50,
            pod_capacity: Some(100.0),
            ..Settings::default()
        };
        let (mut scaler, mut floor) = (Scaler::default(), None);
        let each = minutes.into_iter().zip(0..).map(|((requests, replicas), minute)| {
            let now = START + Duration::from_mins(minute);
            let seen = Observation {
                requests,
                busy_pods: DOWN,
                replicas,
                ready_replicas: replicas,
                node_speed: 1.0,
                planned_node_speed: None,
            };
            floor = Floor::after(floor, &scaler.decide(&seen, now, &settings), &settings, now);
            assert!(floor.is_none_or(|floor| floor.until > now + settings.interval));
            floor.map_or(0, |floor| floor.replicas)
        });
        each.collect()
    }

    #[test]
    fn outlasts_two_bad_readings_and_then_falls_to_the_minimum() {
        let floors = floors([(Ok(700.0), 10); 20].into_iter().chain([(DOWN, 10); 5]));
        let needed = floors[19];
        assert!((9..=11).contains(&needed), "{floors:?}");
        assert_eq!(floors[20..], [needed, needed, 2, 2, 2]);
    }

    #[test]
    fn never_takes_up_what_the_hpa_has_added_however_often_the_data_fails() {
        let flapping = [(Ok(150.0), 40), (DOWN, 40)];
        let floors = floors(flapping.into_iter().cycle().take(30));
        assert!(floors.iter().all(|floor| (2..=5).contains(floor)), "{floors:?}");
    }

    #[test]
    fn a_workload_at_zero_has_none() {
        assert_eq!(floors([(Ok(700.0), 10), (Ok(700.0), 0), (DOWN, 0)])[1..], [0, 0]);
    }

    #[test]
    fn only_shortens_a_step_down_and_only_until_it_lapses() {
        let floor = Floor { replicas: 6, until: START + MOST_GRACE };
        let steps = [(9, 2), (9, 7), (6, 2), (4, 2), (2, 4), (6, 9), (6, 0)];
        assert_eq!(steps.map(|(from, to)| floor.admit(from, to, START)), [6, 7, 6, 4, 4, 9, 0]);
        assert_eq!(floor.admit(9, 2, floor.until), 2);
    }
}
