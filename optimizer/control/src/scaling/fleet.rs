//! What a number of replicas can carry, given the speed of their nodes.

use super::Observation;

/// So that rounding cannot turn a load of exactly 4 pods into 5.
const SLACK: f64 = 1e-5;

/// Capacity is in pods on nodes of speed 1.
pub(super) struct Fleet {
    pub replicas: u32,
    ready: f64,
    pub speed: f64,
    /// Of the nodes that further replicas would get.
    planned_speed: f64,
}

impl Fleet {
    pub fn of(seen: &Observation) -> Self {
        let plausible = |speed: &f64| (1e-6..=1e6).contains(speed);
        let speed = Some(seen.node_speed).filter(plausible).unwrap_or(1.0);
        Self {
            replicas: seen.replicas,
            ready: seen.ready_replicas.into(),
            speed,
            planned_speed: seen.planned_node_speed.filter(plausible).unwrap_or(speed),
        }
    }

    pub fn ready_capacity(&self) -> f64 {
        self.ready * self.speed
    }

    pub fn capacity(&self, replicas: u32) -> f64 {
        let present = replicas.min(self.replicas);
        f64::from(present) * self.speed + f64::from(replicas - present) * self.planned_speed
    }

    /// The fewest replicas that have `capacity`.
    pub fn replicas_for(&self, capacity: f64) -> u32 {
        let present = (capacity / self.speed).min(self.replicas.into());
        let further = (capacity - present * self.speed) / self.planned_speed;
        ((present + further) * (1.0 - SLACK)).ceil() as u32
    }
}
