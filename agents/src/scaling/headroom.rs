//! How many pods the default method wants for an uncertain load.

use crate::forecast::Forecast;

/// The capacity, in pods, for a load in pods.
pub(super) fn capacity(load: Forecast, target_cpu: f64) -> f64 {
    (load.value / target_cpu).max(load.high / 0.85)
}
