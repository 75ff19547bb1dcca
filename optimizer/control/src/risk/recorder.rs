//! Turns what happens in a cluster into rows to train on.
//!
//! Which pods are sampled, and how long each row is watched, never depend on the outcome. So while
//! the agent only observes, the rows fail as often as the cluster's pods do.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

/// Between samples, and from a sample to the use that it is to predict: five minutes, less jitter.
const STEP: TimeDelta = TimeDelta::seconds(285);
/// A later reading is no longer the use five minutes on, and a longer silence may hide failures.
const LATE: TimeDelta = TimeDelta::seconds(450);
/// The longest horizon that records can teach.
const WATCH: TimeDelta = TimeDelta::hours(1);
/// In a cluster of any size, so that days of rows fit in some tens of megabytes.
const PODS_PER_SAMPLE: usize = 150;

/// A running pod.
pub struct Sighting<'a> {
    pub uid: &'a Arc<str>,
    pub workload: &'a Arc<str>,
    pub features: &'a [f32],
    /// CPU and memory.
    pub uses: [Option<f64>; 2],
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub at: DateTime<Utc>,
    uid: Arc<str>,
    stopped: bool,
    pub workload: Arc<str>,
    pub features: Vec<f32>,
    pub failed_after: Option<TimeDelta>,
    pub watched_for: TimeDelta,
    /// CPU and memory use five minutes on.
    pub next: [Option<f64>; 2],
}

#[derive(Debug, Default)]
pub struct Recorder {
    /// Oldest first.
    open: VecDeque<Record>,
    last_round: Option<DateTime<Utc>>,
}

impl Recorder {
    /// Takes the pods that run and the failures, at least those since the last round, and returns the rows that are complete.
    pub fn round(
        &mut self,
        pods: &[Sighting],
        failures: &[(Arc<str>, DateTime<Utc>)],
        now: DateTime<Utc>,
    ) -> Vec<Record> {
        let last = self.last_round.replace(now);
        let unbroken = last.is_some_and(|last| last <= now && now - last < LATE);
        let mut complete = if unbroken { Vec::new() } else { self.close() };

        let uses: HashMap<_, _> = pods.iter().map(|pod| (pod.uid, pod.uses)).collect();
        let mut failed: HashMap<_, Vec<_>> = HashMap::new();
        for (uid, at) in failures {
            failed.entry(uid).or_default().push(*at);
        }
        for record in self.open.iter_mut().filter(|record| !record.stopped) {
            let age = now - record.at;
            if record.watched_for < STEP && (STEP..LATE).contains(&age) {
                record.next = uses.get(&record.uid).copied().unwrap_or_default();
            }
            record.watched_for = age;
            let later =
                failed.get(&record.uid).into_iter().flatten().filter(|at| **at >= record.at);
            record.failed_after = record.failed_after.or(later.min().map(|at| *at - record.at));
        }
        let done = self.open.partition_point(|record| now - record.at >= WATCH);
        complete.extend(self.open.drain(..done));

        if self.open.back().is_none_or(|newest| now - newest.at >= STEP) {
            let lots = BuildHasherDefault::<DefaultHasher>::default();
            let mut drawn: Vec<_> = pods.iter().collect();
            drawn.sort_by_cached_key(|pod| lots.hash_one((pod.uid, now)));
            self.open.extend(drawn.into_iter().take(PODS_PER_SAMPLE).map(|pod| Record {
                at: now,
                uid: pod.uid.clone(),
                stopped: false,
                workload: pod.workload.clone(),
                features: pod.features.to_vec(),
                failed_after: None,
                watched_for: TimeDelta::zero(),
                next: [None; 2],
            }));
        }
        complete
    }

    /// Ends the watch on a pod that was acted on. That it then does not fail is no sign that it was safe.
    pub fn stop_watching(&mut self, uid: &Arc<str>) {
        for record in self.open.iter_mut().filter(|record| record.uid == *uid) {
            record.stopped = true;
        }
    }

    /// Ends the watch on every row, as of the last round.
    pub fn close(&mut self) -> Vec<Record> {
        self.open.drain(..).filter(|record| !record.watched_for.is_zero()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(n: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::minutes(n)
    }

    /// Each pod uses as many cores as minutes have passed, and the first fails in minute 12.
    fn watch(pods: usize, minutes: impl IntoIterator<Item = i64>) -> (Recorder, Vec<Record>) {
        let uids: Vec<Arc<str>> = (0..pods).map(|n| n.to_string().into()).collect();
        let (mut recorder, mut records) = (Recorder::default(), Vec::new());
        for n in minutes {
            let uses = [Some(n as f64), None];
            let seen = uids.iter().map(|uid| Sighting { uid, workload: uid, features: &[], uses });
            let failures = Vec::from_iter((n == 13).then(|| (uids[0].clone(), minute(12))));
            records.extend(recorder.round(&seen.collect::<Vec<_>>(), &failures, minute(n)));
        }
        (recorder, records)
    }

    #[test]
    fn a_row_learns_the_next_use_and_only_failures_that_come_after_it() {
        let (_, records) = watch(1, 0..=75);
        let outcome = |r: &Record| (r.failed_after.map(|d| d.num_minutes()), r.next[0].unwrap());
        let outcomes: Vec<_> = records.iter().map(outcome).collect();
        assert_eq!(outcomes, [(Some(12), 5.0), (Some(7), 10.0), (Some(2), 15.0), (None, 20.0)]);
        assert!(records.iter().all(|record| record.watched_for == WATCH));
    }

    #[test]
    fn a_pod_that_was_acted_on_does_not_count_as_having_survived() {
        let (mut recorder, _) = watch(1, 0..=2);
        recorder.stop_watching(&"0".into());
        let records: Vec<_> = (3..=60).flat_map(|n| recorder.round(&[], &[], minute(n))).collect();
        assert_eq!((records.len(), records[0].watched_for), (1, TimeDelta::minutes(2)));
    }

    #[test]
    fn a_silence_ends_the_watch_where_it_began() {
        let (_, records) = watch(1, [0, 1, 2, 30]);
        assert_eq!(records.len(), 1);
        assert_eq!((records[0].watched_for, records[0].next), (TimeDelta::minutes(2), [None; 2]));
    }

    #[test]
    fn a_large_cluster_is_sampled_afresh_each_time() {
        let records = watch(1000, 0..=6).0.close();
        assert_eq!(records.len(), 2 * PODS_PER_SAMPLE);
        let pods: std::collections::HashSet<_> = records.iter().map(|r| &r.uid).collect();
        assert!(pods.len() > PODS_PER_SAMPLE * 3 / 2);
    }
}
