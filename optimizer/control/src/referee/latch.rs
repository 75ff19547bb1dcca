//! Hysteresis for a signal and its threshold.

/// Turns on at the threshold, and off only once the signal is a margin below it.
///
/// So noise smaller than half the margin, around any level, changes it at most once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Latch {
    pub is_on: bool,
}

impl Latch {
    /// A signal that is not a number changes nothing.
    pub fn update(&mut self, signal: f64, threshold: f64, margin: f64) -> bool {
        if signal >= threshold {
            self.is_on = true;
        } else if signal < threshold - margin {
            self.is_on = false;
        }
        self.is_on
    }
}
