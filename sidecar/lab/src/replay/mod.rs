//! The optimizer and the agents over recorded traces.

pub mod market;
pub mod placement;
pub mod scaling;
