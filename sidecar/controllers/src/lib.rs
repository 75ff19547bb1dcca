//! Internal to Spotwright: the loops that run in a cluster. Each gathers, calls `spotwright-control` and applies.
//!
//! None of [`nodes`], [`scaling`], [`placement`] and [`risk`] knows another. They read one cache, and meet in the
//! [`state`] that they share.

mod cpu_timer;
mod errors;
mod metrics;
pub mod nodes;
pub mod placement;
pub mod prometheus;
pub mod risk;
pub mod scaling;
pub mod state;

pub use self::cpu_timer::cpu_timer;
use self::errors::Errors;
