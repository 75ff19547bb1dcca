//! One module for each command.

pub mod audit;
pub mod doctor;
pub mod format;
pub mod market;
pub mod plan;
pub mod speed;
