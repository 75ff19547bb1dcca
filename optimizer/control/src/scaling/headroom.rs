//! How many replicas the default method wants for an uncertain load.
//!
//! In a queue at utilisation u, the share of requests that take over k times their service time is
//! exp(k (u − 1)). The replicas chosen are those with the least
//!
//! ```text
//! expected slow load + price × capacity
//! ```
//!
//! over all that the load may turn out to be. One more pod saves k u² exp(k (u − 1)) of a large steady
//! load, and the price is that saving just below the CPU target. So a steady load runs near the
//! target, and a noisy or rising one gets headroom.

use super::bursts::Burst;
use super::fleet::Fleet;
use crate::forecast::Forecast;

/// The k above: a request is slow when it takes this many times as long as on an idle pod.
const PATIENCE: f64 = 10.0;
/// An overload also slows the requests behind it, so it counts up to this many times its own.
const OVERLOAD: f64 = 3.0;
/// The price is set at this share of the target: about where an HPA's rounding leaves a large workload.
const AIM: f64 = 0.925;
/// A running pod costs this share of the price, so that noise does not add and remove it in turn.
const KEEP: f64 = 0.75;
/// As with an HPA, the likely load may exceed the target by a tenth, and no more.
const TOLERANCE: f64 = 1.1;
/// A target above this says that pods can use more than they request.
const HOTTEST: f64 = 0.9;
/// How many replica counts are tried, at most.
const CANDIDATES: usize = 48;
/// The highest place in [`OUTCOMES`].
const WORST: f64 = 3.0;
/// Places on the forecast's interval, where −1 and 1 are its ends, each with its chance. The upper
/// tail is longer than a normal one, as it is in real traffic.
const OUTCOMES: [(f64, f64); 7] = [
    (-0.7, 0.25),
    (0.0, 0.45),
    (0.45, 0.17),
    (0.8, 0.08),
    (1.2, 0.035),
    (1.8, 0.012),
    (WORST, 0.003),
];

/// The load, in pods, over the intervals that one decision provides for.
pub(super) struct Outlook {
    pub first: Forecast,
    pub last: Forecast,
    pub burst: Option<Burst>,
}

impl Outlook {
    pub fn likely_load(&self) -> f64 {
        self.first.value.max(self.last.value)
    }

    /// The search for headroom ends just past `max`.
    pub fn replicas(&self, target: f64, fleet: &Fleet, max: u32) -> u32 {
        let full = full_use(target);
        let aim = AIM * target / full;
        let price = PATIENCE * aim * aim * slow_share(aim) * full;
        let cost = |replicas: u32| {
            let capacity = fleet.capacity(replicas);
            let running = fleet.capacity(replicas.min(fleet.replicas));
            self.slow_load(capacity * full) + price * (capacity - (1.0 - KEEP) * running)
        };
        let least = fleet.replicas_for(self.likely_load() / (TOLERANCE * target)).max(1);
        let ample = fleet.replicas_for(self.worst_load() / (KEEP * target));
        let counts = least..=ample.min(max).saturating_add(1).max(least);
        let stride = 1 + (counts.end() - least) as usize / CANDIDATES;
        let present = Some(fleet.replicas).filter(|replicas| counts.contains(replicas));
        let costs = counts.step_by(stride).chain(present).map(|count| (count, cost(count)));
        costs.min_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(least, |(count, _)| count)
    }

    fn worst_load(&self) -> f64 {
        let burst = self.burst.map_or(0.0, |burst| self.first.value + burst.rise);
        at(self.first, WORST).max(at(self.last, WORST)).max(burst)
    }

    /// The load that is expected to be slow on pods of this capacity.
    fn slow_load(&self, capacity: f64) -> f64 {
        let slow = |load: f64| load * slow_share(load / capacity);
        let expected = |load: Forecast| -> f64 {
            OUTCOMES.iter().map(|(place, chance)| chance * slow(at(load, *place))).sum()
        };
        let usual = f64::midpoint(expected(self.first), expected(self.last));
        self.burst.map_or(usual, |Burst { chance, rise }| {
            usual + chance * (slow(self.first.value + rise) - usual).max(0.0)
        })
    }
}

/// The multiple of its CPU request at which a pod is taken to be full.
pub(super) fn full_use(target: f64) -> f64 {
    (target / HOTTEST).max(1.0)
}

fn at(Forecast { value, low, high }: Forecast, place: f64) -> f64 {
    value + place * if place < 0.0 { value - low } else { high - value }
}

fn slow_share(utilisation: f64) -> f64 {
    (PATIENCE * (utilisation - 1.0)).exp().min(OVERLOAD)
}
