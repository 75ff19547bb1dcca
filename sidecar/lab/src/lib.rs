//! Internal to Spotwright: replays, the experiment and training. The image is built without it.

pub mod commands;
pub mod experiment;
pub mod replay;
mod report;
pub mod risk;
mod trace;
