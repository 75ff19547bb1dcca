//! Internal to Spotwright: the optimizer and the agents over recorded traces.

pub mod scaling;
