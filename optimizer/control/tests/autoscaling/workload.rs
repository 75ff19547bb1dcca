//! A workload whose pods serve 10 requests a second each, and are ready at once.

use chrono::{DateTime, Utc};
use spotwright_control::scaling::{Decision, Method, Observation, Scaler, Settings};

pub const METHODS: [Method; 2] = [Method::Spotwright, Method::Lare];

pub fn minute(count: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_secs(count * 60).unwrap()
}

#[derive(Clone)]
pub struct Workload {
    pub scaler: Scaler,
    pub settings: Settings,
    pub replicas: u32,
    pub speed: f64,
    pub minutes: i64,
}

impl Workload {
    pub fn new(method: Method, replicas: u32) -> Self {
        let settings = Settings { method, max_replicas: 100, ..Settings::default() };
        Self { scaler: Scaler::default(), settings, replicas, speed: 1.0, minutes: 0 }
    }

    pub fn observation(&self, rate: f64) -> Observation {
        Observation {
            requests: Ok(rate),
            busy_pods: Ok((rate / 10.0 / self.speed).min(self.replicas.into())),
            replicas: self.replicas,
            ready_replicas: self.replicas,
            node_speed: self.speed,
            planned_node_speed: None,
        }
    }

    /// One interval later.
    pub fn see(&mut self, seen: &Observation) -> Decision {
        self.minutes += 1;
        let decision = self.scaler.decide(seen, minute(self.minutes), &self.settings);
        self.replicas = decision.replicas;
        decision
    }

    pub fn step(&mut self, rate: f64) -> Decision {
        self.see(&self.observation(rate))
    }

    /// The last decision.
    pub fn run(&mut self, rates: impl IntoIterator<Item = f64>) -> Decision {
        rates.into_iter().map(|rate| self.step(rate)).last().unwrap()
    }
}

/// Evenly spread within `width` of `level`.
pub fn noise(level: f64, width: f64) -> impl Iterator<Item = f64> {
    let mut random = fastrand::Rng::with_seed(7);
    std::iter::repeat_with(move || level + width * (2.0 * random.f64() - 1.0))
}
