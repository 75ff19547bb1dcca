//! Models of single things, which the simulator and the narrower replays share.

pub mod hazard;
pub mod hpa;
pub mod latency;
mod prices;
pub mod queue;
pub mod service;
mod trace;

pub use self::prices::Prices;
pub use self::trace::Trace;
