//! Models of single things, which know nothing of the simulator's state.

pub mod deployment;
pub mod hazard;
pub mod hpa;
pub mod latency;
mod prices;
pub mod queue;
mod recording;
pub mod scheduler;
pub mod service;
mod trace;
pub mod usage;

pub use self::prices::Prices;
pub use self::recording::{Recording, Recordings};
pub use self::trace::Trace;
