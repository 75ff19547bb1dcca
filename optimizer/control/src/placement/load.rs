//! The three resources that placement weighs.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub};

use spotwright_core::Resources;

/// The baseline of a gp3 volume. No metric gives a disk's throughput, so every node counts as having this.
pub const DISK_BYTES_PER_SECOND: f64 = 125.0 * 1024.0 * 1024.0;

/// Use or capacity: cores, bytes, and bytes a second. After [`Self::share_of`], fractions of a node.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Load {
    pub cpu: f64,
    pub memory: f64,
    pub storage: f64,
}

impl Load {
    pub const ZERO: Self = Self::all(0.0);

    /// CPU and memory, with no storage.
    pub(super) fn of(resources: &Resources) -> Self {
        Self { cpu: resources.cpu.vcpus(), memory: resources.memory.0 as f64, storage: 0.0 }
    }

    #[cfg(test)]
    pub(super) fn cpu(cpu: f64) -> Self {
        Self { cpu, ..Self::ZERO }
    }

    pub const fn all(value: f64) -> Self {
        Self { cpu: value, memory: value, storage: value }
    }

    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            cpu: combine(self.cpu, other.cpu),
            memory: combine(self.memory, other.memory),
            storage: combine(self.storage, other.storage),
        }
    }

    /// Zero for a resource of which there is none.
    #[inline]
    pub fn share_of(self, capacity: Self) -> Self {
        self.zip(capacity, |used, all| if all > 0.0 { used / all } else { 0.0 })
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, f64::max)
    }

    pub fn is_finite(self) -> bool {
        (self.cpu + self.memory + self.storage).is_finite()
    }
}

impl Add for Load {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, f64::add)
    }
}

impl AddAssign for Load {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Load {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, f64::sub)
    }
}

impl Mul<f64> for Load {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        self.zip(Self::all(factor), f64::mul)
    }
}

impl Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        loads.fold(Self::ZERO, Self::add)
    }
}
