//! Tells the user what is going on: status, Events and metrics.

mod last_plan;
mod metrics;
mod reporter;
mod waves;

pub(crate) use last_plan::describe;
pub use metrics::Metrics;
pub(crate) use reporter::Reporter;
