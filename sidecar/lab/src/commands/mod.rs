//! One module for each command.

pub mod experiment;
pub mod forecast;
pub mod replay;
pub mod risk;
