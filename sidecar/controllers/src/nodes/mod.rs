//! The node controller, which has Karpenter launch the plan.
//!
//! Each round of its leader takes a snapshot of the cluster and hands it to the decisions of `spotwright_control::nodes`.

mod controller;
mod hold;
mod reconcile;
mod report;
#[cfg(test)]
mod scenarios;
mod writes;

pub use self::controller::{Controller, Host};
pub use self::report::Metrics;
