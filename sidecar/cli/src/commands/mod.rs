//! One module for each command.

pub mod doctor;
pub mod format;
pub mod market;
pub mod plan;
