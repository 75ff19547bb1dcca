//! Dollars over time in a fixed number of buckets, which widen as the history grows.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use serde::Serialize;

/// About one for each pixel of a chart.
const MOST_BUCKETS: usize = 720;
const NARROWEST_SECONDS: i64 = 2;
/// At this width the buckets hold eight and a half days, and the oldest go.
const WIDEST_SECONDS: i64 = 1024;
/// After a longer silence nobody knows what ran, so that time is not counted.
const LONGEST_STEP_SECONDS: f64 = 60.0;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Bucket {
    /// Unix time.
    start: i64,
    /// How much of it was watched.
    seconds: f64,
    spent: f64,
    modelled: f64,
}

pub struct Series {
    /// Of each bucket, in seconds.
    pub width: i64,
    pub buckets: VecDeque<Bucket>,
    last: Option<DateTime<Utc>>,
}

impl Default for Series {
    fn default() -> Self {
        Self { width: NARROWEST_SECONDS, buckets: VecDeque::new(), last: None }
    }
}

impl Series {
    /// Counts two hourly rates for the time since the last call.
    pub fn add(&mut self, at: DateTime<Utc>, cost: f64, modelled_cost: f64) {
        let seconds = self.last.replace(at).map_or(0.0, |last| (at - last).as_seconds_f64());
        if seconds <= 0.0 || seconds > LONGEST_STEP_SECONDS {
            return;
        }
        let [spent, modelled] = [cost, modelled_cost].map(|rate| rate * seconds / 3600.0);
        self.push(Bucket { start: at.timestamp(), seconds, spent, modelled });
        while self.buckets.len() > MOST_BUCKETS {
            if self.width >= WIDEST_SECONDS {
                self.buckets.pop_front();
            } else {
                self.width *= 2;
                std::mem::take(&mut self.buckets).into_iter().for_each(|bucket| self.push(bucket));
            }
        }
    }

    fn push(&mut self, mut bucket: Bucket) {
        bucket.start -= bucket.start.rem_euclid(self.width);
        // It can start earlier than the last one if the clock has gone back.
        match self.buckets.back_mut().filter(|last| last.start >= bucket.start) {
            Some(last) => {
                last.seconds += bucket.seconds;
                last.spent += bucket.spent;
                last.modelled += bucket.modelled;
            }
            None => self.buckets.push_back(bucket),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At $2 an hour, and $3 by the model.
    fn sampled(seconds: impl IntoIterator<Item = i64>) -> Series {
        let mut series = Series::default();
        for second in seconds {
            series.add(DateTime::from_timestamp(second, 0).unwrap(), 2.0, 3.0);
        }
        series
    }

    fn sum(series: &Series, field: fn(&Bucket) -> f64) -> f64 {
        series.buckets.iter().map(field).sum()
    }

    #[test]
    fn widening_loses_no_money() {
        let day = sampled(0..=86_400);
        assert!(day.buckets.len() <= MOST_BUCKETS);
        assert!((sum(&day, |b| b.spent) - 48.0).abs() < 1e-6);
        assert!((sum(&day, |b| b.modelled) - 72.0).abs() < 1e-6);
    }

    #[test]
    fn a_month_keeps_its_last_eight_days() {
        let month = sampled((0..30 * 86_400).step_by(30));
        assert_eq!(month.buckets.len(), MOST_BUCKETS);
        assert_eq!((sum(&month, |b| b.seconds) / 86_400.0).floor(), 8.0);
    }

    #[test]
    fn counts_neither_a_silence_nor_a_clock_that_goes_back() {
        let series = sampled([0, 10, 5000, 5010, 4000, 4010]);
        assert_eq!(sum(&series, |b| b.seconds), 30.0);
        assert!(series.buckets.iter().is_sorted_by_key(|bucket| bucket.start));
    }
}
