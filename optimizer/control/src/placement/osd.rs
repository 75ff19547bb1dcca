//! Whether a Ceph OSD is busy, slow or full.

use std::time::Duration;

use crate::referee::Latch;

/// Client operations in flight, on average.
const BUSY: f64 = 16.0;
/// Ceph's own `nearfull` ratio.
const FULL: f64 = 0.85;
/// Each trouble lasts until its signal is this share below the threshold.
const LOAD_MARGIN: f64 = 0.25;
const FILL_MARGIN: f64 = 0.02;

/// Worst last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OsdTrouble {
    Busy,
    Slow,
    Full,
}

/// Means over a recent span. What Ceph does not report is no trouble.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct OsdReading {
    /// Seconds that operations took, per second. By Little's law, the number in flight.
    pub in_flight: Option<f64>,
    pub operations_per_second: Option<f64>,
    /// The longer of its apply and commit latencies.
    pub store_latency_seconds: Option<f64>,
    pub fill: Option<f64>,
}

pub struct Osd {
    pub id: String,
    pub host: String,
    pub reading: OsdReading,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct OsdWatch {
    busy: Latch,
    slow: Latch,
    full: Latch,
}

impl OsdWatch {
    /// Its worst trouble. An OSD is slow from a mean latency of `slow`.
    pub fn observe(&mut self, reading: OsdReading, slow: Duration) -> Option<OsdTrouble> {
        let in_flight = reading.in_flight.unwrap_or(0.0);
        // One slow operation on an idle OSD says little, so the rate counts as at least 1.
        let per_operation = reading.operations_per_second.map(|rate| in_flight / rate.max(1.0));
        let latency = per_operation.into_iter().chain(reading.store_latency_seconds);
        let update = |latch: &mut Latch, signal: f64, threshold: f64, margin: f64| {
            latch.update(signal, threshold, threshold * margin)
        };
        let busy = update(&mut self.busy, in_flight, BUSY, LOAD_MARGIN);
        let latency = latency.fold(0.0, f64::max);
        let slow = update(&mut self.slow, latency, slow.as_secs_f64(), LOAD_MARGIN);
        let full = update(&mut self.full, reading.fill.unwrap_or(0.0), FULL, FILL_MARGIN);
        let troubles =
            [(busy, OsdTrouble::Busy), (slow, OsdTrouble::Slow), (full, OsdTrouble::Full)];
        troubles.into_iter().filter_map(|(holds, trouble)| holds.then_some(trouble)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOW: Duration = Duration::from_millis(50);

    fn serving(rate: f64, latency: f64) -> OsdReading {
        let (in_flight, operations_per_second) = (Some(rate * latency), Some(rate));
        OsdReading { in_flight, operations_per_second, ..OsdReading::default() }
    }

    #[test]
    fn names_the_worst_trouble() {
        let stalled = OsdReading { store_latency_seconds: Some(0.2), ..OsdReading::default() };
        for (reading, trouble) in [
            (OsdReading::default(), None),
            (serving(1000.0, 0.002), None),
            (serving(0.0, 0.0), None),
            (serving(0.01, 0.5), None),
            (serving(10_000.0, 0.002), Some(OsdTrouble::Busy)),
            (serving(20.0, 0.08), Some(OsdTrouble::Slow)),
            (stalled, Some(OsdTrouble::Slow)),
            (OsdReading { fill: Some(0.9), ..stalled }, Some(OsdTrouble::Full)),
        ] {
            assert_eq!(OsdWatch::default().observe(reading, SLOW), trouble, "{reading:?}");
        }
    }

    #[test]
    fn stays_slow_until_well_below_the_threshold() {
        let mut watch = OsdWatch::default();
        let slow = [0.048, 0.052, 0.048, 0.04, 0.03]
            .map(|latency| watch.observe(serving(10.0, latency), SLOW).is_some());
        assert_eq!(slow, [false, true, true, true, false]);
    }
}
