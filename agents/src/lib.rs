//! Internal to Spotwright: observations to proposals, with no I/O and no clock.
//!
//! Each agent is a plain function of what it has seen and the time. It proposes, and the [`referee`] decides.

pub mod forecast;
pub mod placement;
pub mod referee;
pub mod risk;
pub mod scaling;
mod time;

pub use self::time::since;
