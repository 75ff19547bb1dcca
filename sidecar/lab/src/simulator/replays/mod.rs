//! For each `replay` command, its scenario, the parts that it switches on, and the figures that it reads off.

pub mod cluster;
pub mod market;
pub mod placement;
pub mod scaling;
