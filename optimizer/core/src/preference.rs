//! The value of `spotwright.io/prefer`.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// A side of the hardware that a pod can prefer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Dimension {
    /// The CPU benchmark.
    Cpu,
    /// Memory size.
    Memory,
    /// Memory bandwidth.
    MemoryBandwidth,
    /// Baseline network bandwidth.
    Network,
    /// Baseline block storage throughput.
    Disk,
    /// Instance store size.
    LocalDisk,
    /// The GPU benchmark.
    Gpu,
}

impl Dimension {
    const ALL: [Self; 7] = [
        Self::Cpu,
        Self::Memory,
        Self::MemoryBandwidth,
        Self::Network,
        Self::Disk,
        Self::LocalDisk,
        Self::Gpu,
    ];

    /// Its name in the annotation.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::MemoryBandwidth => "memory-bandwidth",
            Self::Network => "network",
            Self::Disk => "disk",
            Self::LocalDisk => "local-disk",
            Self::Gpu => "gpu",
        }
    }
}

/// Weights over dimensions, parsed from text such as `network` or `cpu=1,disk=2`.
///
/// A bare name means `cpu=1,NAME=1`.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Preference([f64; Dimension::ALL.len()]);

impl Preference {
    /// The dimensions that count, each with its share of the total weight.
    pub fn shares(&self) -> impl Iterator<Item = (Dimension, f64)> + use<> {
        let total: f64 = self.0.iter().sum();
        Dimension::ALL
            .into_iter()
            .zip(self.0)
            .filter(|(_, w)| *w > 0.0)
            .map(move |(d, w)| (d, w / total))
    }
}

impl Default for Preference {
    fn default() -> Self {
        let mut weights = [0.0; Dimension::ALL.len()];
        weights[Dimension::Cpu as usize] = 1.0;
        Self(weights)
    }
}

impl FromStr for Preference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        /// Keeps the sum of weights finite.
        const MAX_WEIGHT: f64 = 1e9;
        let refuse = |problem: String| Error::invalid("prefer", problem);
        let mut weights = [None; Dimension::ALL.len()];
        let mut any_bare = false;
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (name, weight) =
                part.split_once('=').map_or((part, None), |(n, w)| (n.trim(), Some(w.trim())));
            let dimension = Dimension::ALL
                .into_iter()
                .find(|d| d.as_str().eq_ignore_ascii_case(name))
                .ok_or_else(|| {
                    let choices = Dimension::ALL.map(Dimension::as_str).join(", ");
                    refuse(format!("{name:?} is not a dimension; choose from {choices}"))
                })?;
            any_bare |= weight.is_none();
            let number = weight.unwrap_or("1");
            let weight = number.parse().ok().filter(|w| (0.0..=MAX_WEIGHT).contains(w)).ok_or_else(|| {
                refuse(format!("{number:?} is not a weight for {name}; write a number from 0 up, as in \"cpu=1,disk=2\""))
            })?;
            if weights[dimension as usize].replace(weight).is_some() {
                return Err(refuse(format!("{name} is named twice; keep one")));
            }
        }
        if any_bare {
            weights[Dimension::Cpu as usize].get_or_insert(1.0);
        }
        let weights = weights.map(|w| w.unwrap_or(0.0));
        if weights.iter().all(|w| *w == 0.0) {
            return Err(refuse(format!(
                "{text:?} gives no dimension any weight; write \"network\" or \"cpu=1,disk=2\""
            )));
        }
        Ok(Self(weights))
    }
}

impl fmt::Display for Preference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weighted = Dimension::ALL.into_iter().zip(self.0).filter(|(_, w)| *w > 0.0);
        f.write_str(
            &weighted.map(|(d, w)| format!("{}={w}", d.as_str())).collect::<Vec<_>>().join(","),
        )
    }
}
