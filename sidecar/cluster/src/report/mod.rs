//! Tells the user what is going on: status, Events and metrics.

mod events;
mod findings;
mod last_plan;
mod metrics;
mod reporter;

pub(crate) use events::{Notice, publish};
pub(crate) use last_plan::{Gain, describe, gain_over_karpenter};
pub use metrics::Metrics;
pub(crate) use reporter::Reporter;
