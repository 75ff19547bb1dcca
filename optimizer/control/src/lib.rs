//! Internal to Spotwright: every decision that is made in a cluster, with no I/O and no clock.
//!
//! Each is a plain function of what has been seen and the time, so a cluster and a simulation run the same code.
//! [`nodes`] decides what to launch and to delete. The agents propose, and the [`referee`] decides.

mod condition;
mod demand;
mod expectation;
pub mod forecast;
mod mean;
pub mod nodes;
pub mod placement;
pub mod referee;
pub mod risk;
pub mod scaling;

pub use self::condition::{Blocker, Condition};
pub use self::demand::{Demand, PodDemand};
pub use self::expectation::{Expectation, Expectations};
