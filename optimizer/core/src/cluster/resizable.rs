//! The one container of a pod that may be resized in place, or has been.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    /// In millicores.
    Cpu,
    /// In bytes.
    Memory,
}

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
        }
    }

    /// `amount` as a Kubernetes quantity.
    pub fn quantity(self, amount: u64) -> String {
        match self {
            Self::Cpu => format!("{amount}m"),
            Self::Memory if amount.is_multiple_of(1 << 20) => format!("{}Mi", amount >> 20),
            Self::Memory => amount.to_string(),
        }
    }

    /// Sizes that we choose are multiples of this.
    pub fn grain(self) -> u64 {
        match self {
            Self::Cpu => 1,
            Self::Memory => 1 << 20,
        }
    }
}

/// An annotation stores it, so its serde form must stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub request: u64,
    pub limit: Option<u64>,
}

/// What the request may be set to, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    pub least: u64,
    pub most: u64,
}

/// What the kubelet has made of the last resize.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    Settled,
    /// Under way, or waiting for free resources on the node.
    Pending,
    /// The node can never give it. These sizes are still in force.
    Infeasible([Size; 2]),
}

/// Arrays are in the order of [`Resource::ALL`].
#[derive(Debug, Clone, PartialEq)]
pub struct Resizable {
    pub resource_version: String,
    pub container: String,
    /// The recorded size, or else the current one.
    pub original: [Size; 2],
    pub recorded: [bool; 2],
    pub current: [Size; 2],
    pub bounds: [Option<Bounds>; 2],
    pub progress: Progress,
    /// The container last ended for lack of memory.
    pub oom_killed: bool,
}
