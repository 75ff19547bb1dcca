//! A node's load, now and five minutes on.
//!
//! Metrics lag: a reading averages the last `window`, so a pod that started `t` ago shows only
//! `t / window` of its load, and one that has left still shows the rest. Each reading is corrected by
//! what it cannot show yet, and the corrected readings are smoothed by an EWMA. A placement moves the
//! average at once, so it is never mistaken for a trend.
//!
//! The trend is the median of the last eleven changes. It follows a steady climb and ignores a step.
//! A fall is not projected: pods that use less than was expected look like one, and would draw more pods.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Load, Outlook};

pub const HORIZON: Duration = Duration::from_mins(5);
/// The newest reading's share of the average.
const SMOOTHING: f64 = 0.5;
/// Over twice the five readings that a step can be smeared across.
const TREND_READINGS: usize = 11;
/// A pod that has not started by then, such as one whose image is missing, stops counting.
const LONGEST_START: Duration = Duration::from_mins(10);

/// An exponentially weighted moving average.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ewma(Option<Load>);

impl Ewma {
    pub fn observe(&mut self, reading: Load) {
        if reading.is_finite() {
            self.0 = Some(self.0.map_or(reading, |mean| mean + (reading - mean) * SMOOTHING));
        }
    }

    pub fn value(self) -> Option<Load> {
        self.0
    }
}

/// A pod's coming or going that metrics do not show in full.
#[derive(Debug, Clone)]
struct Change {
    pod: u64,
    load: Load,
    at: Duration,
    /// False while the pod is bound and does not run yet.
    under_way: bool,
}

/// Times are durations since any one moment.
#[derive(Debug, Clone)]
pub struct NodeForecast {
    window: Duration,
    level: Ewma,
    /// The last corrected reading, moved by the changes since, and its time.
    last: Option<(Load, Duration)>,
    slopes: VecDeque<Load>,
    /// Over [`HORIZON`].
    trend: Load,
    unseen: Vec<Change>,
}

impl NodeForecast {
    /// `window` is the span that a reading averages. A reading older than that is stale.
    pub fn new(window: Duration) -> Self {
        let (slopes, unseen) = Default::default();
        Self { window, level: Ewma::default(), last: None, slopes, trend: Load::ZERO, unseen }
    }

    pub fn observe(&mut self, reading: Load, now: Duration) {
        if !reading.is_finite() {
            return;
        }
        self.forget_shown(now);
        let hidden = self.unseen.iter().map(|change| change.load * change.hidden(self.window, now));
        let corrected = (reading + hidden.sum()).max(Load::ZERO);
        match self.last.filter(|_| self.is_fresh(now)) {
            Some((last, at)) if at < now => {
                self.slopes.truncate(TREND_READINGS - 1);
                self.slopes.push_front((corrected - last) * HORIZON.div_duration_f64(now - at));
            }
            Some(_) => {}
            None => (self.level, self.slopes) = Default::default(),
        }
        self.trend = Load {
            cpu: self.median_rise(|slope| slope.cpu),
            memory: self.median_rise(|slope| slope.memory),
            storage: self.median_rise(|slope| slope.storage),
        };
        self.level.observe(corrected);
        self.last = Some((corrected, now));
    }

    /// Counts a pod that has been bound here, in full until [`Self::start`].
    pub fn place(&mut self, pod: u64, load: Load, now: Duration) {
        self.shift(Change { pod, load, at: now, under_way: false });
    }

    /// From now on, metrics come to show the pod.
    pub fn start(&mut self, pod: u64, now: Duration) {
        if let Some(change) = self.unseen.iter_mut().find(|c| c.pod == pod && !c.under_way) {
            (change.at, change.under_way) = (now, true);
        }
    }

    /// Stops counting a pod that used `load`.
    pub fn remove(&mut self, pod: u64, load: Load, now: Duration) {
        match self.unseen.iter().position(|change| change.pod == pod && !change.under_way) {
            Some(at) => {
                let never_ran = self.unseen.swap_remove(at);
                self.move_level(never_ran.load * -1.0);
            }
            None => self.shift(Change { pod, load: load * -1.0, at: now, under_way: true }),
        }
    }

    /// The load expected after [`HORIZON`].
    pub fn ahead(&self) -> Option<Load> {
        Some((self.level.value()? + self.trend).max(Load::ZERO))
    }

    /// `None` if the node has no fresh reading.
    #[inline]
    pub fn outlook(&self, capacity: Load, requested: Load, now: Duration) -> Option<Outlook> {
        let level = self.level.value().filter(|_| self.is_fresh(now))?.max(Load::ZERO);
        Some(Outlook { capacity, now: level, ahead: self.ahead()?, requested, osd: None })
    }

    #[inline]
    fn is_fresh(&self, now: Duration) -> bool {
        self.last.is_some_and(|(_, at)| now.saturating_sub(at) <= self.window)
    }

