//! One module for each command.

pub mod experiment;
pub mod forecast;
mod output;
pub mod replay;
pub mod risk;