    fn shift(&mut self, change: Change) {
        // A node that no metric covers is never observed, and must not collect changes for ever.
        self.forget_shown(change.at);
        if change.load.is_finite() {
            self.move_level(change.load);
            self.unseen.push(change);
        }
    }

    fn move_level(&mut self, by: Load) {
        self.level.0 = self.level.0.map(|level| level + by);
        self.last = self.last.map(|(load, at)| (load + by, at));
    }

    fn forget_shown(&mut self, now: Duration) {
        self.unseen.retain(|change| change.hidden(self.window, now) > 0.0);
    }

    /// Readings that are still to come count as level.
    fn median_rise(&self, of: fn(&Load) -> f64) -> f64 {
        let mut slopes = [0.0; TREND_READINGS];
        slopes.iter_mut().zip(&self.slopes).for_each(|(slot, slope)| *slot = of(slope));
        slopes.select_nth_unstable_by(TREND_READINGS / 2, f64::total_cmp).1.max(0.0)
    }
}

impl Change {
    /// The share of it that a reading taken `now` misses.
    fn hidden(&self, window: Duration, now: Duration) -> f64 {
        let age = now.saturating_sub(self.at);
        match self.under_way {
            true => (1.0 - age.div_duration_f64(window)).max(0.0),
            false => f64::from(age < LONGEST_START),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Duration = Duration::from_mins(2);

    /// The time of a reading, of which there is one every 30 seconds.
    fn at(reading: u32) -> Duration {
        Duration::from_secs(30) * reading
    }

    fn after(readings: impl IntoIterator<Item = f64>) -> NodeForecast {
        let mut node = NodeForecast::new(WINDOW);
        readings.into_iter().zip(0..).for_each(|(cores, n)| node.observe(Load::cpu(cores), at(n)));
        node
    }

    #[track_caller]
    fn assert_ahead(node: &NodeForecast, cores: f64) {
        let ahead = node.ahead().unwrap().cpu;
        assert!((ahead - cores).abs() < 0.01, "{ahead} is not {cores}");
    }

    #[test]
    fn follows_a_steady_climb() {
        // The average lags one reading behind the last, which is 1.9, and ten more are to come.
        assert_ahead(&after((0..20).map(|n| 0.1 * f64::from(n))), 2.8);
    }

    #[test]
    fn takes_a_step_for_no_trend() {
        let node = after([1.0; 10].into_iter().chain([2.0, 3.0, 4.0, 5.0]));
        assert_ahead(&node, 4.0625);
    }

    #[test]
    fn counts_a_new_pod_once_while_metrics_catch_up() {
        let mut node = after([1.0]);
        node.place(7, Load::cpu(2.0), at(0));
        assert_ahead(&node, 3.0);
        for (reading, n) in [1.0, 1.0, 1.5, 2.0, 2.5, 3.0, 3.0].into_iter().zip(1..) {
            node.observe(Load::cpu(reading), at(n));
            assert_ahead(&node, 3.0);
            if n == 2 {
                node.start(7, at(n));
            }
        }
    }

    #[test]
    fn stops_counting_a_pod_that_metrics_still_show() {
        let mut node = after([3.0]);
        node.remove(7, Load::cpu(2.0), at(0));
        for (reading, n) in [2.5, 2.0, 1.5, 1.0, 1.0].into_iter().zip(1..) {
            node.observe(Load::cpu(reading), at(n));
            assert_ahead(&node, 1.0);
        }
    }

    #[test]
    fn a_stream_of_pods_that_use_nothing_never_makes_a_node_look_idler() {
        let mut node = after([4.0]);
        for n in 1..30 {
            node.place(n.into(), Load::cpu(1.0), at(n - 1));
            node.start(n.into(), at(n - 1));
            node.observe(Load::cpu(4.0), at(n));
            assert!(node.ahead().unwrap().cpu >= 4.0, "{node:?}");
        }
    }

    #[test]
    fn forgets_a_pod_that_never_runs() {
        let mut node = after([1.0]);
        node.place(7, Load::cpu(2.0), at(0));
        node.place(8, Load::cpu(4.0), at(0));
        node.remove(7, Load::ZERO, at(0));
        assert_ahead(&node, 5.0);
        (1..40).for_each(|n| node.observe(Load::cpu(1.0), at(n)));
        assert_ahead(&node, 1.0);
    }

    #[test]
    fn has_no_outlook_on_stale_readings_and_starts_afresh_after_them() {
        let mut node = after([1.0, f64::NAN]);
        assert!(node.outlook(Load::all(8.0), Load::ZERO, at(4)).is_some());
        assert_eq!(node.outlook(Load::all(8.0), Load::ZERO, at(5)), None);
        node.observe(Load::cpu(6.0), at(9));
        assert_ahead(&node, 6.0);
    }
}
